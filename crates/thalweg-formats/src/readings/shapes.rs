//! Noticing a table that does not have one column for each series and one row for each time.

use std::collections::HashSet;

use super::{choose::Value, survey::Survey};
use crate::{
    Error,
    error::{Quoted, Result, listed},
    layout::{Body, words},
    notes::Notes,
    time,
};

/// The name of a column that may tell sites apart, in a file that is read as having none.
pub(super) fn likely_site(
    body: &Body<'_>,
    survey: &Survey,
    taken: &HashSet<usize>,
    notes: &mut Notes,
) -> Option<String> {
    let name = |column| body.columns.name(column);
    let kinds_of_text = |column: usize| survey.columns[column].distinct_texts.len();
    let is_several = |&column: &usize| match survey.columns[column].is_numeric() {
        true => {
            let cells = body.layout.sample.iter().map(|row| row.get(column));
            let mut cells = cells.filter(|cell| !cell.is_empty());
            let first = cells.next();
            words::is_site_number(name(column)) && cells.any(|cell| Some(cell) != first)
        }
        false => kinds_of_text(column) > 1 && words::is_subject_word(name(column)),
    };
    let mut free = (0..survey.columns.len()).filter(|column| !taken.contains(column));
    if let Some(column) = free.clone().find(is_several) {
        let quoted = Quoted(name(column));
        notes.warn(format!(
            "column {quoted} names several things, whose rows feed the same series; --site \
             {quoted} parts them"
        ));
        return Some(name(column).to_owned());
    }
    let may_be = |&column: &usize| {
        kinds_of_text(column) > 1 || words::is_site_word(name(column)) && kinds_of_text(column) == 0
    };
    free.find(may_be).map(|column| name(column).to_owned())
}

/// Refuses three columns running that are named as months, days, times of day or years in order.
pub(super) fn check_times_across(values: &[Value]) -> Result<()> {
    let is_time = |value: &Value| {
        let is_month = value.name.chars().all(char::is_alphabetic)
            && time::is_date(&format!("{} 2000", value.name));
        is_month
            || time::is_date(&value.name)
            || value.name.contains(':') && time::is_clock(&value.name)
    };
    let year = |value: &Value| value.name.parse::<u32>().ok().filter(|n| (1800..2100).contains(n));
    let are_years = |pair: &[Value]| {
        year(&pair[0]).zip(year(&pair[1])).is_some_and(|(a, b)| a.abs_diff(b) == 1)
    };
    match values.windows(3).find(|run| run.iter().all(is_time) || run.windows(2).all(are_years)) {
        None => Ok(()),
        Some(run) => Err(Error::File(format!(
            "columns such as {} are times, and a table with its times across is not read; make a \
             row of each time, or give --time to take each column as a series",
            listed(run.iter().map(|value| &value.name))
        ))),
    }
}
