//! Telling files that were joined from blocks that are of different places, by their titles.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::{Layout, words};
use crate::{
    Error,
    error::{Quoted, Result},
    kept::KeptBytes,
    number,
    table::Row,
    time,
};

/// The most words in a date, as in `Friday, 13 of March 2026`.
const MAX_DATE_WORDS: usize = 5;

/// Only this much of each line of a title is compared.
const MAX_TITLE_BYTES: usize = 2048;

/// The rows of text since the last row of data, which are a title if a header follows.
pub(super) struct Titles {
    /// The title of each block that brought new columns, and which of them each column came with.
    blocks: Vec<Vec<Line>>,
    block_by_column: HashMap<usize, usize>,
    /// No more of the latest rows than the first title has.
    latest: VecDeque<(u64, String)>,
    /// Whether `--header` gave the header, which says that the blocks are of one place.
    is_header_given: bool,
    kept_bytes: KeptBytes,
}

struct Line {
    text: String,
    undated: String,
}

impl Line {
    fn new(text: String) -> Self {
        Self { undated: undated(&text).join(" "), text }
    }
}

impl Titles {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            blocks: vec![layout.titles.iter().filter_map(text_of).map(Line::new).collect()],
            block_by_column: (0..layout.columns.names().len()).map(|column| (column, 0)).collect(),
            latest: VecDeque::new(),
            is_header_given: layout.is_header_given,
            kept_bytes: KeptBytes::default(),
        }
    }

    pub(super) fn push(&mut self, row: &Row) {
        if self.is_header_given {
            return;
        }
        self.latest.extend(text_of(row).map(|text| (row.line, text)));
        if self.latest.len() > self.blocks[0].len().max(1) {
            self.latest.pop_front();
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.latest.clear();
    }

    /// Takes the latest rows as the title of a block with these `columns`. It is refused if it
    /// differs in more than its dates from that of a block which had any of them.
    pub(super) fn check(
        &mut self,
        columns: impl Iterator<Item = usize>,
        header_line: u64,
    ) -> Result<()> {
        let (lines, title): (Vec<_>, Vec<_>) =
            self.latest.drain(..).map(|(line, text)| (line, Line::new(text))).unzip();
        let own = self.blocks.len();
        let mut blocks: BTreeSet<_> =
            columns.map(|column| *self.block_by_column.entry(column).or_insert(own)).collect();
        let has_new_columns = blocks.remove(&own);
        for earlier in blocks.into_iter().map(|block| &self.blocks[block]) {
            if let Some((line, own)) = lines.last().zip(title.last()).filter(|_| earlier.is_empty())
            {
                let difference = format!("{} and an earlier one has no title", Quoted(&own.text));
                return Err(conflict(*line, &difference, header_line));
            }
            // From the header up, since a footer may lie above the later title.
            let mut pairs = lines.iter().zip(&title).rev().zip(earlier.iter().rev());
            if let Some(((line, own), earlier)) = pairs.find(|((_, a), b)| a.undated != b.undated) {
                let difference =
                    format!("{} and an earlier one {}", Quoted(&own.text), Quoted(&earlier.text));
                return Err(conflict(*line, &difference, header_line));
            }
        }
        if has_new_columns {
            self.kept_bytes
                .add("the titles", title.iter().map(|line| 2 * line.text.len()).sum())?;
            self.blocks.push(title);
        }
        Ok(())
    }
}

fn conflict(line: u64, difference: &str, header_line: u64) -> Error {
    Error::at(
        line,
        format!(
            "this block is titled {difference}, yet they would feed the same series; make a file \
             of each, or if they are of one place, give --header {header_line}"
        ),
    )
}

/// What a row may say of where its block is from. Statistics say nothing.
fn text_of(row: &Row) -> Option<String> {
    // After its station, a TOA5 title describes the logger's program.
    let count = if row.label() == "TOA5" { 2 } else { row.len() };
    let mut text = words::tidied(&row.cells().take(count).collect::<Vec<_>>().join(" "));
    text.truncate(text.floor_char_boundary(MAX_TITLE_BYTES));
    let mut from_end = text.rsplit(' ').peekable();
    let numbers =
        std::iter::from_fn(|| from_end.next_if(|w| number::spelling(w).is_some())).count();
    // As in `Total 4.5` and `Mean value: 1.5 2.5`.
    let name = from_end.find(|word| !words::folded(word).starts_with("value"));
    let is_statistic = numbers > 0 && name.is_some_and(words::is_summary);
    (!is_statistic && text.contains(char::is_alphanumeric)).then_some(text)
}

/// The words of a title, without those of dates and times of day.
fn undated(title: &str) -> Vec<&str> {
    let all = title.split([' ', '=']).map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let all: Vec<_> = all.filter(|word| !word.is_empty()).collect();
    let (mut rest, mut kept) = (&all[..], Vec::new());
    while let Some(&word) = rest.first() {
        let is_time = |&count: &usize| {
            let text = rest[..count].join(" ");
            time::is_date(&text) || time::is_clock(&text)
        };
        let count = (1..=rest.len().min(MAX_DATE_WORDS)).rev().find(is_time);
        kept.extend(count.is_none().then_some(word));
        rest = &rest[count.unwrap_or(1)..];
    }
    kept
}
