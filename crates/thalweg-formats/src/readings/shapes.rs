//! Noticing a table that does not have one column for each series and one row for each time.

use super::choose::Value;
use crate::{
    Error,
    error::{Result, listed},
    time,
};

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
            "columns such as {} are times across the table, but with the rows' own they make no \
             whole times; make a row of each time, or give --time to take each column as a series",
            listed(run.iter().map(|value| &value.name))
        ))),
    }
}
