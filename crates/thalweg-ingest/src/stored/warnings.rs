//! What a person should know of a pass, though it stops nothing.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

use super::{records, submit::Planned, transaction::Transaction};
use crate::{
    BEGINS_LATE, Cause, Error, Report, Span,
    plan::Plan,
    report::{grouped, readings},
};

/// Names beyond this many are counted, not listed.
const MAX_NAMED: usize = 5;

pub(super) async fn about(
    tx: &Transaction<'_>,
    planned: &Planned<'_>,
    report: &Report,
) -> Result<Vec<String>, Error> {
    let Planned { pass, plans, .. } = planned;
    let mut warnings = planned.taken_back.warnings.clone();
    let appended = plans.iter().filter(|plan| plan.payload.window.is_none());
    match appended.map(|plan| plan.passed_over).sum() {
        0 => {}
        left => warnings
            .push(format!("with no window, {} kept a value other than was sent", readings(left))),
    }
    if pass.cause != Cause::Source {
        return Ok(warnings);
    }
    let since = tx.in_effect_since();
    if report.counts.touched() > 0
        && pass.published_at.is_some_and(|at| at.trunc_subsecs(3) < since)
    {
        warnings.push(format!(
            "it takes effect at {since:?}, since a pass of that time comes before it"
        ));
    }
    if report.counts.touched() > 0
        && let Some(digest) = &pass.content_digest
        && let Some(older) = records::pass_with_content(tx.store, &pass.source, digest).await?
        && tx.undone().counts(older)
    {
        warnings.push(format!(
            "this is the content of pass {older}, which a later pass superseded; is it an old copy?"
        ));
    }
    if planned.taken_back.passes.is_empty() && planned.guard.withdraws() {
        warnings.extend(ends_early(tx, planned).await?);
    }
    warnings.extend(new_series(tx, planned));
    Ok(warnings)
}

/// A download that is cut at the end of a line is a file like any other, with a narrower window.
async fn ends_early(tx: &Transaction<'_>, planned: &Planned<'_>) -> Result<Option<String>, Error> {
    let last = match tx.source.last_sent {
        Some(number) => records::pass(tx.store, &tx.name, number).await?,
        None => tx.source.info.applied.clone(),
    };
    let last = last.filter(|record| tx.undone().counts(record.pass));
    let Some((window, (pass, before))) =
        planned.pass.window.zip(last.and_then(|record| Some((record.pass, record.window?))))
    else {
        return Ok(None);
    };
    let end = |span: Span| span.to - TimeDelta::microseconds(1);
    let advice = "if it was cut short, fetch it again. Later readings are left as they are";
    if window.overlaps(before) && window.to < before.to && before.to < Span::ALL.to {
        return Ok(Some(format!(
            "it ends at {:?}, before the source's last file did, at {:?} (pass {pass}); {advice}",
            end(window),
            end(before),
        )));
    }
    if window.to == before.to && before.from > Span::ALL.from && window.from > before.from {
        return Ok(Some(format!(
            "{BEGINS_LATE} {:?}, and the source's last file to {:?} (pass {pass}); if it has its newest \
             rows first and was cut short, fetch it again. Earlier readings are left as they are",
            window.from, before.from,
        )));
    }
    // In a file of several sites, only the last may be cut.
    Ok(planned.plans.iter().find_map(|plan| {
        let own = Span::from(plan.payload.window.as_ref()?);
        let [_, stored] = tx.record(&plan.payload.name)?.extent?;
        (own.to <= stored && stored < window.to).then(|| {
            format!(
                "{} ends at {:?}, before the source's last file did, at {stored:?}; {advice}",
                plan.payload.name,
                end(own),
            )
        })
    }))
}

fn new_series(tx: &Transaction<'_>, planned: &Planned<'_>) -> Option<String> {
    let is_new = |plan: &&Plan<'_>| plan.counts.new > 0 && tx.record(&plan.payload.name).is_none();
    let new: Vec<_> = planned.plans.iter().filter(is_new).map(|plan| &*plan.payload.name).collect();
    if new.is_empty() || !planned.taken_back.passes.is_empty() {
        return None;
    }
    let sent = planned.plans[..planned.sent].iter().map(|plan| &plan.payload.name);
    let named: std::collections::HashSet<_> =
        sent.chain(planned.skipped.iter().map(|series| &series.name)).collect();
    let last_of = |name: &String| -> Option<DateTime<Utc>> { Some(tx.record(name)?.extent?[1]) };
    let known = tx.series_names();
    // Of those that it lacks, the one that stopped last is the likeliest to go on under a new name.
    let lacking = known.iter().filter(|name| !named.contains(name));
    let old = lacking.rev().max_by_key(|name| last_of(name));
    let mut warning = format!("it starts new series: {}", some_of(&new));
    if let Some(old) = old.filter(|_| planned.pass.window.is_some()) {
        warning += &format!(
            ", and lacks {old:?}. If a new one continues an old one, join them: thalweg series join NEW OLD"
        );
    }
    (!known.is_empty()).then_some(warning)
}

/// Adds the corrections that a pass has made contested to its report.
pub(super) fn of_contests(tx: &Transaction<'_>, report: &mut Report, is_replacing: bool) {
    report.corrections = tx.newly_contested();
    if !report.corrections.is_empty() {
        report.warnings.push(format!(
            "the source has changed corrected readings, so these corrections stand and are contested: {}; \
             `thalweg history` shows both sides, and `thalweg correction keep` or `drop` settles each",
            some_of(&report.corrections),
        ));
        if is_replacing {
            let advice = "a correction stays at its instants, so if the readings have moved, drop it and make it again";
            report.warnings.push(advice.to_owned());
        }
    }
}

pub(super) fn some_of(names: &[impl AsRef<str>]) -> String {
    let first: Vec<_> =
        names.iter().take(MAX_NAMED).map(|name| format!("{:?}", name.as_ref())).collect();
    match names.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {} more", first.join(", "), grouped(more as u64)),
    }
}
