//! Reviewing, approving and rejecting a standing refusal, whole or series by series.

use thalweg_store::parts;
use thalweg_wire::limits;

use super::{
    damaged, objections,
    records::{self, REFUSED_TABLE, pass_key},
    refusals::{Standing, cover, end, matches},
    rereading::Reread,
    submit::{self, Origin, Planned},
    transaction::Transaction,
    warnings,
};
use crate::{
    Error, Pass, PassRecord, Pattern, Report, Status, SubmitOptions, error::rejected,
    report::listed,
};

pub(super) const OTHER_CONTENT: &str =
    "the approval is mistyped or for other content, or the store has changed";

/// What a person has said of a standing refusal.
pub(super) struct Decision<'a> {
    pub(super) standing: Standing,
    /// The series that it is for. With none, it is for all.
    series: &'a [Pattern],
    verdict: Verdict<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict<'a> {
    Review,
    Approve(&'a str),
    Reject,
}

fn find(tx: &Transaction<'_>, pass: Option<u64>) -> Result<Standing, Error> {
    let all = &tx.source.standing;
    match all.iter().rfind(|standing| pass.is_none_or(|pass| pass == standing.pass)) {
        Some(standing) => Ok(standing.clone()),
        None if tx.is_new() => Err(Error::UnknownSource { of: tx.name.clone() }),
        None if all.is_empty() => Err(Error::NoRefusal { of: tx.name.clone() }),
        None => Err(rejected(format!(
            "pass {} is not a refusal that stands; these are: {}",
            pass.unwrap_or_default(),
            listed(all.iter().map(|standing| standing.pass)),
        ))),
    }
}

pub(super) async fn approve(
    tx: &mut Transaction<'_>,
    pass: Option<u64>,
    token: Option<&str>,
    series: &[Pattern],
    options: &SubmitOptions,
) -> Result<Report, Error> {
    let has_token = |standing: &&Standing| Some(&*standing.token) == token;
    let mut pass = pass.or(tx.source.standing.iter().find(has_token).map(|standing| standing.pass));
    // A review gives a token that no record has, if the store has changed since the refusal.
    for standing in tx.source.standing.clone() {
        if pass.is_none() && token.is_some() && standing.bytes > 0 && tx.source.standing.len() > 1 {
            let number = standing.pass;
            let review = Decision { standing, series: &[], verdict: Verdict::Review };
            let report = decide(tx, &review, options).await?;
            pass = (report.approve.as_deref() == token).then_some(number);
        }
    }
    let verdict = token.map_or(Verdict::Review, Verdict::Approve);
    decide(tx, &Decision { standing: find(tx, pass)?, series, verdict }, options).await
}

pub(super) async fn reject(
    tx: &mut Transaction<'_>,
    pass: Option<u64>,
    series: &[Pattern],
    options: &SubmitOptions,
) -> Result<Report, Error> {
    if pass.is_none() && tx.source.standing.len() > 1 {
        let all = listed(tx.source.info.refusals.iter().copied());
        return Err(rejected(format!("several refusals stand, so say which: pass {all}")));
    }
    let standing = find(tx, pass)?;
    if !series.is_empty() {
        return decide(tx, &Decision { standing, series, verdict: Verdict::Reject }, options).await;
    }
    let record = mark_rejected(tx, standing.pass).await?;
    let report = Report::new(Status::Rejected, &tx.name, record.window, record.counts);
    Ok(Report { pass: Some(record.pass), ..report })
}

async fn record_of(tx: &Transaction<'_>, pass: u64) -> Result<PassRecord, Error> {
    let found = records::pass(tx.store, &tx.name, pass).await?;
    found.ok_or_else(|| damaged(records::PASSES_TABLE, &tx.name, &pass_key(pass)))
}

async fn mark_rejected(tx: &mut Transaction<'_>, pass: u64) -> Result<PassRecord, Error> {
    let mut record =
        PassRecord { status: Status::Rejected, approve: None, ..record_of(tx, pass).await? };
    record.reasons.extend(tx.author.iter().map(|author| format!("rejected by {author}")));
    tx.put_pass(record.clone())?;
    end(tx, |standing| standing.pass == pass).await?;
    Ok(record)
}

