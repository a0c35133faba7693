//! Passes that move a series, as a change of units, swapped columns or a shifted clock does.
//!
//! Real sources revise years of values at once, but by little against the spread of those values.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::first_few;
use crate::{Id, Reading, plan::Plan, report::grouped};

/// Fewer changes than this show no pattern, unless they are by a large factor.
const FEWEST_CHANGES: usize = 5;
/// A recalibration's factor is within this.
const NEAR_ONE: std::ops::Range<f64> = 0.8..1.25;

/// A series of which enough values would change to look at, with each old reading and its new one.
struct Moved<'a> {
    plan: &'a Plan<'a>,
    pairs: Vec<(&'a Reading, &'a Reading)>,
    /// How many readings are both stored and sent. Those that stay zero would under any factor, and so
    /// are left out.
    compared: usize,
}

/// Why a pass must be refused, if it must.
pub(crate) fn reasons(sent: &[Plan<'_>]) -> Vec<String> {
    let moved: Vec<_> = sent.iter().filter_map(Moved::of).collect();
    let owners = owners(&moved);
    first_few(moved.iter().filter_map(|series| {
        let how = (series.to_another_column(&owners))
            .or_else(|| series.along_in_time())
            .or_else(|| series.by_a_factor())
            .or_else(|| series.along_a_line())
            .or_else(|| series.far())?;
        Some(format!(
            "{} of the {} stored values of {} would {how}",
            grouped(series.pairs.len() as u64),
            grouped(series.plan.counts.changed + series.plan.counts.unchanged),
            series.plan.payload.name,
        ))
    }))
}

/// For a few of each series' new readings, the series that has that very reading now.
type Owners<'a> = HashMap<(Id, u64), Option<&'a str>>;

fn key_of(reading: &Reading) -> (Id, u64) {
    (reading.id(), reading.value.to_bits())
}

fn owners<'a>(moved: &[Moved<'a>]) -> Owners<'a> {
    let wanted = moved.iter().flat_map(Moved::spread_sample);
    let mut owners: Owners<'a> = wanted.map(|new| (key_of(new), None)).collect();
    for series in moved.iter().filter(|_| moved.len() > 1) {
        for (old, _) in &series.pairs {
            owners.entry(key_of(old)).and_modify(|owner| *owner = Some(&series.plan.payload.name));
        }
    }
    owners
}

impl<'a> Moved<'a> {
    fn of(plan: &'a Plan<'a>) -> Option<Self> {
        let compared = (plan.counts.changed + plan.counts.unchanged - plan.zeros) as usize;
        // A shifted clock changes few of the values of a slow series.
        let is_enough = |changes: usize| changes >= 3 && changes * 20 >= compared;
        let pairs = || plan.changes().filter(|(old, new)| old.value != new.value).collect();
        let moved = is_enough(plan.counts.changed as usize).then(|| Self {
            plan,
            pairs: pairs(),
            compared,
        })?;
        is_enough(moved.pairs.len()).then_some(moved)
    }

    fn is_most(&self, count: usize) -> bool {
        count >= FEWEST_CHANGES && count * 2 > self.compared
    }

