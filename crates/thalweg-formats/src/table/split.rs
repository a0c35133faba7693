//! Cutting a line into cells.
//!
//! The `csv` crate would take an unclosed quote to run to the end of the file, and a quote after
//! padding for text. Both are silent misreads here, and it does not split on runs of spaces.

use std::fmt;

use super::{CellKind, Row, row::trimmed};
use crate::{
    Delimiter, Error,
    error::Result,
    text::{Lines, check_length},
    time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Separator {
    Byte(u8),
    /// Runs of spaces and tabs.
    Spaces,
    /// The same, but not between a date and its time of day.
    SpacesOutsideTimes,
    /// Runs of two or more, so that cells may hold single spaces.
    WideSpaces,
}

impl Separator {
    /// The ways to take a delimiter, the plainest first.
    pub(crate) fn of(delimiter: Delimiter) -> &'static [Self] {
        match delimiter {
            Delimiter::Tab => &[Self::Byte(b'\t')],
            Delimiter::Semicolon => &[Self::Byte(b';')],
            Delimiter::Pipe => &[Self::Byte(b'|')],
            Delimiter::Comma => &[Self::Byte(b',')],
            Delimiter::Spaces => &[Self::Spaces, Self::SpacesOutsideTimes, Self::WideSpaces],
        }
    }

    /// The length of the separator that `text` starts with, if it does.
    fn at(self, text: &[u8]) -> Option<usize> {
        if let Self::Byte(byte) = self {
            return (text.first() == Some(&byte)).then_some(1);
        }
        let run = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let least = if self == Self::WideSpaces && text.first() == Some(&b' ') { 2 } else { 1 };
        (run >= least).then_some(run)
    }
}

impl fmt::Display for Separator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Byte(byte) => write!(f, "{:?}", char::from(*byte)),
            Self::Spaces => f.write_str("runs of spaces"),
            Self::SpacesOutsideTimes => f.write_str("runs of spaces, but not within a time"),
            Self::WideSpaces => f.write_str("runs of two or more spaces"),
        }
    }
}

/// Reads the next row, which is more than one line if a cell in quotes is. Returns `false` at the
/// end. With `quoting` off, a quote is text like any other.
#[inline]
pub(super) fn read_row(
    lines: &mut Lines<'_>,
    separator: Separator,
    quoting: bool,
    row: &mut Row,
) -> Result<bool> {
    row.start(lines.number + 1, false);
    if !lines.append_to(&mut row.text)? {
        return Ok(false);
    }
    row.has_hash = row.text.trim_ascii_start().starts_with('#');
    match separator {
        Separator::Byte(byte)
            if !quoting || memchr::memchr(b'"', row.text.as_bytes()).is_none() =>
        {
            // Cells are short, so a plain loop finds their ends sooner than `memchr` does.
            let mut start = 0;
            for length in row.text.as_bytes().split(|&other| other == byte).map(<[u8]>::len) {
                let cell = trimmed(&row.text[start..start + length]);
                row.spans.push((start + cell.start..start + cell.end, CellKind::Text));
                start += length + 1;
            }
        }
        _ => split_carefully(lines, separator, quoting, row)?,
    }
    if separator == Separator::SpacesOutsideTimes {
        join_times(row);
    }
    row.unmark_error_cell();
    Ok(true)
}

fn split_carefully(
    lines: &mut Lines<'_>,
    separator: Separator,
    quoting: bool,
    row: &mut Row,
) -> Result<()> {
    let by_spaces = !matches!(separator, Separator::Byte(_));
    let mut escaped = Vec::new();
    let mut at = 0;
    loop {
        at += padding(&row.text.as_bytes()[at..], if by_spaces { None } else { Some(separator) });
        if by_spaces && at == row.text.len() {
            break;
        }
        let mut cell = None;
        if quoting && row.text[at..].starts_with('"') {
            cell = quoted_cell(lines, separator, row, at)?;
        }
        let (span, end) = match cell {
            Some((span, end)) => {
                escaped.extend(row.text[span.clone()].contains('"').then_some(row.len()));
                (span, end)
            }
            None => {
                let bytes = row.text.as_bytes();
                let end = (at..bytes.len()).find(|&end| separator.at(&bytes[end..]).is_some());
                (at..end.unwrap_or(bytes.len()), end.unwrap_or(bytes.len()))
            }
        };
        let inner = trimmed(&row.text[span.clone()]);
        row.spans.push((span.start + inner.start..span.start + inner.end, CellKind::Text));
        match separator.at(&row.text.as_bytes()[end..]) {
            Some(length) => at = end + length,
            None => break,
        }
    }
    for column in escaped {
        let unescaped = row.get(column).replace("\"\"", "\"");
        row.set(column, &unescaped, CellKind::Text);
    }
    Ok(())
}

/// The length of the spaces and tabs that `text` starts with, up to any `separator`.
fn padding(text: &[u8], separator: Option<Separator>) -> usize {
    let is_padding =
        |&&byte: &&u8| matches!(byte, b' ' | b'\t') && separator != Some(Separator::Byte(byte));
    text.iter().take_while(is_padding).count()
}

/// What is inside the quotes that open at `open`, and where the cell ends. `None` means that the
/// quote is not the cell's own, as in `"5" of snow`.
fn quoted_cell(
    lines: &mut Lines<'_>,
    separator: Separator,
    row: &mut Row,
    open: usize,
) -> Result<Option<(std::ops::Range<usize>, usize)>> {
    let unclosed = |row: &Row| Error::at(row.line, "a quote opens here and is not closed");
    let (opened_on, mut at) = (lines.number, open + 1);
    loop {
        let Some(found) = memchr::memchr(b'"', &row.text.as_bytes()[at..]) else {
            if row.has_hash {
                return Ok(None);
            }
            at = row.text.len();
            row.text.push('\n');
            if !lines.append_to(&mut row.text)? || check_length(row.line, row.text.len()).is_err() {
                return Err(unclosed(row));
            }
            continue;
        };
        let close = at + found;
        let rest = &row.text.as_bytes()[close + 1..];
        if rest.starts_with(b"\"") {
            at = close + 2;
            continue;
        }
        let gap = if separator.at(rest).is_some() { 0 } else { padding(rest, Some(separator)) };
        return if gap == rest.len() || separator.at(&rest[gap..]).is_some() {
            Ok(Some((open + 1..close, close + 1 + gap)))
        } else if lines.number == opened_on {
            Ok(None)
        } else {
            Err(unclosed(row))
        };
    }
}

/// Makes one cell of a date and the time of day, half of the day and zone that follow it.
fn join_times(row: &mut Row) {
    let text = &row.text;
    row.spans.dedup_by(|(next, _), (cell, _)| {
        let is_number = text[next.clone()].parse::<f64>().is_ok();
        let joined = text.get(cell.start..next.end).filter(|_| !is_number && cell.end < next.start);
        let joins = joined.is_some_and(time::is_date_and_time);
        if joins {
            cell.end = next.end;
        }
        joins
    });
}
