//! A block of rows as text: each is its key, a tab, its value and a line feed.

use thalweg_store::{Checksum, ReadingRow, ReadingRows};

use super::block::undecodable;
use crate::error::Result;

/// Each key and value.
pub(super) fn rows(lines: &str) -> impl Iterator<Item = Result<(&str, &str)>> {
    let (mut marks, mut start) = (memchr::memchr2_iter(b'\t', b'\n', lines.as_bytes()), 0);
    std::iter::from_fn(move || {
        let from = Some(start).filter(|&start| start < lines.len())?;
        let is = |mark: u8| move |at: &usize| lines.as_bytes()[*at] == mark;
        let found = marks.next().filter(is(b'\t')).zip(marks.next().filter(is(b'\n')));
        start = found.map_or(lines.len(), |(_, end)| end + 1);
        let row = found.map(|(tab, end)| (&lines[from..tab], &lines[tab + 1..end]));
        Some(row.ok_or_else(undecodable))
    })
}

/// The readings that these lines are, if they would be spelt so again.
pub(super) fn to_readings(lines: &str) -> Option<ReadingRows> {
    let (mut readings, mut spare) = (ReadingRows::default(), String::new());
    for row in rows(lines) {
        let (key, json) = row.ok()?;
        readings.push(ReadingRow::parse_exact(key, json, &mut spare)?);
    }
    Some(readings)
}

pub(super) fn of_readings(readings: &ReadingRows) -> String {
    let mut lines = String::new();
    readings.spell(0..readings.len(), |key, json| {
        push(&mut lines, key, json);
        true
    });
    lines
}

#[inline]
fn push(lines: &mut String, key: &str, json: &str) {
    lines.extend([key, "\t", json, "\n"]);
}

/// The lines with `changes`, which are in order. `checksum` is kept up.
pub(super) fn merged(
    mut rest: &str,
    changes: &[(&str, Option<&str>)],
    checksum: &mut Checksum,
) -> String {
    let mut lines = String::new();
    for &(key, value) in changes {
        // Rows that stay are copied as they are, without being taken apart.
        let before;
        (before, rest) = rest.split_at(place_of(key, rest));
        lines.push_str(before);
        if let Some(after) = rest.strip_prefix(key).and_then(|after| after.strip_prefix('\t')) {
            let old;
            (old, rest) = after.split_once('\n').unwrap_or((after, ""));
            *checksum -= Checksum::of_row(key, old);
        }
        if let Some(json) = value {
            *checksum += Checksum::of_row(key, json);
            push(&mut lines, key, json);
        }
    }
    lines + rest
}

/// The lines that fit in `most` bytes, and at least one.
pub(super) fn first_of(lines: &str, most: usize) -> &str {
    let bytes = lines.as_bytes();
    let end = memchr::memrchr(b'\n', &bytes[..most.min(bytes.len())])
        .or_else(|| memchr::memchr(b'\n', bytes));
    &lines[..end.map_or(bytes.len(), |end| end + 1)]
}

pub(super) fn last_key(lines: &str) -> &str {
    let last_line = lines.trim_end_matches('\n').rsplit('\n').next().unwrap_or_default();
    last_line.split('\t').next().unwrap_or_default()
}

/// Where the first line begins whose key is not below `key`.
pub(super) fn place_of(key: &str, lines: &str) -> usize {
    let (bytes, mut low, mut high) = (lines.as_bytes(), 0, lines.len());
    while low < high {
        let middle = low.midpoint(high);
        let start = memchr::memrchr(b'\n', &bytes[..middle]).map_or(0, |end| end + 1);
        let tab = memchr::memchr(b'\t', &bytes[start..]).map_or(bytes.len(), |tab| start + tab);
        if bytes[start..tab] < *key.as_bytes() {
            low = memchr::memchr(b'\n', &bytes[middle..]).map_or(high, |end| middle + end + 1);
        } else {
            high = start;
        }
    }
    low
}
