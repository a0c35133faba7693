//! Deciding on a pass, and applying it.

use std::{borrow::Cow, collections::HashSet};

use super::{
    aliases, compare,
    decisions::{self, Decision},
    objections::{self, Objections},
    past,
    records::{self, KeptDigest},
    refusals,
    rereading::{self, Reread},
    revert,
    transaction::Transaction,
    undo::{self, TakenBack},
    warnings, write,
};
use crate::{
    Cause, Counts, Error, Guard, Pass, PassRecord, Payload, Report, SeriesReport, Status,
    SubmitOptions, blind, normalise::check_pass, plan::Plan,
};

/// Where a pass comes from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Sent,
    /// The state after this pass.
    Revert(u64),
    /// A standing refusal, on which a person has decided.
    Kept(&'a Decision<'a>),
}

/// What a pass would do.
pub(super) struct Planned<'a> {
    pub(super) pass: &'a Pass,
    pub(super) guard: Guard,
    /// One for each series that is sent, and then one for each that is absent and loses readings.
    pub(super) plans: Vec<Plan<'a>>,
    pub(super) sent: usize,
    pub(super) skipped: Vec<SeriesReport>,
    pub(super) taken_back: TakenBack,
    /// Whether no series is left out by a person's decision.
    pub(super) is_whole: bool,
}

pub(super) async fn submit(
    tx: &mut Transaction<'_>,
    pass: &Pass,
    options: &SubmitOptions,
    origin: Origin<'_>,
) -> Result<Report, Error> {
    check_pass(pass)?;
    options.guard.check()?;
    tx.check_not_renamed()?;
    tx.check_cause(&pass.cause)?;
    let is_sent = matches!(origin, Origin::Sent);
    if is_sent && pass.cause == Cause::Source && past::is_loaded(tx, pass, options).await? {
        return Ok(Report::of(&tx.name, pass.window, Vec::new()));
    }
    if let Some(report) = rereading::if_undone(tx, pass, options).await? {
        return Ok(report);
    }
    let skipped = if is_sent { check_skipped(tx, pass, options)? } else { Vec::new() };
    let mut payloads = aliases::resolved(tx, pass)?;
    let mut absent = absent_series(tx, pass, &payloads);
    if let Origin::Kept(decision) = origin {
        payloads.retain(|payload| decision.standing.is_open(&payload.name));
        absent.retain(|payload| decision.standing.is_open(&payload.name));
    }
    let guard = match pass.cause {
        Cause::Source => options.guard,
        // It states all that is to stand, whatever the source remembers.
        _ => Guard { guard_values: Some(false), never_withdraw: Some(false), ..Guard::default() },
    };
    let mut planned = Planned {
        pass,
        guard: guard.over(tx.source.info.guard),
        plans: Vec::new(),
        sent: payloads.len(),
        skipped,
        is_whole: true,
        taken_back: undo::to_replace(tx, &options.replace).await?,
    };
    let all: Vec<_> = payloads.iter().map(Cow::as_ref).chain(&absent).collect();
    // Whether anything was written shows in the time taken and in the log's offsets. Under a tolerance
    // a near guess writes nothing, so a blind sender's guesses could close in on a value.
    let tolerance = if options.is_blind { 0.0 } else { pass.tolerance };
    planned.compare(tx, &all, tolerance).await?;

    let reread = match origin {
        Origin::Sent => rereading::detect(tx, &planned, options).await?,
        _ => Reread::No,
    };
    if let Reread::Preview(passes) | Reread::Approved(passes) = &reread {
        planned.taken_back = undo::to_replace(tx, passes).await?;
        planned.compare(tx, &all, tolerance).await?;
    }
    match origin {
        // Its inputs have passed the guards.
        Origin::Sent if pass.cause == Cause::Derived => {
            let mut report = planned.report(tx);
            apply(tx, planned, options, &mut report, Vec::new()).await.map(|()| report)
        }
        Origin::Sent => judge(tx, planned, options, &reread).await,
        Origin::Revert(to) => revert::finish(tx, planned, options, to).await,
        Origin::Kept(decision) => decisions::settle(tx, planned, options, decision).await,
    }
}