/// Compares a kept pass with the store as it is now, and goes on to [`settle`].
async fn decide(
    tx: &mut Transaction<'_>,
    decision: &Decision<'_>,
    options: &SubmitOptions,
) -> Result<Report, Error> {
    let Standing { key, bytes, token, .. } = &decision.standing;
    if *bytes == 0 {
        return Err(Error::RefusalNotKept { of: tx.name.clone(), token: token.clone() });
    }
    let json = parts::get(tx.store, REFUSED_TABLE, &tx.name, key).await?;
    let unreadable = |_| damaged(REFUSED_TABLE, &tx.name, key);
    let pass: Pass = serde_json::from_str(&json).map_err(unreadable)?;
    let SubmitOptions { guard, replace, .. } = serde_json::from_str(&json).map_err(unreadable)?;
    drop(json);
    if !replace.is_empty() && !decision.series.is_empty() {
        return Err(rejected("a pass that replaces others is approved or rejected whole"));
    }
    let options =
        SubmitOptions { guard, replace, dry_run: options.dry_run, ..SubmitOptions::default() };
    submit::submit(tx, &pass, &options, Origin::Kept(decision)).await
}

/// Carries out a decision, given what the undecided series of its pass would do.
pub(super) async fn settle(
    tx: &mut Transaction<'_>,
    mut planned: Planned<'_>,
    options: &SubmitOptions,
    Decision { standing, series, verdict }: &Decision<'_>,
) -> Result<Report, Error> {
    let record = record_of(tx, standing.pass).await?;
    let is_unmoved = tx.source.last_applied() <= standing.checked_after;
    let fresh = objections::token(tx, &planned);
    let token = if is_unmoved { standing.token.clone() } else { fresh.clone() };
    let mut reasons = objections::to(tx, &planned, &Reread::No).await?.reasons;
    if reasons.is_empty() || standing.rereads_with.is_some() {
        reasons = record.reasons.clone();
    }

    let is_chosen = |name: &str| series.is_empty() || matches(series, name);
    let left: Vec<_> =
        planned.plans.extract_if(.., |plan| !is_chosen(&plan.payload.name)).collect();
    let is_all = left.iter().all(|plan| plan.counts.touched() == 0);
    planned.sent = planned.plans.len();
    planned.is_whole = series.is_empty() && standing.decided.is_empty();
    if planned.plans.is_empty() && !series.is_empty() {
        let example = left.first().map(|plan| format!("; it has {:?}, for one", plan.payload.name));
        return Err(rejected(format!(
            "no series of the refused pass matches{}",
            example.unwrap_or_default()
        )));
    }
    let mut report = planned.report(tx);
    match *verdict {
        Verdict::Approve(given) if given == token || given == fresh => {
            report.warnings = warnings::about(tx, &planned, &report).await?;
            if planned.is_whole {
                report.warnings.extend(cover(tx, &planned, Some(&standing.token)).await?);
            }
            submit::apply(tx, planned, options, &mut report, reasons).await?;
        }
        Verdict::Reject => {
            (report.status, report.pass) = (Status::Rejected, Some(standing.pass));
            if is_all {
                mark_rejected(tx, standing.pass).await?;
            }
        }
        _ => {
            reasons.extend((*verdict != Verdict::Review).then(|| OTHER_CONTENT.to_owned()));
            return Ok(Report {
                status: Status::Refused,
                pass: Some(standing.pass),
                reasons,
                approve: Some(token),
                dry_run: *verdict == Verdict::Review,
                ..report
            });
        }
    }
    if is_all {
        return end(tx, |other| other.pass == standing.pass).await.map(|()| report);
    }

    // The token has been seen to fit, and what is left is a part of what it was for.
    let checked_after = tx.source.last_applied();
    if let Some(own) = tx.source.standing.iter_mut().find(|other| other.pass == standing.pass) {
        own.decided.extend_from_slice(series);
        limits::check(
            "the list of decided series",
            own.decided.len(),
            limits::MAX_LISTED,
            "patterns",
        )?;
        (own.token, own.checked_after) = (token.clone(), checked_after);
    }
    let counts = left.iter().map(|plan| plan.counts).sum();
    let record = PassRecord { counts, approve: Some(token.clone()), ..record };
    tx.source
        .info
        .refused
        .iter_mut()
        .filter(|newest| newest.pass == record.pass)
        .for_each(|newest| *newest = record.clone());
    tx.put_pass(record)?;
    report.warnings.push(format!(
        "the other series of pass {} stay refused; their token is {token}",
        standing.pass
    ));
    Ok(report)
}
