//! Retaining the stored readings that a skipped row might stand for.
//!
//! Such a row has no instant to drop. So the stored readings are looked up in the *gap* that it may
//! lie in, and those that the file lacks become dropped instants.

use std::collections::{HashMap, HashSet};

use chrono::{DateTime, Utc};
use thalweg_wire::{
    ReadingVec,
    series::{Reading, Span},
};

use crate::{Draft, Parsed, Series};

/// Each gap is one look-up in the store. A file with more only adds.
const MAX_GAPS: usize = 2000;

/// What the skipped rows of a file leave in doubt.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gaps {
    /// Each with its series.
    pub(crate) spans: Vec<(String, Span)>,
    /// Whether a row was skipped, so that the file says nothing of the time beyond its good rows.
    pub(crate) has_skipped: bool,
    /// Whether what such rows stand for is not known, so that the file may change nothing.
    pub(crate) only_adds: bool,
}

impl Gaps {
    /// The gaps that the skipped `lines` leave in each of the `known` series, within the file's
    /// `span`. Each reading's replicate is still its line.
    pub(super) fn new(lines: &[u64], series: &[Series], known: &[String], span: Span) -> Self {
        let mut lines = lines.to_vec();
        lines.sort_unstable();
        let by_name: HashMap<_, _> = series.iter().map(|one| (&one.name, &one.readings)).collect();
        let mut gaps = Self { has_skipped: true, ..Self::default() };
        for name in known {
            let spans =
                by_name.get(name).map_or(vec![span], |readings| around(&lines, readings, span));
            gaps.spans.extend(spans.into_iter().map(|span| (name.clone(), span)));
            if gaps.spans.len() > MAX_GAPS {
                return Self { spans: Vec::new(), only_adds: true, ..gaps };
            }
        }
        gaps
    }

    /// Drops the instants that are `stored` in each gap of `parsed`, if they are all to be had.
    pub(crate) fn retain(parsed: &mut Parsed, stored: Option<&[Vec<Reading>]>) {
        let spans = std::mem::take(&mut parsed.gaps.spans);
        let is_whole = |all: &&[Vec<Reading>]| {
            all.len() == spans.len() && all.iter().all(|one| one.len() < Draft::READINGS_PER_DOUBT)
        };
        let stored = stored.filter(is_whole);
        parsed.gaps.only_adds |= stored.is_none() && !spans.is_empty();
        if parsed.gaps.only_adds {
            parsed.warnings.push(
                "the stored readings that the skipped rows may stand for cannot all be looked up, \
                 so this file only adds readings, and changes and withdraws none"
                    .to_owned(),
            );
            return;
        }
        let mut by_name: HashMap<String, Vec<&Reading>> = HashMap::new();
        for ((name, _), readings) in spans.into_iter().zip(stored.unwrap_or_default()) {
            by_name.entry(name).or_default().extend(readings);
        }
        let sent: HashSet<_> = parsed.series.iter().map(|series| &series.name).collect();
        let absent = by_name.iter().filter(|(name, all)| !all.is_empty() && !sent.contains(name));
        let mut absent: Vec<_> = absent.map(|(name, _)| name.clone()).collect();
        absent.sort_unstable();
        parsed.series.extend(absent.into_iter().map(Series::named));

        for Series { name, readings, dropped_times, .. } in &mut parsed.series {
            let is_lacking = |one: &&&Reading| {
                let place = readings.place_of((one.time.timestamp_micros(), one.replicate));
                readings.get(place).is_none_or(|found| found.id() != one.id())
            };
            let lacking = by_name.get(name).into_iter().flatten().filter(is_lacking);
            dropped_times.extend(lacking.map(|reading| reading.time));
            dropped_times.sort_unstable();
            dropped_times.dedup();
        }
    }
}

/// For each of the `lines`, the span from the reading above it to the one below. If the readings
/// are in no order, a row's place says nothing, and it may lie anywhere in the file's `span`.
fn around(lines: &[u64], readings: &ReadingVec, span: Span) -> Vec<Span> {
    let mut rows: Vec<(u64, DateTime<Utc>)> =
        readings.iter().map(|reading| (reading.replicate.into(), reading.time)).collect();
    rows.sort_by_key(|(line, _)| *line);
    let ascends = rows.is_sorted_by(|a, b| a.1 <= b.1);
    let descends = rows.is_sorted_by(|a, b| a.1 >= b.1);
    if ascends == descends {
        return vec![span];
    }
    let mut places: Vec<_> =
        lines.iter().map(|line| rows.partition_point(|row| row.0 < *line)).collect();
    places.dedup();
    let gap = |place: usize| {
        let above = place.checked_sub(1).map(|place| rows[place].1);
        let below = rows.get(place).map(|row| row.1);
        let (earlier, later) = if ascends { (above, below) } else { (below, above) };
        let from = earlier.unwrap_or(span.from);
        later.map_or(Span::new(from, span.to), |later| Span::covering(from, later))
    };
    places.into_iter().map(gap).collect()
}
