//! All that is held against a pass, and the token that overrules it.

use super::{
    records, rereading::Reread, submit::Planned, tracks::Tracks, transaction::Transaction,
};
use crate::{
    Error, Span,
    digest::Digest,
    guard::{loss, values},
    report::{listed, readings},
};

pub(super) struct Objections {
    pub(super) reasons: Vec<String>,
    pub(super) lacks_too_much: bool,
    pub(super) replaces_too_much: bool,
}

pub(super) async fn to(
    tx: &Transaction<'_>,
    planned: &Planned<'_>,
    reread: &Reread,
) -> Result<Objections, Error> {
    let (sent, absent) = planned.plans.split_at(planned.sent);
    let has_readings = |name: &&String| tx.record(name).is_some_and(|record| record.readings > 0);
    let held = tx.series.keys().filter(has_readings).count();
    let skipped = planned.skipped.iter().map(|series| series.counts.unchanged).sum();
    let losses = loss::reasons(planned.guard, sent, absent, held, skipped);
    let lacks_too_much = !losses.is_empty();

    let mut reasons: Vec<_> = reread.objection().into_iter().collect();
    reasons.extend(planned.pass.objections.iter().cloned().chain(losses));
    let net_loss = (!planned.taken_back.passes.is_empty()).then(|| planned.report(tx).counts);
    let net_loss = net_loss.and_then(|counts| loss::by_replacing(planned.guard, counts));
    let replaces_too_much = net_loss.is_some();
    reasons.extend(net_loss);
    if planned.guard.checks_values() {
        reasons.extend(values::reasons(sent));
        reasons.extend(rollback(tx, planned).await?);
    }
    Ok(Objections { reasons, lacks_too_much, replaces_too_much })
}

/// Whether all that a pass would write is what the source has said before and then revised. One value may
/// well go back and forth.
async fn rollback(tx: &Transaction<'_>, planned: &Planned<'_>) -> Result<Option<String>, Error> {
    let changed: u64 = planned.plans.iter().map(|plan| plan.counts.changed).sum();
    if changed < 2 {
        return Ok(None);
    }
    let undone = tx.undone();
    let mut latest = 0;
    for plan in &planned.plans {
        let mut tracks = Tracks::new(tx.store, &plan.payload.name, Span::ALL);
        let mut edits = plan.edits();
        while let Some(sent) = edits.find_map(|edit| edit.result()) {
            let track = tracks.take(sent.id()).await?;
            let mut earlier =
                track.raw().iter().rev().filter(|version| undone.counts(version.pass));
            let Some(same) = earlier.find(|version| version.reading == sent) else {
                return Ok(None);
            };
            latest = latest.max(same.pass);
        }
    }
    let label = records::pass(tx.store, &tx.name, latest).await?.and_then(|record| record.label);
    Ok(Some(format!(
        "it has nothing new, and would put {} back as they were after pass {latest}{}; is it an old copy?",
        readings(changed),
        label.map(|label| format!(" ({label})")).unwrap_or_default(),
    )))
}

/// Binds an approval to every edit, to the versions that those would supersede, and to the corrections over
/// them. So it outlasts passes of other dates, and is the same whether stored series were sent or skipped.
pub(super) fn token(tx: &Transaction<'_>, planned: &Planned<'_>) -> String {
    let mut digest = Digest::new("thalweg approval 2");
    digest.text(&tx.name).text(&listed(planned.taken_back.passes.iter().copied()));
    let mut differing: Vec<_> = planned.plans.iter().collect();
    differing.retain(|plan| plan.counts.touched() + plan.counts.retained > 0);
    differing.sort_unstable_by_key(|plan| &plan.payload.name);
    for plan in differing {
        plan.hash(&mut digest);
        let touched = plan.touched();
        for record in tx.corrections_of(&plan.payload.name) {
            if touched.is_some_and(|span| span.overlaps(record.correction.span)) {
                digest.text(&record.id);
            }
        }
    }
    digest.finish(16)
}
