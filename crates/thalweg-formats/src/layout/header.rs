//! Finding the header, and the first row of data, among a file's first rows.
//!
//! The data is found first, as the rows that look like most others. The header is then the row
//! above it that best names its columns.

use std::collections::HashMap;

use super::{
    Columns, Layout, Look, SAMPLE_ROWS,
    columns::header_cells,
    shape::{MAX_ROWS_UNDER_HEADER, Shape},
    words,
};
use crate::{Error, Header, error::Result, reshape::Across, table::Row, time};

/// Works out the layout from the first `rows`. If `given` is a line, they start with it.
pub(super) fn detect(mut rows: Vec<Row>, given: Option<Header>) -> Result<Layout> {
    if let Some(Header::Line(line)) = given
        && rows.first().is_none_or(|row| row.line != line.get() || row.width() == 0)
    {
        return Err(Error::Option(format!("--header: there is nothing on line {line}")));
    }
    // Rules, as in `-----+-----`, count as blank.
    rows.retain(|row| !is_blank(row));
    let across = Across::header_among(&rows).filter(|(index, _)| match given {
        Some(given) => given != Header::None && *index == 0,
        None => true,
    });
    let last_header = header_without_rows(&rows).filter(|_| given.is_none() && across.is_none());
    let shape = Shape::of(&rows).filter(|_| last_header.is_none());
    let mut first_row = shape.as_ref().and_then(|shape| shape.first_row(&rows));
    let mut count_line = None;
    if let Some((shape, first)) = shape.as_ref().zip(first_row.as_mut())
        && shape.key_look == Look::Date
        && *first > 1
        && is_count(&rows[*first - 1], &rows[*first])
    {
        *first -= 1;
        count_line = Some(rows.remove(*first).line);
    }
    let found = across.as_ref().map(|(index, _)| *index).or(last_header);
    let header = match (given, shape.as_ref().zip(first_row)) {
        _ if found.is_some() => found,
        (Some(Header::Line(_)), _) => Some(0).filter(|_| !rows.is_empty()),
        (Some(Header::None), _) => None,
        // What lies above the title of the data's own section is settings.
        (None, Some((_, first))) if count_line.is_some() && is_section(&rows[first - 1]) => None,
        (None, Some((shape, first_row))) => best_header(shape, &rows[..first_row]),
        (None, None) => lone_header(&rows)?,
    };

    let is_data = |row: &Row| match (&across, &shape) {
        (Some((_, across)), _) => {
            let is_summary = words::is_summary(row.label()) && across.has_rows_of_times();
            !row.has_hash && starts_as_data(row, 0, false)
                || !row.has_hash && across.has_values(row) && !is_summary
        }
        (None, Some(shape)) => {
            shape.has_key(row)
                || !row.has_hash && starts_as_data(row, shape.key, shape.has_values(row))
        }
        (None, None) => !row.has_hash && starts_as_data(row, 0, false),
    };
    let start = match header {
        Some(header) => (header + 1..rows.len()).find(|&index| is_data(&rows[index])),
        // With no header to mark the start, any rows that look like data and adjoin it are data.
        None => first_row
            .map(|first| first - rows[..first].iter().rev().take_while(|row| is_data(row)).count()),
    };
    // A file is empty only if nothing under its header could be data, however unreadable.
    let has_digits =
        |cell: &str| cell.contains(|c: char| c.is_ascii_digit()) && !words::is_unit(cell);
    let may_be_data = |&index: &usize| {
        last_header.is_none()
            && !rows[index].has_hash
            && rows[index].cells().any(has_digits)
            && !words::is_summary(rows[index].label())
    };
    let start = start.or_else(|| (header? + 1..rows.len()).find(may_be_data)).unwrap_or(rows.len());
    let first_line =
        rows.get(start).map_or(rows.last().map_or(1, |row| row.line + 1), |row| row.line);
    let mut sample = rows.split_off(start);
    if sample.iter().any(&is_data) {
        sample.retain(is_data);
    }
    sample.truncate(SAMPLE_ROWS);

    let unit_rows = rows.split_off(header.map_or(rows.len(), |header| header + 1));
    let header = header.and_then(|_| rows.pop());
    let columns = match &header {
        Some(header) => Columns::of(header)?,
        None => Columns::numbered(usual_length(&sample))?,
    };
    let header_line = header.as_ref().map(|header| header.line);
    Ok(Layout {
        header,
        count_line,
        columns,
        header_line,
        is_header_given: given.is_some(),
        titles: rows,
        unit_rows,
        first_line,
        sample,
        ..Layout::default()
    })
}