/// Applies a pass that a source has sent, or refuses it.
async fn judge(
    tx: &mut Transaction<'_>,
    planned: Planned<'_>,
    options: &SubmitOptions,
    reread: &Reread,
) -> Result<Report, Error> {
    let pass = planned.pass;
    let Objections { reasons, lacks_too_much, replaces_too_much } =
        objections::to(tx, &planned, reread).await?;
    let mut report = planned.report(tx);
    report.warnings = warnings::about(tx, &planned, &report).await?;
    let token = (!reasons.is_empty()).then(|| objections::token(tx, &planned));
    report.preview = options.may_preview().then(|| objections::token(tx, &planned));
    let approves_all = options.approve.as_deref() == Some(SubmitOptions::APPROVE_ALL);
    // A person has approved of the new options, and not of losing what the file no longer has.
    let is_reread = matches!(reread, Reread::Approved(_)) && !replaces_too_much;
    if token.is_none() || token == options.approve || approves_all || is_reread {
        if !options.dry_run {
            report.warnings.extend(refusals::cover(tx, &planned, token.as_deref()).await?);
            apply(tx, planned, options, &mut report, reasons).await?;
        }
        return Ok(if options.is_blind { blind::withheld(pass, false) } else { report });
    }

    report = Report { status: Status::Refused, reasons, approve: token, ..report };
    if !options.dry_run {
        refusals::keep(tx, &planned, options, &mut report).await?;
    }
    if options.approve.is_some() {
        report.reasons.push(decisions::OTHER_CONTENT.into());
    }
    if !options.is_blind {
        return Ok(report);
    }
    let receipt = blind::withheld(pass, lacks_too_much);
    // Its sender can see the settings, which must not give away what the receipt holds back.
    if let (Status::Accepted, Some(settings)) = (receipt.status, &pass.settings) {
        tx.set_settings(settings.clone())?;
    }
    Ok(receipt)
}

impl<'a> Planned<'a> {
    async fn compare(
        &mut self,
        tx: &Transaction<'_>,
        payloads: &[&'a Payload],
        tolerance: f64,
    ) -> Result<(), Error> {
        self.plans.clear();
        for (index, payload) in payloads.iter().enumerate() {
            let mut plan = Plan::new(payload, tolerance, self.guard.withdraws());
            compare::with_stored(tx, &mut plan, self.taken_back.of(&payload.name)).await?;
            // An absent series that loses nothing has no part in this pass.
            if index < self.sent || plan.counts.withdrawn > 0 {
                self.plans.push(plan);
            }
        }
        Ok(())
    }

    /// Its report, if no guard stops it. It tells of what the source says, beneath any correction.
    pub(super) fn report(&self, tx: &Transaction<'_>) -> Report {
        let is_replacing = !self.taken_back.passes.is_empty();
        let mut series = self.skipped.clone();
        match is_replacing {
            true => series.extend(self.taken_back.reports(&self.plans, tx.max_differences)),
            false => series.extend(self.plans.iter().map(|plan| plan.report(tx.max_differences))),
        }
        let mut report = Report::of(&tx.name, self.pass.window, series);
        if is_replacing {
            report.status = Status::Applied;
        }
        report
    }
}

/// The reports of the skipped series, if the store still has their digests.
fn check_skipped(
    tx: &Transaction<'_>,
    pass: &Pass,
    options: &SubmitOptions,
) -> Result<Vec<SeriesReport>, Error> {
    // Accepting a digest would confirm a blind sender's guess at the content. And what is stored may be
    // about to be taken back.
    let takes_digests = !options.is_blind && options.replace.is_empty();
    let mut reports = Vec::new();
    let mut stale = Vec::new();
    for skipped in &pass.skipped {
        match tx.record(&skipped.name).and_then(|record| record.digest.as_ref()) {
            Some(digest) if takes_digests && digest.text == skipped.digest => {
                let counts = Counts { unchanged: digest.readings, ..Counts::default() };
                reports.push(SeriesReport { counts, ..SeriesReport::new(&skipped.name) });
            }
            _ => stale.push(skipped.name.clone()),
        }
    }
    if stale.is_empty() { Ok(reports) } else { Err(Error::StaleDigests { series: stale }) }
}

/// An empty payload for each series that a whole-source pass lacks.
fn absent_series(tx: &Transaction<'_>, pass: &Pass, sent: &[Cow<'_, Payload>]) -> Vec<Payload> {
    let Some(window) = pass.window else { return Vec::new() };
    let skipped = pass.skipped.iter().map(|skipped| &skipped.name);
    // A kept pass may have skipped a series that has been renamed since.
    let skipped =
        skipped.map(|name| tx.record(name).and_then(|r| r.moved_to.as_ref()).unwrap_or(name));
    let named: HashSet<_> = sent.iter().map(|payload| &payload.name).chain(skipped).collect();
    let absent = tx.series_names().into_iter().filter(|name| !named.contains(name));
    absent.map(|name| Payload::within(name, window, Vec::new())).collect()
}