    fn spread_sample(&self) -> impl Iterator<Item = &'a Reading> {
        self.pairs.iter().step_by(self.pairs.len().div_ceil(16)).map(|(_, new)| *new)
    }

    fn to_another_column(&self, owners: &Owners<'_>) -> Option<String> {
        let sample: Vec<_> = self.spread_sample().map(|new| owners[&key_of(new)]).collect();
        let has_most = |owner: &&&str| {
            sample.iter().filter(|other| **other == Some(**owner)).count() * 4 > sample.len() * 3
        };
        let other =
            sample.iter().flatten().find(has_most).filter(|_| self.is_most(self.pairs.len()))?;
        Some(format!("become those of {other}, as when columns change places"))
    }

    fn by_a_factor(&self) -> Option<String> {
        let ratios = self.pairs.iter().map(|(old, new)| new.value / old.value);
        let mut ratios: Vec<_> = ratios.filter(|ratio| ratio.is_finite()).collect();
        let factor = quantile(&mut ratios, 0.5).filter(|factor| !NEAR_ONE.contains(factor))?;
        let fitting =
            ratios.iter().filter(|ratio| (*ratio - factor).abs() <= 0.02 * factor.abs()).count();
        let is_large = !(0.11..9.0).contains(&factor) && factor > 0.0 && fitting == self.compared;
        (is_large || self.is_most(fitting)).then(|| {
            format!("be about {} times what they were, as when units change", rounded(factor))
        })
    }

    /// The line of least squares fits closely, and is too steep or too flat. That holds through rounding, and
    /// for a unit with another zero.
    fn along_a_line(&self) -> Option<String> {
        let count = self.pairs.len() as f64;
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            self.pairs.iter().map(|(old, new)| term(old.value, new.value)).sum::<f64>()
        };
        let (mean_x, mean_y) = (sum(&|x, _| x) / count, sum(&|_, y| y) / count);
        let xx = sum(&|x, _| (x - mean_x).powi(2));
        let yy = sum(&|_, y| (y - mean_y).powi(2));
        let xy = sum(&|x, y| (x - mean_x) * (y - mean_y));
        // Of values that are all the same, the spread is only rounding.
        let varies = self.pairs.iter().any(|(old, _)| old.value != self.pairs[0].0.value);
        let slope = varies.then(|| xy / xx)?;
        (self.is_most(self.pairs.len()) && xy * xy > 0.98 * xx * yy && !NEAR_ONE.contains(&slope))
            .then(|| {
                let [slope, offset] = [slope, mean_y - slope * mean_x].map(rounded);
                format!(
                    "be about {slope} times what they were, plus {offset}, as when units change"
                )
            })
    }

    /// They move by over three times their interquartile range, before or after, and by over a tenth.
    fn far(&self) -> Option<String> {
        let spread = |mut values: Vec<f64>| {
            Some(quantile(&mut values, 0.75)? - quantile(&mut values, 0.25)?)
        };
        let (stored, sent) = self.pairs.iter().map(|(old, new)| (old.value, new.value)).unzip();
        let spread = spread(stored)?.min(spread(sent)?);
        let far: Vec<_> = (self.pairs.iter())
            .filter(|(old, new)| {
                (new.value - old.value).abs() > (3.0 * spread).max(0.1 * old.value.abs())
            })
            .collect();
        let (old, new) = far.first().filter(|_| self.is_most(far.len()))?;
        Some(format!(
            "move far beyond their spread, as from {} to {} at {:?}",
            old.value, new.value, old.time
        ))
    }

    /// The whole series fits far better at other times than where it is. A few changes in a row from the
    /// middle show which times to try.
    fn along_in_time(&self) -> Option<String> {
        let sent = self.plan.payload.readings.as_slice();
        let differs = |old: &Reading, shift: TimeDelta| {
            let id = (old.time.checked_add_signed(shift)?, old.replicate);
            Some(sent[sent.binary_search_by_key(&id, Reading::id).ok()?].value != old.value)
        };
        let sample =
            &self.pairs[self.pairs.len().checked_sub(FEWEST_CHANGES)? / 2..][..FEWEST_CHANGES];
        let (probe, _) = sample[0];
        let mut shifts: Vec<_> = (sent.iter().filter(|reading| reading.value == probe.value))
            .map(|reading| reading.time - probe.time)
            .filter(|&shift| sample.iter().all(|(old, _)| differs(old, shift) == Some(false)))
            .collect();
        shifts.sort_unstable_by_key(TimeDelta::abs);
        let fits = |&shift: &TimeDelta| {
            let mut changed = self.pairs.iter().peekable();
            let stored = sent.iter().map(|one| {
                changed.next_if(|(_, new)| new.id() == one.id()).map_or(one, |pair| pair.0)
            });
            let misfits = stored.filter(|old| differs(old, shift) == Some(true)).count();
            let explained =
                self.pairs.iter().filter(|(old, _)| differs(old, shift) == Some(false)).count();
            misfits * 4 <= self.pairs.len() && explained * 4 >= self.pairs.len() * 3
        };
        let shift = shifts.into_iter().take(16).find(fits)?;
        Some(format!(
            "come {} minutes {}, as when a clock or a zone is wrong; --replace PASS takes back a pass that had \
             it wrong",
            shift.abs().as_seconds_f64() / 60.0,
            if shift > TimeDelta::zero() { "later" } else { "earlier" },
        ))
    }
}

fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}

/// To three digits.
fn rounded(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}
