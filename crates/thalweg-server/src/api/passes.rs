//! Sending passes and files, and deciding on refusals.

use serde::Serialize;
use thalweg_api::{
    Action, Code, Problem,
    body::{Approval, RefusalQuery},
};
use thalweg_ingest::{Guard, Pass, Report, Target};
use thalweg_wire::limits;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Incoming, NoQuery, Query, parse_json},
    recipe::Recipe,
};

pub(super) fn routes() -> Routes {
    let sending = Routes::new().routes(routes!(submit)).routes(routes!(upload));
    sending.routes(routes!(review)).routes(routes!(approve))
}

/// Compare a pass with what is stored, and apply it
///
/// A pass that a guard refuses is no error: its report says so. Needs `ingest` on the source, and
/// `approve` too if it has a token or a guard looser than the default. Stored values are reported
/// only to a caller who may read or approve the source.
#[utoipa::path(post, path = "/v1/passes", tag = "ingest", request_body = Pass, responses((status = OK, body = Report)))]
async fn submit(caller: Caller, _: NoQuery, body: Incoming) -> Answer {
    caller.needs_some(&[Action::Ingest])?;
    let (app, json) = (caller.app.clone(), body.bytes(limits::MAX_INGEST_BODY_BYTES).await?);
    let report = app.run_pass(async move |_| {
        let pass = parse_json(&json)?;
        drop(json);
        apply(&caller, &pass).await
    });
    app.json(&report.await?)
}

async fn apply(caller: &Caller, pass: &Pass) -> Result<Report, Problem> {
    caller.needs(&[Action::Ingest], &pass.source)?;
    let usual = Guard::default();
    let is_looser = pass.guard.max_loss > usual.max_loss || pass.guard.min_loss > usual.min_loss;
    if pass.approve.is_some() || is_looser {
        caller.needs(&[Action::Approve], &pass.source)?;
    }
    let mut report = caller.app.target.submit(pass).await?;
    caller.app.metrics.pass(&report);
    if !caller.reads_source(&pass.source) && !caller.may(&[Action::Approve], &pass.source) {
        if report.series.iter().any(|series| !series.differences.is_empty()) {
            report.warnings.push(
                "the differences are left out, since this token may not read the source's series"
                    .into(),
            );
        }
        for series in &mut report.series {
            (series.largest_change, series.differences) = (None, Vec::new());
        }
    }
    Ok(report)
}

#[derive(Serialize, ToSchema)]
struct FileReport {
    #[serde(flatten)]
    report: Report,
    /// What was decided about the file: each a `topic`, a `choice` and a `reason`.
    #[schema(value_type = Vec<Object>)]
    findings: Vec<thalweg_formats::Finding>,
}

/// Ingest a file
///
/// The body is the file. The query also takes every option of `thalweg ingest`, with `_` for `-`,
/// such as `zone`, `time_format` and `window`. Needs what sending a pass does.
#[utoipa::path(
    post, path = "/v1/files", tag = "ingest",
    params(
        ("source" = String, Query),
        ("label" = Option<String>, Query, description = "The file's name, for the pass's record"),
        ("dry_run" = Option<bool>, Query, description = "Only report what would happen"),
        ("approve" = Option<String>, Query, description = "The token from this very pass's refusal"),
        ("max_differences" = Option<usize>, Query, description = "How many to list for each series"),
    ),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = FileReport))
)]
async fn upload(
    caller: Caller,
    Query(query): Query<Vec<(String, String)>>,
    body: Incoming,
) -> Answer {
    caller.needs_some(&[Action::Ingest])?;
    let mut upload = Upload::default();
    for (name, text) in query {
        let invalid = |cause| Problem::new(Code::Invalid, format!("the query: {name}: {cause}"));
        upload.set(&name, text).map_err(invalid)?;
    }
    let Upload { source, label, dry_run, approve, max_differences, recipe } = upload;
    let source =
        source.ok_or_else(|| Problem::new(Code::Invalid, "the query: missing field `source`"))?;
    caller.needs(&[Action::Ingest], &source)?;

    let (app, file) = (caller.app.clone(), body.bytes(limits::MAX_INGEST_BODY_BYTES).await?);
    let report = app.run_pass(async move |app| {
        let mut read = recipe.read(&app.target, &source, &file[..]).await?;
        drop(file);
        let pass = &mut read.pass;
        (pass.label, pass.dry_run, pass.approve, pass.max_differences) =
            (label, dry_run, approve, max_differences);
        let mut report = apply(&caller, pass).await?;
        report.warnings.splice(..0, read.warnings);
        Ok(FileReport { report, findings: read.findings })
    });
    app.json(&report.await?)
}

#[derive(Default)]
struct Upload {
    source: Option<String>,
    label: Option<String>,
    dry_run: bool,
    approve: Option<String>,
    max_differences: usize,
    recipe: Recipe,
}

impl Upload {
    fn set(&mut self, name: &str, text: String) -> Result<(), Box<dyn std::error::Error>> {
        match name {
            "source" => self.source = Some(text),
            "label" => self.label = Some(text),
            "dry_run" => self.dry_run = text.parse()?,
            "approve" => self.approve = Some(text),
            "max_differences" => self.max_differences = text.parse()?,
            _ => self.recipe.set(name, &text)?,
        }
        Ok(())
    }
}

/// What a source's refused pass would do
///
/// Needs `approve` on the source, or `read` on all its series.
#[utoipa::path(get, path = "/v1/refusal", tag = "ingest", params(RefusalQuery), responses((status = OK, body = Report)))]
async fn review(
    caller: Caller,
    Query(RefusalQuery { source, max_differences }): Query<RefusalQuery>,
) -> Answer {
    if !caller.reads_source(&source) {
        caller.needs(&[Action::Approve], &source)?;
    }
    let most = max_differences.unwrap_or(100);
    let report = caller.app.run_pass(async move |app| Ok(app.target.review(&source, most).await?));
    caller.app.json(&report.await?)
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
        .app
        .run_pass(async move |app| Ok(app.target.approve(&source, &token).await?))
        .await?;
    caller.app.metrics.pass(&report);
    caller.app.json(&report)
}
