//! Stopping where a table with its times across could be misread.

use std::collections::HashSet;

use super::{
    across::{Across, is_year},
    is_of_time,
    labels::Label,
};
use crate::{
    Error, Options,
    error::{Quoted, Result},
    layout::{Layout, Look, words},
    table::Row,
};

/// Refuses times that do not each name one column of values. Returns whether flags lie between.
pub(super) fn check_times(across: &Across, layout: &Layout) -> Result<bool> {
    let name = |column| layout.columns.name(column);
    let refuse = |column, problem: &str| {
        let problem = format!(
            "the times are across the columns, but {} {problem}; make a row of each time",
            Quoted(name(column))
        );
        Err(Error::at(layout.header_line.unwrap_or(1), problem))
    };
    let order = |label: &Label| match *label {
        Label::Quarter(n) | Label::Month(n) | Label::Day(n) | Label::Clock(n) => Some(n),
        _ => None,
    };
    let has_flags = across.times[1].0 == across.times[0].0 + 2;
    if across.times.iter().all(|(_, label)| spans_years(label)) {
        return refuse(across.times[0].0, "seems a year that starts in an unknown month");
    } else if let Some(column) = unknown_month(across, layout) {
        return refuse(column, "stands where a month would, and is not known as one");
    }
    let mut periods = HashSet::new();
    for (index, (column, label)) in across.times.iter().enumerate() {
        let before = index.checked_sub(1).map(|before| &across.times[before]);
        if matches!(label, Label::Period(text) if !periods.insert(text)) {
            return refuse(*column, "comes twice");
        } else if order(label).is_some() && before.is_some_and(|it| order(&it.1) >= order(label)) {
            return refuse(*column, "is out of order, so its year or day is in doubt");
        } else if order(label) > Some(24 * 60) {
            return refuse(*column, "is past the end of the day");
        }
        let is_number = |row: &Row| Look::of(row, column + 1) == Look::Number;
        let is_between = index + 1 < across.times.len();
        if has_flags && is_between && across.times[index + 1].0 != column + 2 {
            return refuse(*column, "does not have one column beside it as the first has");
        } else if has_flags && layout.sample.iter().any(is_number) {
            return refuse(*column, "has a second column of numbers beside it");
        }
    }
    Ok(has_flags)
}

/// Asks for `--site` if rows have the same times, as all do under years.
pub(super) fn check_rows_differ(
    across: &Across,
    others: &[usize],
    layout: &Layout,
    options: &Options,
) -> Result<()> {
    if options.site.is_some() || options.duplicates.is_some() {
        return Ok(());
    }
    let rows: Vec<_> = layout.sample.iter().filter(|row| across.has_values(row)).collect();
    let kinds = |columns: &[usize]| {
        let key = |row: &&Row| columns.iter().map(|&c| row.get(c).to_owned()).collect::<Vec<_>>();
        rows.iter().map(key).collect::<HashSet<_>>().len()
    };
    let (mut key, mut free): (Vec<_>, Vec<_>) =
        others.iter().partition(|&&column| is_of_time(across, layout, column));
    if kinds(&key) == rows.len() {
        return Ok(());
    }
    // Codes outlast names. Numbers after the times are totals, and those with fractions are places.
    let name = |column| layout.columns.name(column);
    let is_code =
        |&c: &usize| ["code", "id"].iter().any(|end| words::folded(name(c)).ends_with(end));
    let is_amount = |row: &&Row, c| {
        Look::of(row, c) == Look::Number && (c > across.times[0].0 || row.get(c).contains('.'))
    };
    free.retain(|&column| !rows.iter().all(|row| is_amount(row, column)));
    free.sort_by_key(|column| !is_code(column));
    let mut flags = Vec::new();
    for column in free.into_iter().take(16) {
        let before = kinds(&key);
        key.push(column);
        if kinds(&key) > before {
            flags.push(format!("--site {}", Quoted(name(column))));
        }
    }
    if flags.is_empty() {
        return Ok(());
    }
    let problem = format!(
        "the times are across the columns, and several rows have the same ones; give {} to make a \
         series of each",
        flags.join(" ")
    );
    Err(Error::at(layout.first_line, problem))
}

/// A column where a month that the others lack would be. It is likely that month, in a language that
/// is only partly understood.
fn unknown_month(across: &Across, layout: &Layout) -> Option<usize> {
    let month = |label: &Label| if let Label::Month(month) = *label { Some(month) } else { None };
    let months: Vec<_> =
        across.times.iter().filter_map(|(at, own)| Some((*at, month(own)?))).collect();
    let is_unknown = |&(column, month): &(usize, u32)| {
        let name = layout.columns.name(column).to_lowercase();
        let is_total = words::is_summary(&name) || name.starts_with("ann") || name == "ytd";
        (1..=12).contains(&month)
            && months.iter().all(|own| own.0 != column && own.1 != month)
            && !name.is_empty()
            && name.chars().all(char::is_alphabetic)
            && !is_total
            && !is_of_time(across, layout, column)
            && layout.sample.iter().any(|row| Look::of(row, column).is_amount())
    };
    let beside =
        |&(at, month): &(usize, u32)| [(at.saturating_sub(1), month - 1), (at + 1, month + 1)];
    // More than twelve are refused for their order.
    months.iter().take(12).flat_map(beside).find(is_unknown).map(|(column, _)| column)
}

/// Whether it is written as `2004-05` is, which among its like is two years and no month.
fn spans_years(label: &Label) -> bool {
    let Label::Period(text) = label else { return false };
    text.split_once(['-', '/']).is_some_and(|(first, second)| {
        is_year(first)
            && first.parse().is_ok_and(|year: u32| second.parse() == Ok((year + 1) % 100))
    })
}
