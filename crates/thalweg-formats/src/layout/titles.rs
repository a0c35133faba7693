//! Telling files that were joined from blocks that are of different places, by their titles.

use std::collections::VecDeque;

use super::{Layout, words};
use crate::{
    Error,
    error::{Quoted, Result},
    table::Row,
    time,
};

/// The most words in a date, as in `Friday, 13 of March 2026`.
const MAX_DATE_WORDS: usize = 5;

/// The rows of text since the last row of data, which are a title if a header follows.
pub(super) struct Titles {
    /// Those above the first header.
    first: Vec<String>,
    /// As many of the latest, each with its line.
    latest: VecDeque<(u64, String)>,
    /// The line of the first title that there was nothing to compare with.
    pub(super) unmatched: Option<u64>,
}

impl Titles {
    pub(super) fn new(layout: &Layout) -> Self {
        let first = layout.titles.iter().filter_map(text_of).collect();
        Self { first, latest: VecDeque::new(), unmatched: None }
    }

    pub(super) fn push(&mut self, row: &Row) {
        self.latest.extend(text_of(row).map(|text| (row.line, text)));
        if self.latest.len() > self.first.len().max(1) {
            self.latest.pop_front();
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.latest.clear();
    }

    /// Refuses a title that differs from the first in more than its dates. They are compared from
    /// the header up, since a footer may lie above the later one.
    pub(super) fn check(&mut self, header_line: u64) -> Result<()> {
        if self.first.is_empty() {
            self.unmatched = self.unmatched.or(self.latest.front().map(|(line, _)| *line));
        }
        let mut pairs = self.latest.iter().rev().zip(self.first.iter().rev());
        match pairs.find(|((_, own), first)| own != *first && undated(own) != undated(first)) {
            None => Ok(()),
            Some(((line, own), first)) => Err(Error::at(
                *line,
                format!(
                    "this block is titled {} and the first {}, yet they would feed the same \
                     series; make a file of each, or if they are of one place, give --header \
                     {header_line}",
                    Quoted(own),
                    Quoted(first)
                ),
            )),
        }
    }
}

/// What a row may say of where its block is from. Statistics say nothing.
fn text_of(row: &Row) -> Option<String> {
    // After its station, a TOA5 title describes the logger's program.
    let count = if row.label() == "TOA5" { 2 } else { row.len() };
    let cells: Vec<_> = row.cells().take(count).filter(|cell| !cell.is_empty()).collect();
    let text = words::tidied(&cells.join(" "));
    let is_statistic = words::is_summary(row.label())
        && !words::is_site_word(&text)
        && text.rsplit(' ').next().is_some_and(|last| crate::number::spelling(last).is_some());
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
