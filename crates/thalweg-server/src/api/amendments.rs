//! What people do to a source's record.

use axum::http::HeaderMap;
use thalweg_api::{
    Action, Problem,
    body::{Amend, Approval, OfSource, RefusalQuery},
};
use thalweg_ingest::{
    Amendment, Cause, CorrectionRecord, Operation, Report, SubmitOptions, Target,
};
use utoipa_axum::routes;

use super::{Routes, passes::PassAnswer, publishing::header_key};
use crate::{
    access::Caller,
    http::{Answer, Incoming, NoQuery, Query},
};

pub(super) fn routes() -> Routes {
    let refusals = Routes::new().routes(routes!(review)).routes(routes!(approve));
    refusals.routes(routes!(amend)).routes(routes!(corrections))
}

impl Caller {
    /// Checks that they may do this to a source, and returns whether they may see what it does.
    async fn admit_amendment(&self, source: &str, operation: &Operation) -> Result<bool, Problem> {
        let target = &self.app.target;
        let corrected: Vec<String> = match operation {
            Operation::Correct(all) => all.iter().map(|one| one.series.clone()).collect(),
            Operation::Describe { series, .. } => {
                // It replaces all that is known of the series, so whoever cannot read that would clear it.
                self.needs(&[Action::Read], series)?;
                vec![series.clone()]
            }
            Operation::Keep(ids) | Operation::Drop(ids) => {
                self.needs_some(&[Action::Correct])?;
                let all = target.corrections(source).await?;
                let series: std::collections::HashMap<_, _> =
                    all.iter().map(|one| (&one.id, &*one.correction.series)).collect();
                // One that is not there yet might be of any series.
                ids.iter().map(|id| series.get(id).copied().unwrap_or(source).to_owned()).collect()
            }
            Operation::Approve { token: None, .. } => {
                return self.needs_reports(source).map(|()| true);
            }
            Operation::Approve { .. }
            | Operation::Reject { .. }
            | Operation::SetGuard(_)
            | Operation::NamePass { .. } => {
                return self.needs(&[Action::Approve], source).map(|()| true);
            }
            Operation::Revert(_) => {
                self.needs(&[Action::Ingest], source)?;
                return self.needs_reports(source).map(|()| true);
            }
            Operation::Undo(pass) => {
                self.needs_reports(source)?;
                let record = target.passes(source, pass.saturating_sub(1), 1).await?.pop();
                let is_correction = record.is_some_and(|record| record.cause == Cause::Correction);
                let action = if is_correction { Action::Correct } else { Action::Approve };
                return self.needs(&[action], source).map(|()| true);
            }
            Operation::Derive(derivation) => {
                self.needs(&[Action::Admin], source)?;
                let inputs = thalweg_derive::inputs_of(derivation)?;
                inputs.iter().try_for_each(|input| self.needs_all(Action::Read, input))?;
                return Ok(true);
            }
            Operation::RenameSource(to) => {
                self.needs(&[Action::Admin], to)?;
                return self.needs(&[Action::Admin], source).map(|()| true);
            }
            _ => return self.needs(&[Action::Admin], source).map(|()| true),
        };
        if corrected.is_empty() {
            self.needs(&[Action::Correct], source)?;
        }
        if let Some(series) = corrected.iter().find(|series| !self.may_correct(series)) {
            self.needs(&[Action::Correct], series)?;
        }
        let reads_each = corrected.iter().all(|series| self.may(&[Action::Read], series));
        Ok(self.sees_reports(source) || reads_each && !corrected.is_empty())
    }
}

/// Correct, undo, approve, describe, rename, prune, derive or delete
///
/// Correcting needs `correct` on the series or their source, and a caller who may not read them gets only a
/// receipt. Describing needs `read` too. Approving, rejecting, undoing, naming and setting guards need `approve` on the source,
/// and the rest need `admin`, with `read` on a derivation's inputs. A revert needs `ingest`, and `approve` to pass the guards.
#[utoipa::path(
    post, path = "/v1/amendments", tag = "ingest", params(("Idempotency-Key" = Option<String>, Header)),
    request_body = Amend, responses((status = OK, body = PassAnswer))
)]
async fn amend(caller: Caller, _: NoQuery, headers: HeaderMap, body: Incoming) -> Answer {
    caller.needs_some(&[Action::Correct, Action::Approve, Action::Ingest, Action::Read])?;
    let Amend { source, operation, author, dry_run, previewed, max_differences } =
        body.json().await?;
    let mut options = SubmitOptions::default();
    options.is_blind = !caller.admit_amendment(&source, &operation).await?;
    (options.dry_run, options.previewed) = (dry_run, previewed);
    if options.may_preview() && options.is_blind {
        caller.needs_reports(&source)?;
    }
    options.max_differences = max_differences;
    options.guards_revert = !caller.may(&[Action::Approve], &source);
    options.idempotency_key = header_key(&headers).map(|key| caller.own_key(key)).transpose()?;
    // It may hold the whole source, however small its request is.
    let size = if matches!(operation, Operation::Approve { .. }) { 0 } else { usize::MAX };
    let mut amendment = Amendment::new(source, operation);
    amendment.author = caller.station.clone().or(author);
    let answer = caller.run_pass(size, async move |caller| {
        Ok(caller.answer_with(caller.app.target.amend(&amendment, &options).await?))
    });
    caller.json(&answer.await?)
}

/// List a source's corrections, the dropped ones too
///
/// Shows those of the series that the caller may `read`.
#[utoipa::path(get, path = "/v1/corrections", tag = "ingest", params(OfSource), responses((status = OK, body = Vec<CorrectionRecord>)))]
async fn corrections(caller: Caller, Query(OfSource { source }): Query<OfSource>) -> Answer {
    caller.needs_some(&[Action::Read])?;
    let mut all = caller.app.target.corrections(&source).await?;
    // Whether one is contested would confirm a guess at what the source says.
    all.retain(|record| caller.may(&[Action::Read], &record.correction.series));
    caller.json(&all)
}

/// What a source's newest refused pass would do
///
/// Needs `approve` on the source, or `read` on all its series.
#[utoipa::path(get, path = "/v1/refusal", tag = "ingest", params(RefusalQuery), responses((status = OK, body = Report)))]
async fn review(
    caller: Caller,
    Query(RefusalQuery { source, max_differences }): Query<RefusalQuery>,
) -> Answer {
    caller.needs_reports(&source)?;
    let most = max_differences.unwrap_or(100);
    let report =
        caller.run_pass(0, async move |caller| Ok(caller.app.target.review(&source, most).await?));
    caller.json(&report.await?)
}

/// Let a source's refused pass through
///
/// With a token that no longer fits, it is refused again. Needs `approve` on the source.
#[utoipa::path(post, path = "/v1/approve", tag = "ingest", request_body = Approval, responses((status = OK, body = Report)))]
async fn approve(caller: Caller, _: NoQuery, body: Incoming) -> Answer {
    caller.needs_some(&[Action::Approve])?;
    let Approval { source, approve: token } = body.json().await?;
    caller.needs(&[Action::Approve], &source)?;
    let report = caller
        .run_pass(0, async move |caller| Ok(caller.app.target.approve(&source, &token).await?))
        .await?;
    caller.app.metrics.pass(&report);
    caller.json(&report)
}
