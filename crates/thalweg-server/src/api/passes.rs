//! Sending passes and files, and deciding on refusals.

use serde::{Deserialize, Serialize, de::IgnoredAny};
use thalweg_api::{
    Action, Code, Problem,
    body::{Approval, RefusalQuery, undecodable},
};
use thalweg_ingest::{Guard, Pass, Receipt, Report, Target, submit_blind};
use thalweg_wire::limits;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Incoming, NoQuery, Query, parse_json},
    recipe::{Origin, Recipe},
    turns::LARGE_BODY_BYTES,
};

pub(super) fn routes() -> Routes {
    let sending = Routes::new().routes(routes!(submit)).routes(routes!(upload));
    sending.routes(routes!(review)).routes(routes!(approve))
}

/// A report, or only a receipt for a caller who may neither read nor approve the source.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum PassAnswer {
    Report(Report),
    Receipt(Receipt),
}

impl PassAnswer {
    fn warnings(&mut self) -> &mut Vec<String> {
        match self {
            Self::Report(report) => &mut report.warnings,
            Self::Receipt(receipt) => &mut receipt.warnings,
        }
    }
}

/// Compare a pass with what is stored, and apply it
///
/// A pass that a guard refuses is no error: its report says so. Needs `ingest` on the source, and
/// `approve` too if it has a token or a guard looser than the default. A caller who may neither read
/// nor approve the source gets only a receipt, has no tolerance, and may not ask for a dry run.
#[utoipa::path(post, path = "/v1/passes", tag = "ingest", request_body = Pass, responses((status = OK, body = PassAnswer)))]
async fn submit(caller: Caller, _: NoQuery, body: Incoming) -> Answer {
    caller.needs_some(&[Action::Ingest])?;
    let json = body.bytes(limits::MAX_INGEST_BODY_BYTES).await?;
    let answer = caller.run_pass(json.len(), async move |caller| {
        if json.len() > LARGE_BODY_BYTES {
            count_readings(&json)?;
        }
        let pass = parse_json(&json)?;
        drop(json);
        apply(caller, pass).await
    });
    caller.json(&answer.await?)
}

/// Refuses a pass of too many readings before any is in memory. Spelt tersely, one takes three times
/// the size of its JSON.
fn count_readings(json: &[u8]) -> Result<(), Problem> {
    #[derive(Deserialize)]
    struct PassOutline {
        #[serde(
            default,
            deserialize_with = "limits::at_most::<{ limits::MAX_PASS_SERIES }, _, _>"
        )]
        series: Vec<SeriesOutline>,
    }

    #[derive(Deserialize)]
    struct SeriesOutline {
        /// Its items have no size, so it is only a count.
        readings: Vec<IgnoredAny>,
    }

    let pass: PassOutline =
        serde_json::from_slice(json).map_err(|error| undecodable(format!("the body: {error}")))?;
    let readings = pass.series.iter().map(|series| series.readings.len()).sum();
    Ok(limits::check("a pass as JSON", readings, limits::MAX_JSON_PASS_READINGS, "readings")?)
}

async fn apply(caller: &Caller, pass: Pass) -> Result<PassAnswer, Problem> {
    caller.needs(&[Action::Ingest], &pass.source)?;
    let usual = Guard::default();
    let is_looser = pass.guard.max_loss > usual.max_loss || pass.guard.min_loss > usual.min_loss;
    if pass.approve.is_some() || is_looser {
        caller.needs(&[Action::Approve], &pass.source)?;
    }
    if pass.dry_run {
        // It changes nothing, so all that it can do is to tell of what is stored.
        caller.needs_reports(&pass.source)?;
    }

    let app = &caller.app;
    if caller.sees_reports(&pass.source) {
        let report = app.target.submit(&pass).await?;
        app.metrics.pass(&report);
        return Ok(PassAnswer::Report(report));
    }
    let may_read = |series: &str| caller.may(&[Action::Read], series);
    let (report, receipt) = submit_blind(&app.target, pass, may_read).await?;
    app.metrics.pass(&report);
    Ok(PassAnswer::Receipt(receipt))
}

#[derive(Serialize, ToSchema)]
struct FileReport {
    #[serde(flatten)]
    answer: PassAnswer,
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
        ("source" = Option<String>, Query, description = "By default, the stem of the label"),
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
    let is_named_by_file = source.is_none();
    let source = source.or_else(|| label.as_deref().map(thalweg_formats::default_source));
    let source =
        source.ok_or_else(|| Problem::new(Code::Invalid, "the query: missing field `source`"))?;
    caller.needs(&[Action::Ingest], &source)?;

    let file = body.bytes(limits::MAX_INGEST_BODY_BYTES).await?;
    let report = caller.run_pass(file.len(), async move |caller| {
        let sees_readings = caller.sees_reports(&source);
        let origin = Origin { source: &source, is_named_by_file, sees_readings };
        let read = recipe.read(&caller.app, origin, &file[..]).await?;
        drop(file);
        let mut pass = read.pass;
        pass.label = label;
        pass.dry_run = dry_run;
        pass.approve = approve;
        pass.max_differences = max_differences;
        let mut answer = apply(caller, pass).await?;
        answer.warnings().splice(..0, read.warnings);
        Ok(FileReport { answer, findings: read.findings })
    });
    caller.json(&report.await?)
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