/// Whether `row` is a whole number alone, above a `first` row of data that is more.
fn is_count(row: &Row, first: &Row) -> bool {
    row.width() == 1 && first.width() > 1 && row.get(0).bytes().all(|byte| byte.is_ascii_digit())
}

fn is_section(row: &Row) -> bool {
    row.width() == 1 && row.get(0).starts_with('[') && row.get(0).ends_with(']')
}

/// The header of a logger's file that has no rows yet, whose title has numbers that would
/// otherwise pass for its data.
fn header_without_rows(rows: &[Row]) -> Option<usize> {
    let has = |row: &Row, test: fn(Look) -> bool| (0..row.len()).any(|c| test(Look::of(row, c)));
    let is_header = |row: &Row| {
        row.width() > 1
            && header_cells(row).take(2).any(words::is_time_word)
            && !has(row, Look::is_data)
    };
    let is_title = |row: &Row| {
        let is_reading = has(row, |look| look == Look::Date) && has(row, Look::is_amount);
        row.has_hash || !is_reading && !row.label().starts_with(|c: char| c.is_ascii_digit())
    };
    let is_units = |row: &Row| {
        let is_wordy = |cell: &str| {
            !cell.contains(|c: char| c.is_ascii_digit())
                || words::is_any_unit(cell) && !time::is_date(cell)
        };
        row.has_hash || row.cells().all(is_wordy)
    };
    let index = rows.iter().position(|row| !row.has_hash && is_header(row) || !is_title(row))?;
    let below = &rows[index + 1..];
    (is_header(&rows[index])
        && rows[..index].iter().any(|row| has(row, Look::is_data))
        && rows[..index].iter().filter(|row| row.width() > 2 && has(row, Look::is_amount)).count()
            < 3
        && below.len() <= MAX_ROWS_UNDER_HEADER
        && below.iter().all(is_units))
    .then_some(index)
}

pub(super) fn is_blank(row: &Row) -> bool {
    row.cells().all(|cell| cell.bytes().all(|byte| b"-=_+|:*`".contains(&byte)))
}

/// Whether a row under the header is data, though its time may be wrong, rather than units.
pub(super) fn starts_as_data(row: &Row, key: usize, has_values: bool) -> bool {
    let time = row.get(key);
    let has_time =
        time.starts_with(|c: char| c.is_ascii_digit()) && !words::is_width_and_type(time);
    has_time || has_values && !words::is_summary(row.label()) && !words::is_unit(time)
}

fn best_header(shape: &Shape, above: &[Row]) -> Option<usize> {
    let candidates =
        above.iter().enumerate().rev().filter_map(|(index, row)| Some((index, shape.rank(row)?)));
    // Among equals the nearest wins, and the last maximum is the one that is returned.
    let nearest: Vec<_> = candidates.take(MAX_ROWS_UNDER_HEADER).collect();
    let best = nearest.into_iter().rev().max_by_key(|(_, rank)| *rank).map(|(index, _)| index);
    // Columns may be named by numbers, such as depths, under a name for the time that is unknown.
    let is_wordy = |row: &Row| {
        !row.has_hash
            && row.width() >= shape.numeric.len()
            && !row.get(shape.key).contains(|c: char| c.is_ascii_digit())
    };
    best.or_else(|| above.iter().position(is_wordy))
}

/// The header of a file in which nothing looks like data.
fn lone_header(rows: &[Row]) -> Result<Option<usize>> {
    let is_header = |row: &Row| row.width() > 1 && header_cells(row).any(words::is_time_word);
    let text: Vec<_> = (0..rows.len()).filter(|&index| !rows[index].has_hash).collect();
    match (text.iter().copied().find(|&index| is_header(&rows[index])), &text[..]) {
        (Some(header), _) => Ok(Some(header)),
        (None, []) => Ok(None),
        (None, &[only]) if rows[only].width() > 1 && !rows[only].label().starts_with('<') => {
            Ok(Some(only))
        }
        (None, &[first, ..]) => Err(Error::File(format!(
            "found no table of times and numbers; line {} starts with {}",
            rows[first].line,
            crate::error::Quoted(rows[first].label())
        ))),
    }
}

/// The commonest number of cells.
pub(super) fn usual_length(rows: &[Row]) -> usize {
    let mut counts: HashMap<usize, usize> = HashMap::new();
    rows.iter().for_each(|row| *counts.entry(row.len()).or_default() += 1);
    let widest = rows.iter().filter(|row| row.is_padded).map(Row::len).max();
    widest
        .or(counts
            .into_iter()
            .max_by_key(|&(length, count)| (count, length))
            .map(|(length, _)| length))
        .unwrap_or(0)
}
