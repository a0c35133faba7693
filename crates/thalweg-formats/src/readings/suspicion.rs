//! Noticing a file from elsewhere by signs that prove nothing alone: its coordinates, and columns that have one
//! text throughout. A sign that changes in a file which is then stored, as a buoy's position or a forecast's
//! run does, says nothing of that source's files, and is not used again.

use std::collections::BTreeMap;

use thalweg_wire::series::{Reading, Span};

use super::names;
use crate::{Parsed, Series, error::Quoted, layout::words};

/// By its folded name, the text that each sign has had in all of a source's files, unless it has changed.
pub(crate) type Signs = BTreeMap<String, Option<String>>;

const MAX_SIGNS: usize = 12;
const MAX_NAME_BYTES: usize = 100;
/// So many of a file's series are compared with the stored ones.
const MAX_COMPARED: usize = 3;

/// A sign that has changed since the source's earlier files.
#[derive(Clone, Debug)]
pub(crate) struct Suspicion {
    change: String,
    /// The places in the file's list of the series whose stored readings would settle it.
    series: Vec<usize>,
}

/// Compares a file's `signs` with those that are `remembered`, and adds them. It tells of the first that differs.
pub(super) fn first_change<'a>(
    signs: impl Iterator<Item = (&'a str, &'a str)>,
    remembered: &mut Signs,
) -> Option<String> {
    let mut change = None;
    for (name, now) in signs.filter(|(name, _)| name.len() <= MAX_NAME_BYTES) {
        let has_room = remembered.len() < MAX_SIGNS;
        match remembered.get_mut(&words::folded(name)) {
            Some(sign) => {
                if let Some(before) = sign.take_if(|before| !are_same(name, before, now)) {
                    let [name, now, before] = [name, now, &before].map(Quoted);
                    change.get_or_insert(format!(
                        "{name} is {now}, and was {before} in earlier files"
                    ));
                }
            }
            None if has_room => _ = remembered.insert(words::folded(name), Some(now.to_owned())),
            None => {}
        }
    }
    change
}

fn are_same(name: &str, before: &str, now: &str) -> bool {
    match (before.parse::<f64>(), now.parse::<f64>()) {
        // A hundredth of a degree is about a kilometre.
        (Ok(before), Ok(now)) if names::is_coordinate(name) => (before - now).abs() < 0.01,
        _ => words::folded(before) == words::folded(now),
    }
}

impl Suspicion {
    /// There is none if the file feeds only new series, as that of a new site does.
    pub(super) fn new(change: String, all: &[Series], known: &[String]) -> Option<Self> {
        let known: std::collections::HashSet<_> = known.iter().collect();
        let mut series: Vec<_> =
            (0..all.len()).filter(|&at| known.contains(&all[at].name)).collect();
        // One that never varies, such as a sensor's height, may well be the same elsewhere.
        series.sort_by_cached_key(|&at| {
            all[at].readings.values().windows(2).all(|pair| pair[0] == pair[1])
        });
        series.truncate(MAX_COMPARED);
        (!series.is_empty()).then_some(Self { change, series })
    }

    /// The stored readings that would settle it.
    pub(crate) fn doubts<'a>(&self, parsed: &'a Parsed) -> Vec<(&'a str, Span)> {
        let span = parsed.span().unwrap_or(Span::ALL);
        self.series.iter().map(|&at| (&*parsed.series[at].name, span)).collect()
    }

    /// Objects if most of a series' `stored` values would change, and warns if there are none to go by.
    pub(crate) fn settle(self, stored: &[Vec<Reading>], parsed: &mut Parsed) {
        let counts =
            self.series.iter().zip(stored).map(|(&at, stored)| compare(&parsed.series[at], stored));
        let counts: Vec<_> = counts.filter(|(_, compared)| *compared > 0).collect();
        let (change, advice) =
            (self.change, "if the file is of another place, give it another --source");
        if counts.is_empty() {
            parsed.warnings.push(format!("{change}; {advice}"));
        } else if counts.iter().any(|(changed, compared)| changed * 2 > *compared) {
            parsed.objections.push(format!("{change}, and most values would change; {advice}"));
        }
    }
}

/// How many of the `stored` readings `series` would change or withdraw, and how many were compared.
fn compare(series: &Series, stored: &[Reading]) -> (usize, usize) {
    let (times, values) = (series.readings.micros(), series.readings.values());
    let (mut changed, mut compared) = (0, 0);
    for old in stored.iter().filter(|old| old.replicate == 0) {
        let time = old.time.timestamp_micros();
        let at = times.partition_point(|&other| other < time);
        let new = values.get(at).filter(|_| times[at] == time);
        // Two rain gauges agree on every dry day.
        if old.value != 0.0 || new != Some(&0.0) {
            compared += 1;
            changed += usize::from(new != Some(&old.value));
        }
    }
    (changed, compared)
}
