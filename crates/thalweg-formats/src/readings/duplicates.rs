//! Putting a series in order, and settling rows that share an instant.

use std::collections::HashMap;

use thalweg_wire::series::Reading;

use crate::{
    Duplicates, Error, Series,
    error::{Quoted, Result},
};

/// What may explain two readings at one instant.
pub(super) struct Hints {
    pub(super) ignores_summer_time: bool,
    pub(super) site_flags: Option<String>,
}

/// On entry each replicate is the reading's line, and NaN stands for a row without a value.
pub(super) fn settle(series: &mut Series, policy: Duplicates, hints: &Hints) -> Result<()> {
    series.dropped_times.sort_unstable();
    series.dropped_times.dedup();
    if policy != Duplicates::Replicate && series.readings.micros().is_sorted_by(|a, b| a < b) {
        series.readings.clear_replicates();
        return Ok(());
    }
    series.readings.edit(|readings| sort_and_settle(&series.name, readings, policy, hints))
}

fn sort_and_settle(
    series: &str,
    readings: &mut Vec<Reading>,
    policy: Duplicates,
    hints: &Hints,
) -> Result<()> {
    // The objects of a JSON array may share a line, and then only a stable sort keeps their order.
    let key = |reading: &Reading| (reading.time, reading.replicate);
    match policy {
        Duplicates::Error => readings.sort_unstable_by_key(key),
        _ => readings.sort_by_key(key),
    }
    for same_time in readings.chunk_by_mut(|a, b| a.time == b.time) {
        let kept = match policy {
            Duplicates::Replicate => {
                (0..).zip(same_time).for_each(|(replicate, reading)| reading.replicate = replicate);
                continue;
            }
            Duplicates::Last => same_time.len() - 1,
            Duplicates::First => 0,
            Duplicates::Error => {
                let first = &same_time[0];
                let differs = |other: &&Reading| {
                    other.value != first.value || other.qualifier != first.qualifier
                };
                if let Some(other) = same_time[1..].iter().find(differs) {
                    return Err(conflict(series, first, other, hints));
                }
                0
            }
        };
        for (index, reading) in same_time.iter_mut().enumerate() {
            reading.replicate = 0;
            if index != kept {
                reading.value = f64::NAN;
            }
        }
    }
    readings.retain(|reading| !reading.value.is_nan());
    Ok(())
}

/// The same where the file numbers its replicates itself: `by_line` has all but those that are 0.
pub(super) fn number(
    series: &mut Series,
    by_line: &HashMap<u32, u32>,
    hints: &Hints,
) -> Result<()> {
    series.dropped_times.sort_unstable();
    series.dropped_times.dedup();
    series.readings.edit(|readings| sort_and_number(&series.name, readings, by_line, hints))
}

fn sort_and_number(
    series: &str,
    readings: &mut Vec<Reading>,
    by_line: &HashMap<u32, u32>,
    hints: &Hints,
) -> Result<()> {
    let replicate = |reading: &Reading| by_line.get(&reading.replicate).copied().unwrap_or(0);
    readings.retain(|reading| !reading.value.is_nan());
    readings.sort_by_key(|reading| (reading.time, replicate(reading)));
    for pair in readings.windows(2) {
        let (first, other) = (&pair[0], &pair[1]);
        let is_same = first.value == other.value && first.qualifier == other.qualifier;
        if first.time == other.time && replicate(first) == replicate(other) && !is_same {
            return Err(conflict(series, first, other, hints));
        }
    }
    readings.iter_mut().for_each(|reading| reading.replicate = replicate(reading));
    readings.dedup();
    Ok(())
}

fn conflict(series: &str, first: &Reading, other: &Reading, hints: &Hints) -> Error {
    let mut problem = format!(
        "{} already has another reading at {:?}, from line {}",
        Quoted(series),
        first.time,
        first.replicate
    );
    if let Some(flags) = &hints.site_flags {
        problem += &format!("; if the rows are of different sites, give {flags}");
    }
    if hints.ignores_summer_time {
        problem += "; if the clocks went back, give --zone, such as --zone Europe/Berlin";
    }
    Error::at(
        other.replicate.into(),
        problem + "; to allow it, give --duplicates first, last or replicate",
    )
}
