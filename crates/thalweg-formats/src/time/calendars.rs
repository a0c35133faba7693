//! Noticing years that are not counted as ours are.

use chrono::{DateTime, Datelike, Utc};

use super::TimeColumns;
use crate::{Error, error::Result, notes::Notes};

/// Stops if the earliest and latest instants, each with its line, lie in the years that another calendar gives
/// to our own times. A pattern says that they are Gregorian, but may have been given for another reason.
pub(crate) fn check_calendar(
    [(first, _), (last, line)]: [(DateTime<Utc>, u64); 2],
    time: &TimeColumns,
    notes: &mut Notes,
) -> Result<()> {
    let calendar = match (first.year(), last.year()) {
        (1320..1460, 1320..1460) => "an Iranian or Islamic",
        (2440..2600, 2440..2600) => "the Buddhist",
        _ => return Ok(()),
    };
    let doubt = format!("the years, such as {}, may be of {calendar} calendar", last.year());
    if !time.has_pattern() {
        let advice = "convert them, or if they are Gregorian, give --time-format with their pattern, \
                      such as %Y-%m-%d";
        return Err(Error::at(line, format!("{doubt}, which is not read; {advice}")));
    }
    notes.warn(format!("{doubt}, and are read as Gregorian"));
    Ok(())
}
