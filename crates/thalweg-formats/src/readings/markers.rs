//! Numbers such as -999 that stand for no reading, though nobody declared them.

use std::collections::BTreeMap;

use thalweg_wire::{ReadingVec, series::Reading};

use crate::{Parsed, annotated, error::Quoted};

/// Whether `value` is one that loggers and agencies write where they have none.
#[inline]
pub(super) fn is_usual(value: f64) -> bool {
    // Most values lie here, and need no call.
    !(value > -9.985 && value < 999.0) && is_listed(value)
}

fn is_listed(value: f64) -> bool {
    /// The ends of the ranges of integers, also in tenths, Campbell's marks, and the fill values of
    /// grids.
    const OTHERS: [f64; 23] = [
        3276.7,
        3276.8,
        6553.5,
        6999.0,
        7999.0,
        8888.0,
        32_767.0,
        32_768.0,
        65_535.0,
        2_147_483_647.0,
        2_147_483_648.0,
        4_294_967_295.0,
        i64::MAX as f64,
        1e20,
        1e30,
        1e31,
        1e32,
        1e34,
        1e35,
        1e36,
        1e37,
        9.9e37,
        1e38,
    ];
    /// Some agencies have a second mark, for another cause.
    const ONLY_NEGATIVE: [f64; 5] = [-777.0, -888.0, -7777.0, -9900.0, -9998.0];
    let size = value.abs();
    // NetCDF's 9.97e36 and the largest floats are written to any number of digits.
    let is_fill =
        (9.96e36..9.98e36).contains(&size) || (3.4e38..3.41e38).contains(&size) || size >= 1.79e308;
    is_fill || is_nines(size) || OTHERS.contains(&size) || ONLY_NEGATIVE.contains(&value)
}

/// As 99, 999.9 and 9999.999 are.
#[inline]
fn is_nines(size: f64) -> bool {
    let mut power = 10.0;
    while power < size && power < 1e10 {
        power *= 10.0;
    }
    let short = power - size;
    short > 0.0
        && short < 1.5
        && [1.0, 0.1, 0.01, 0.001, 0.0001].iter().any(|nine| (short - nine).abs() < 1e-6)
}

/// The values that are no usual markers.
#[derive(Clone, Copy)]
pub(super) struct Others {
    count: u64,
    /// How many of them are below -99.
    very_low: u64,
    least: f64,
    greatest: f64,
}

impl Others {
    pub(super) const NONE: Self =
        Self { count: 0, very_low: 0, least: f64::INFINITY, greatest: f64::NEG_INFINITY };

    pub(super) fn with(mut self, values: &[f64]) -> Self {
        for &value in values {
            if !value.is_nan() && !is_usual(value) {
                self.count += 1;
                self.very_low += u64::from(value < -99.0);
                self.least = self.least.min(value);
                self.greatest = self.greatest.max(value);
            }
        }
        self
    }

    pub(super) fn is_empty(self) -> bool {
        self.count == 0
    }

    /// A limit such as `>9999` is meant as it stands, however far off it is.
    fn show_as_marker(self, reading: &Reading) -> bool {
        is_usual(reading.value)
            && self.are_far_from(reading.value)
            && !reading.qualifier.as_deref().is_some_and(annotated::starts_with_bound)
    }

    /// Whether `marker` is too far from these to be a measurement like them. Beside other values,
    /// -9.99 is only a cold day and 999.9 a low pressure.
    fn are_far_from(self, marker: f64) -> bool {
        if self.is_empty() {
            return marker <= -99.9 || marker > 9999.0;
        }
        let spread = self.greatest - self.least;
        if marker > 0.0 {
            return marker >= 5.0 * self.greatest && marker - self.greatest > spread;
        }
        // One glitch, or a marker that is not known, must not vouch for every -999 in a long series.
        if marker <= -999.0 && self.very_low * 20 <= self.count {
            return true;
        }
        let gap = self.least - marker;
        // What is hardly ever negative, as a flow is, may have any spread.
        let is_alone_below_zero = marker <= 10.0 * self.least;
        if marker > -99.0 {
            return is_alone_below_zero && self.count >= 3 && gap > 5.0 * spread;
        }
        let is_well_known = marker <= -999.0 || self.count >= 20;
        is_alone_below_zero && is_well_known || marker <= 2.0 * self.least && gap > spread
    }
}

/// The markers that were taken for no reading.
#[derive(Default)]
pub(super) struct Found(BTreeMap<(usize, u64), Sightings>);

struct Sightings {
    count: u64,
    first_line: u32,
}

impl Found {
    /// Makes NaN of each marker among the `readings` of a `column` that is far from the `others`.
    /// Each reading's replicate is still its line.
    pub(super) fn blank(&mut self, column: usize, readings: &mut ReadingVec, others: Others) {
        let blanked = |mut reading: Reading| {
            if others.show_as_marker(&reading) {
                let first = Sightings { count: 0, first_line: reading.replicate };
                let seen = self.0.entry((column, reading.value.to_bits())).or_insert(first);
                seen.count += 1;
                seen.first_line = seen.first_line.min(reading.replicate);
                reading.value = f64::NAN;
            }
            reading
        };
        *readings = readings.iter().map(blanked).collect();
    }

    /// Takes them out of the preview, and warns of each.
    pub(super) fn report(&self, parsed: &mut Parsed) {
        const MAX_LISTED: usize = 20;
        for row in &mut parsed.preview {
            for (column, shown) in row.values.iter_mut().enumerate() {
                shown.take_if(|value| self.0.contains_key(&(column, value.to_bits())));
            }
        }
        for (&(column, bits), Sightings { count, first_line }) in self.0.iter().take(MAX_LISTED) {
            let marker = f64::from_bits(bits);
            let marker =
                if marker.abs() < 1e16 { format!("{marker}") } else { format!("{marker:e}") };
            let times = if *count > 1 { format!(", {count} times in all") } else { String::new() };
            parsed.warnings.push(format!(
                "line {first_line}, column {}: {marker} is taken as no reading{times}; if such \
                 values are real, give --missing none",
                Quoted(&parsed.columns[column]),
            ));
        }
        if self.0.len() > MAX_LISTED {
            parsed.warnings.push(format!("and {} more such markers", self.0.len() - MAX_LISTED));
        }
    }
}

/// A series of which the file has nothing but usual markers, so that only the store can tell.
#[derive(Clone, Debug)]
pub(crate) struct LoneMarkers {
    pub(crate) series: String,
    pub(super) column: usize,
    /// Its readings as they were read, each with its line for a replicate.
    pub(super) readings: ReadingVec,
}

impl LoneMarkers {
    /// Takes out of `parsed` the markers that are far from what is stored of their series.
    pub(crate) fn compare(all: Vec<Self>, stored: &[Vec<Reading>], parsed: &mut Parsed) {
        let mut found = Found::default();
        let mut judged = BTreeMap::new();
        for (mut lone, stored) in all.into_iter().zip(stored) {
            let others =
                Others::NONE.with(&Vec::from_iter(stored.iter().map(|reading| reading.value)));
            found.blank(lone.column, &mut lone.readings, others);
            judged.insert(lone.series, others);
        }
        parsed.series.retain_mut(|series| {
            if let Some(others) = judged.get(&series.name) {
                series.readings.retain(|reading| !others.show_as_marker(reading));
            }
            !series.readings.is_empty() || !series.dropped_times.is_empty()
        });
        found.report(parsed);
    }
}
