//! A table with a column for each date on which a series was published, as ALFRED gives it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use thalweg_ingest::{Pass, Payload};

use crate::dating::dates_in;

/// The name and the date in a column's name such as `GDP_20250428`.
fn vintage_of(payload: &Payload) -> Option<(&str, DateTime<Utc>)> {
    let (name, digits) = payload
        .name
        .rsplit_once('_')
        .filter(|(name, digits)| digits.len() == 8 && !name.ends_with('/'))?;
    let date = dates_in(digits).pop()?;
    // A column that is named after the day on which its sensor went in has nothing before that day.
    payload.readings.first().is_none_or(|first| first.time < date).then_some((name, date))
}

/// Whether a file's pass is of such a table. `is_known` says whether the source has a series, since one that
/// has had such columns as series keeps them.
pub(crate) fn are_in(pass: &Pass, is_known: impl Fn(&str) -> bool) -> bool {
    let is_vintage = |payload: &Payload| vintage_of(payload).is_some() && !is_known(&payload.name);
    !pass.series.is_empty() && pass.series.iter().all(is_vintage)
}

/// A pass for each date, the oldest first. Each speaks only for the series that have a vintage of that date.
pub(crate) fn split(mut pass: Pass) -> Vec<Pass> {
    let series = std::mem::take(&mut pass.series);
    pass.window = None;
    pass.file_digest = None;
    let mut by_date = BTreeMap::new();
    for mut payload in series {
        let Some((name, date)) = vintage_of(&payload) else { continue };
        payload.name.truncate(name.len());
        let version = by_date.entry(date).or_insert_with(|| {
            let mut version = pass.clone();
            version.published_at = Some(date);
            version
        });
        version.series.push(payload);
    }
    by_date.into_values().collect()
}
