//! Passes that move most of a series, as a change of units, swapped columns or a shifted clock does.
//!
//! Real sources revise years of values at once, but by little against the spread of those values.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::first_few;
use crate::{Reading, digest::Digest, plan::Plan, report::grouped};

/// Fewer changes than this show no pattern.
const FEWEST_CHANGES: usize = 5;

/// A series most of whose values would change, with each old reading and its new one.
struct Moved<'a> {
    plan: &'a Plan<'a>,
    pairs: Vec<(&'a Reading, &'a Reading)>,
    /// How many readings are both stored and sent.
    compared: usize,
}

/// Why a pass must be refused, if it must.
pub(crate) fn reasons(sent: &[Plan<'_>]) -> Vec<String> {
    let moved: Vec<_> = sent.iter().filter_map(Moved::of).collect();
    let by_old: HashMap<_, _> = moved
        .iter()
        .map(|series| (series.fingerprint(|(old, _)| old), &series.plan.payload.name))
        .collect();
    first_few(moved.iter().filter_map(|series| {
        let swapped = by_old.get(&series.fingerprint(|(_, new)| new));
        let how = swapped
            .map(|other| format!("become those of {other}, as when columns change places"))
            .or_else(|| series.by_a_factor())
            .or_else(|| series.far())
            .or_else(|| series.along_in_time())?;
        Some(format!(
            "{} of the {} stored values of {} would {how}",
            grouped(series.pairs.len() as u64),
            grouped(series.compared as u64),
            series.plan.payload.name,
        ))
    }))
}

impl<'a> Moved<'a> {
    fn of(plan: &'a Plan<'a>) -> Option<Self> {
        let compared = (plan.counts.changed + plan.counts.unchanged) as usize;
        if plan.counts.changed as usize * 2 <= compared {
            return None;
        }
        let pairs = plan.changes().filter(|(old, new)| old.value != new.value).collect();
        Some(Self { plan, pairs, compared }).filter(|moved| moved.is_most(moved.pairs.len()))
    }

    fn is_most(&self, count: usize) -> bool {
        count >= FEWEST_CHANGES && count * 2 > self.compared
    }

    fn fingerprint(&self, side: fn((&'a Reading, &'a Reading)) -> &'a Reading) -> String {
        let mut digest = Digest::new("values");
        for reading in self.pairs.iter().copied().map(side) {
            digest.time(reading.time).number((reading.value + 0.0).to_bits());
        }
        digest.finish(32)
    }

    /// One factor fits, within the rounding of written values. A recalibration's is close to 1.
    fn by_a_factor(&self) -> Option<String> {
        let ratios = self.pairs.iter().map(|(old, new)| new.value / old.value);
        let mut ratios: Vec<_> = ratios.filter(|ratio| ratio.is_finite()).collect();
        let factor = quantile(&mut ratios, 0.5).filter(|factor| !(0.8..1.25).contains(factor))?;
        let fitting = ratios.iter().filter(|ratio| (*ratio - factor).abs() <= 0.02 * factor.abs());
        let rounded: f64 = format!("{factor:.2e}").parse().ok()?;
        self.is_most(fitting.count())
            .then(|| format!("be about {rounded} times what they were, as when units change"))
    }

    /// They move by over three times their interquartile range, and by over 5%.
    fn far(&self) -> Option<String> {
        let mut stored: Vec<_> = self.pairs.iter().map(|(old, _)| old.value).collect();
        let spread = quantile(&mut stored, 0.75)? - quantile(&mut stored, 0.25)?;
        let far: Vec<_> = (self.pairs.iter())
            .filter(|(old, new)| {
                (new.value - old.value).abs() > (3.0 * spread).max(0.05 * old.value.abs())
            })
            .collect();
        let (old, new) = far.first().filter(|_| self.is_most(far.len()))?;
        Some(format!(
            "move far beyond their spread, as from {} to {} at {:?}",
            old.value, new.value, old.time
        ))
    }

    /// The same values come again at other times. A few in a row from the middle show how far off.
    fn along_in_time(&self) -> Option<String> {
        let sent = &self.plan.payload.readings;
        let value_at = |old: &Reading, shift: TimeDelta| {
            let id = (old.time.checked_add_signed(shift)?, old.replicate);
            Some(sent[sent.binary_search_by_key(&id, Reading::id).ok()?].value)
        };
        let sample = &self.pairs[(self.pairs.len() - FEWEST_CHANGES) / 2..][..FEWEST_CHANGES];
        let (probe, _) = sample[0];
        let places = sent.iter().filter(|reading| reading.value == probe.value);
        let fits = |shift, (old, _): &(&Reading, _)| value_at(old, shift) == Some(old.value);
        let shift = places
            .map(|reading| reading.time - probe.time)
            .filter(|&shift| sample.iter().all(|pair| fits(shift, pair)))
            .min_by_key(TimeDelta::abs)?;
        let fitting = self.pairs.iter().filter(|pair| fits(shift, pair)).count();
        let direction = if shift > TimeDelta::zero() { "later" } else { "earlier" };
        (fitting * 4 >= self.pairs.len() * 3).then(|| {
            format!(
                "come {} minutes {direction}, as when a clock or a zone is wrong; --replace PASS takes \
                 back a pass that had it wrong",
                shift.abs().as_seconds_f64() / 60.0,
            )
        })
    }
}

fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let rank = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(rank, f64::total_cmp).1)
}
