//! The hour that comes twice when clocks go back. Only the order of rows tells the two apart.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};

/// The times of one site's rows, in the order of the file. A time that comes twice counts as its
/// first occurrence.
#[derive(Default)]
pub(crate) struct Sequence {
    previous: Option<DateTime<Utc>>,
    ascents: u64,
    descents: u64,
    /// The earliest and latest of the times that come once.
    bounds: Option<(DateTime<Utc>, DateTime<Utc>)>,
}

/// What the order of rows shows of those in one repeated hour.
pub(crate) enum Occurrences {
    /// For each row, whether it is of the second occurrence.
    Shown(Vec<bool>),
    /// The file has the hour only once, and neither starts nor ends in it.
    Once,
    /// The rows are in no order.
    Unknown,
}

impl Sequence {
    /// Takes a time that comes once.
    #[inline]
    pub(crate) fn push(&mut self, time: DateTime<Utc>) {
        if let Some(previous) = self.previous.replace(time) {
            self.ascents += u64::from(time > previous);
            self.descents += u64::from(time < previous);
        }
        let (earliest, latest) = self.bounds.unwrap_or((time, time));
        self.bounds = Some((earliest.min(time), latest.max(time)));
    }

    /// The last time that was taken.
    pub(crate) fn last(&self) -> Option<DateTime<Utc>> {
        self.previous
    }

    /// Which occurrence each of the rows of one repeated hour is of, in the order of the file.
    pub(crate) fn occurrences(&self, times: &[DateTime<Utc>]) -> Occurrences {
        let Some(is_second) = self.second_occurrences(times) else { return Occurrences::Unknown };
        let is_once = is_second.iter().all(|&which| which == is_second[0]);
        let is_at_an_end = self.bounds.is_some_and(|(first, last)| {
            let reach = TimeDelta::hours(3);
            (times[0]..times[0] + reach).contains(&first)
                || (times[0] - reach..times[0]).contains(&last)
        });
        if is_once && !is_at_an_end { Occurrences::Once } else { Occurrences::Shown(is_second) }
    }

    fn second_occurrences(&self, times: &[DateTime<Utc>]) -> Option<Vec<bool>> {
        let (mut ascents, mut descents) = (self.ascents, self.descents);
        if ascents.min(descents) * 4 > ascents.max(descents) {
            return None;
        } else if ascents + descents == 0 {
            ascents = times.windows(2).filter(|pair| pair[0] < pair[1]).count() as u64;
            descents = times.windows(2).filter(|pair| pair[0] > pair[1]).count() as u64;
        }
        if ascents >= descents {
            return self.split(times);
        }
        let mut is_second = self.split(&times.iter().rev().copied().collect::<Vec<_>>())?;
        is_second.reverse();
        Some(is_second)
    }

    /// The same, for rows in the order of time.
    fn split(&self, times: &[DateTime<Utc>]) -> Option<Vec<bool>> {
        let steps = |back: fn(&DateTime<Utc>, &DateTime<Utc>) -> bool| -> Vec<usize> {
            (1..times.len()).filter(|&at| back(&times[at], &times[at - 1])).collect()
        };
        let from = |turn: usize| Some((0..times.len()).map(|at| at >= turn).collect());
        match (&steps(PartialOrd::lt)[..], &steps(PartialOrd::le)[..]) {
            ([turn], _) | ([], [turn]) => from(*turn),
            // The hour is there once. If the rows start in it and go on, they start in the second.
            (_, []) => {
                let start = *times.first()?;
                let goes_on = self.bounds.is_some_and(|(first, _)| {
                    (start..start + TimeDelta::hours(3)).contains(&first)
                });
                from(if goes_on { 0 } else { times.len() })
            }
            // Sorted by the clock: 02:00, 02:00, 02:15, 02:15.
            ([], _) => {
                let mut seen = HashMap::new();
                let occurrence = |time| *seen.entry(time).and_modify(|n| *n += 1).or_insert(0);
                times.iter().map(occurrence).map(|n| (n < 2).then_some(n == 1)).collect()
            }
            _ => None,
        }
    }
}
