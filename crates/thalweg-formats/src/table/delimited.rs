use std::ops::Range;

use super::{CellKind, Row, SAMPLE_BYTES, SAMPLE_ROWS, Separator, Table, split::read_row};
use crate::{
    Error,
    error::Result,
    text::{Lines, Text},
};

/// The start of a text, which can be split in several ways to see which fits.
pub(crate) struct Head {
    text: String,
    /// Where each line starts.
    starts: Vec<usize>,
    first_line: u64,
}

impl Head {
    pub(crate) fn of(text: &mut Text, first_line: u64) -> Result<Self> {
        let mut head = Self { text: String::new(), starts: Vec::new(), first_line };
        let mut lines = text.read()?;
        lines.skip_to(first_line)?;
        let mut rows = 0;
        while rows < SAMPLE_ROWS
            && head.text.len() < SAMPLE_BYTES
            && head.starts.len() < 50 * SAMPLE_ROWS
        {
            let start = head.text.len();
            if !lines.append_to(&mut head.text)? {
                break;
            }
            let line = head.text[start..].trim_ascii();
            rows += usize::from(!line.is_empty() && !line.starts_with('#'));
            head.starts.push(start);
            head.text.push('\n');
        }
        Ok(head)
    }

    /// The first line that is neither blank nor a comment.
    pub(crate) fn first_text(&self) -> &str {
        self.text.lines().map(super::trim).find(|line| !super::is_remark(line)).unwrap_or_default()
    }

    /// Whether it holds control characters at a rate that no text does.
    pub(crate) fn is_binary(&self) -> bool {
        let is_control = |byte: &u8| matches!(byte, 1..=8 | 14..=25);
        self.text.bytes().filter(is_control).count() > 2 + self.text.len() / 50
    }

    /// Its rows. A stray quote is taken as text here, since titles and comments have them.
    pub(crate) fn rows(&self, separator: Separator) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut index = 0;
        while let Some(&start) = self.starts.get(index) {
            let mut row = Row::default();
            for quoting in [true, false] {
                let before = self.first_line - 1 + index as u64;
                let mut lines = Lines::new(&self.text.as_bytes()[start..], before);
                if read_row(&mut lines, separator, quoting, &mut row).is_ok() {
                    index += (lines.number - before) as usize;
                    break;
                }
            }
            rows.push(row);
        }
        rows
    }
}

/// Text whose cells are parted by a separator.
pub(crate) struct Delimited {
    pub(crate) text: Text,
    pub(crate) separator: Separator,
    /// How many cells a whole row has.
    pub(crate) width: usize,
}

impl Table for Delimited {
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()> {
        let unended = self.unended_line();
        let mut lines = self.text.read()?;
        lines.skip_to(first_line)?;
        let (mut row, mut columns) = (Row::default(), Vec::new());
        while read_row(&mut lines, self.separator, true, &mut row)? {
            if !matches!(self.separator, Separator::Byte(_)) && !row.has_hash {
                realign(&mut row, self.width, &mut columns)?;
            }
            row.is_unended = Some(lines.number) == unended;
            let is_open = row.is_unended && !row.text.ends_with('"');
            row.open_cell = row.len().checked_sub(1).filter(|_| is_open);
            if !visit(&row)? {
                break;
            }
        }
        Ok(())
    }

    fn twin(&self) -> Option<Box<dyn Table + Send>> {
        Some(Box::new(Self { text: self.text.twin(), ..*self }))
    }

    fn lines(&self) -> u64 {
        self.text.lines
    }

    fn unended_line(&self) -> Option<u64> {
        self.text.ends_abruptly.then_some(self.text.lines)
    }
}

/// Spaces do not show where a cell is blank, so the values after one would slide into the wrong
/// series. A short row is therefore lined up with the `columns` of the last whole one.
fn realign(row: &mut Row, width: usize, columns: &mut Vec<Range<usize>>) -> Result<()> {
    if row.len() < width {
        part_at_signs(row, width);
    }
    if row.len() >= width {
        columns.clear();
        columns.extend(row.spans.iter().map(|(span, _)| span.clone()));
        return Ok(());
    }
    let has_gaps = row.spans.windows(2).any(|pair| pair[1].0.start > pair[0].0.end + 1);
    if !has_gaps || !row.label().starts_with(|c: char| c.is_ascii_digit()) && row.len() < 3 {
        return Ok(());
    }
    let place = |cell: &Range<usize>| {
        let first = columns.partition_point(|column| column.end <= cell.start);
        (columns.partition_point(|column| column.start < cell.end) == first + 1).then_some(first)
    };
    let places: Option<Vec<_>> = row.spans.iter().map(|(cell, _)| place(cell)).collect();
    let Some(places) = places.filter(|places| places.is_sorted_by(|a, b| a < b)) else {
        if !row.cells().skip(1).any(|cell| cell.parse::<f64>().is_ok()) {
            return Ok(());
        }
        let problem =
            format!("{} cells of {width}, and the spaces do not show which are blank", row.len());
        return Err(Error::at(row.line, problem));
    };
    for (place, cell) in places.into_iter().zip(std::mem::take(&mut row.spans)) {
        row.spans.resize(place, (0..0, CellKind::Text));
        row.spans.push(cell);
    }
    Ok(())
}

/// A negative number that fills its fixed width leaves no space before it, as in `1.5-999.9`. Such
/// cells are parted if that makes the row whole.
#[cold]
fn part_at_signs(row: &mut Row, width: usize) {
    let mut spans = Vec::new();
    for (span, kind) in &row.spans {
        let cell = &row.text[span.clone()];
        let signs = cell.match_indices('-').map(|(at, _)| at).filter(|&at| at > 0);
        let cuts: Vec<_> = [0].into_iter().chain(signs).chain([cell.len()]).collect();
        let is_number = |cut: &[usize]| {
            let piece = &cell[cut[0]..cut[1]];
            piece.parse::<f64>().is_ok() && (cut[0] == 0 || piece.contains('.'))
        };
        if cuts.windows(2).all(is_number) {
            spans.extend(
                cuts.windows(2).map(|cut| (span.start + cut[0]..span.start + cut[1], *kind)),
            );
        } else {
            spans.push((span.clone(), *kind));
        }
    }
    if spans.len() == width {
        row.spans = spans;
    }
}