/// Writes a pass that is accepted, in spite of these `reasons`, and completes its report.
pub(super) async fn apply(
    tx: &mut Transaction<'_>,
    planned: Planned<'_>,
    options: &SubmitOptions,
    report: &mut Report,
    reasons: Vec<String>,
) -> Result<(), Error> {
    let Planned { pass, plans, taken_back, is_whole, .. } = planned;
    if let Some(settings) = &pass.settings {
        tx.set_settings(settings.clone())?;
    }
    let guard = &mut tx.source.info.guard;
    guard.never_withdraw = options.guard.never_withdraw.or(guard.never_withdraw);
    let takes_back = taken_back.passes.clone();
    if takes_back.is_empty() {
        for plan in &plans {
            write::plan(tx, plan).await?;
        }
    } else {
        tx.source.reread_with = Some(rereading::times_of(&pass.read_with));
        taken_back.write(tx, &plans).await?;
    }
    plans.iter().for_each(|plan| note_in_record(tx, plan, &pass.cause));
    past::note_date(tx, pass, report).await?;
    tx.relied_on.extend(pass.skipped.iter().map(|skipped| skipped.name.clone()));
    warnings::of_contests(tx, report, !takes_back.is_empty());

    if report.status == Status::Applied {
        let record = PassRecord { reasons, takes_back, ..tx.new_pass(pass, report) };
        report.pass = Some(record.pass);
        // One of which only some series were approved does not stand for its file.
        if pass.cause == Cause::Source && is_whole {
            for digest in
                pass.content_digest.iter().chain(rereading::keys_of(pass).iter().flatten())
            {
                tx.put(records::CONTENTS_TABLE, digest, &record.pass)?;
            }
        }
        tx.put_pass(record)?;
    }
    Ok(())
}

/// Keeps the digest and the unit that a series was sent with, once its readings are written.
fn note_in_record(tx: &mut Transaction<'_>, plan: &Plan<'_>, cause: &Cause) {
    let Payload { name, readings, unit, .. } = plan.payload;
    let Some(state) = tx.series.get_mut(name) else { return };
    let Some(record) = &mut state.record else { return };
    if !plan.is_clean() {
        record.digest = None;
    } else if let Some(text) = plan.payload.digest() {
        let (readings, revision) = (readings.len() as u64, state.revision);
        record.digest = Some(KeptDigest { text: text.clone(), readings, revision });
    }
    // A file that states no unit says nothing of it, and a derivation says that there is none.
    if (unit.is_some() || *cause == Cause::Derived) && *unit != record.stated_unit {
        if record.metadata.unit == record.stated_unit {
            record.metadata.unit.clone_from(unit);
        }
        record.stated_unit.clone_from(unit);
    }
}
