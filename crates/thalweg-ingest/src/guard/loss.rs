//! Passes that lack too much of what is stored.

use chrono::TimeDelta;

use super::{Guard, first_few};
use crate::{
    Counts,
    plan::{Edit, Plan},
    report::{grouped, readings},
};

/// A logger that loses power starts again in 1970 or 2000.
const RESET_CLOCK: TimeDelta = TimeDelta::days(5 * 365);

/// Why a pass must be refused, if it must. `absent` are the plans for the series that it lacks, out of
/// `held` series that have readings, and `skipped` is how many readings it has not sent again.
pub(crate) fn reasons(
    guard: Guard,
    sent: &[Plan<'_>],
    absent: &[Plan<'_>],
    held: usize,
    skipped: u64,
) -> Vec<String> {
    let mut reasons = Vec::new();
    if !guard.withdraws() {
        return reasons;
    }
    let lost: Vec<_> = absent.iter().map(|p| p.counts.withdrawn).filter(|&n| n > 0).collect();
    if !lost.is_empty() {
        reasons.push(format!(
            "{} of {} series {} absent: {}",
            grouped(lost.len() as u64),
            grouped(held.max(lost.len()) as u64),
            if lost.len() == 1 { "is" } else { "are" },
            readings(lost.iter().sum()),
        ));
    }
    reasons.extend(first_few(sent.iter().filter_map(|plan| of_series(guard, plan))));
    if reasons.is_empty() {
        let mut all: Counts = sent.iter().map(|plan| plan.counts).sum();
        all.unchanged += skipped;
        reasons.extend(too_large_a_share(guard, "the source", all));
    }
    reasons
}

/// The same file, read another way, has as many readings.
pub(crate) fn by_replacing(guard: Guard, counts: Counts) -> Option<String> {
    let lost = counts.withdrawn.saturating_sub(counts.new);
    (lost >= guard.least_loss().max(1)).then(|| {
        format!(
            "what it replaces has {} more than this file brings back; is that the right pass, and the \
             whole file?",
            readings(lost)
        )
    })
}

fn of_series(guard: Guard, plan: &Plan<'_>) -> Option<String> {
    let name = &plan.payload.name;
    let stored = plan.counts.stored();
    if plan.payload.readings.is_empty() && stored > 0 {
        return Some(format!("{name} is empty where the store has {}", readings(stored)));
    }
    reset_clock(plan)
        .or_else(|| too_large_a_share(guard, name, plan.counts))
        .or_else(|| missing_run(guard, plan))
}

fn too_large_a_share(guard: Guard, name: &str, counts: Counts) -> Option<String> {
    let too_many = counts.withdrawn as f64 * 100.0 > guard.loss_percent() * counts.stored() as f64;
    (too_many && counts.withdrawn >= guard.least_loss()).then(|| {
        format!(
            "{name} would lose {} of its {} in the window, which is more than {}%",
            grouped(counts.withdrawn),
            readings(counts.stored()),
            guard.loss_percent(),
        )
    })
}

fn missing_run(guard: Guard, plan: &Plan<'_>) -> Option<String> {
    let run = plan.lost_runs.iter().find(|run| {
        let hours = (run.last - run.first).as_seconds_f64() / 3600.0;
        run.readings >= guard.least_loss() && hours > guard.gap_hours()
    })?;
    Some(format!(
        "{} would lose {} in a row, from {:?} to {:?}",
        plan.payload.name,
        readings(run.readings),
        run.first,
        run.last,
    ))
}

/// New readings, years away from all the rest, that stretch the window over what is stored between.
fn reset_clock(plan: &Plan<'_>) -> Option<String> {
    let sent = &plan.payload.readings;
    let lost = plan.lost_runs.first()?;
    let at = sent.place_of((lost.first.timestamp_micros(), 0));
    let (before, after) = (sent.get(at.checked_sub(1)?)?.time, sent.get(at)?.time);
    let gap = after - before;
    let rest = sent.last()?.time - sent.first()?.time - gap;
    let (stray, other) = if at * 2 <= sent.len() { (before, after) } else { (after, before) };
    let is_new = || plan.edits().any(|edit| matches!(edit, Edit::Add(new) if new.time == stray));
    (gap > RESET_CLOCK && gap > rest * 10 && is_new()).then(|| {
        format!(
            "{} has a reading at {stray:?} and the next at {other:?}, as after a clock is reset, and \
             would lose {} in between; --from and --to leave such rows out",
            plan.payload.name,
            readings(lost.readings),
        )
    })
}
