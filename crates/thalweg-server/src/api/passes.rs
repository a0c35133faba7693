//! Sending passes and files.

use axum::http::HeaderMap;
use bytes::Buf;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use thalweg_api::{Action, Code, Problem, body::undecodable};
use thalweg_ingest::{
    Cause, Guard, Pass, Pattern, Receipt, Report, Submission, SubmitOptions, Target,
};
use thalweg_sources::{File, FileOptions, Ingested, ingest_file};
use thalweg_wire::limits;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Routes, publishing::header_key};
use crate::{
    access::Caller,
    http::{Answer, Incoming, NoQuery, Query, parse_part},
    turns::LARGE_BODY_BYTES,
};

/// The keys of a [`Submission`] that are not the pass's own.
const OPTION_KEYS: [&str; 6] =
    ["guard", "approve", "replace", "dry_run", "previewed", "max_differences"];

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(submit)).routes(routes!(upload))
}

/// A report, or only a receipt for a caller who may neither read nor approve the source.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub(super) enum PassAnswer {
    Report(Report),
    Receipt(Receipt),
}

impl Caller {
    /// Checks that they may submit a pass with these options, and adds what follows from who they are.
    async fn admit(
        &self,
        source: &str,
        options: &mut SubmitOptions,
        headers: &HeaderMap,
    ) -> Result<(), Problem> {
        self.needs(&[Action::Ingest], source)?;
        let is_looser = options.guard != Guard::default() && {
            let stored = self.app.target.sources(&Pattern::exact(source)?).await?.pop();
            options.guard.loosens(stored.map(|stored| stored.guard).unwrap_or_default())
        };
        if options.approve.is_some() || !options.replace.is_empty() || is_looser {
            self.needs(&[Action::Approve], source)?;
        }
        if options.may_preview() {
            // A dry run changes nothing, so all that it can do is to tell of what is stored.
            self.needs_reports(source)?;
        }
        options.is_blind = !self.sees_reports(source);
        options.idempotency_key = header_key(headers).map(|key| self.own_key(key)).transpose()?;
        Ok(())
    }

    pub(super) fn answer_with(&self, report: Report) -> PassAnswer {
        self.app.metrics.pass(&report);
        report.as_receipt().map_or(PassAnswer::Report(report), PassAnswer::Receipt)
    }
}

/// Compare a pass with what is stored, and apply it
///
/// A pass that a guard refuses is no error: its report says so. Needs `ingest` on the source, and
/// `approve` too if it has a token, passes to replace or a guard looser than the source's. A caller who may neither read
/// nor approve the source gets only a receipt, has no tolerance, and may not ask for a dry run.
#[utoipa::path(
    post, path = "/v1/passes", tag = "ingest", params(("Idempotency-Key" = Option<String>, Header)),
    request_body = Submission, responses((status = OK, body = PassAnswer))
)]
async fn submit(caller: Caller, _: NoQuery, headers: HeaderMap, body: Incoming) -> Answer {
    caller.needs_some(&[Action::Ingest])?;
    let json = body.bytes(limits::MAX_INGEST_BODY_BYTES).await?;
    let answer = caller.run_pass(json.len(), async move |caller| {
        if json.len() > LARGE_BODY_BYTES {
            count_readings(&json)?;
        }
        let mut pass: Pass = parse_part(&json, |key| OPTION_KEYS.contains(&key))?;
        let mut options = parse_part(&json, |_| true)?;
        drop(json);
        caller.admit(&pass.source, &mut options, &headers).await?;
        pass.author = caller.station.clone().or(pass.author);
        pass.cause = Cause::Source;
        Ok(caller.answer_with(caller.app.target.submit_with(&pass, &options).await?))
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
/// The body is the file. Needs what sending a pass does.
#[utoipa::path(
    post, path = "/v1/files", tag = "ingest",
    params(
        ("source" = Option<String>, Query, description = "By default, the stem of the label"),
        ("label" = Option<String>, Query, description = "The file's name, for the pass's record"),
        ("dry_run" = Option<bool>, Query, description = "Only report what would happen"),
        ("previewed" = Option<String>, Query, description = "The `preview` of a dry run. If the file would now do anything else, the answer is a new dry run"),
        ("approve" = Option<String>, Query, description = "The token from this very pass's refusal"),
        ("replace" = Option<u64>, Query, description = "A pass to take back in the same step; may be repeated"),
        ("max_differences" = Option<usize>, Query, description = "How many to list for each series"),
        ("Idempotency-Key" = Option<String>, Header),
    ),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = FileReport))
)]
async fn upload(
    caller: Caller,
    Query(query): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    body: Incoming,
) -> Answer {
    caller.needs_some(&[Action::Ingest])?;
    let mut label = None;
    let mut options = FileOptions::default();
    for (name, text) in query {
        let set = || -> Result<(), Box<dyn std::error::Error>> {
            match &*name {
                "source" => options.source = Some(text),
                "label" => label = Some(text),
                "dry_run" => options.submit.dry_run = text.parse()?,
                "previewed" => options.submit.previewed = Some(text),
                "approve" => options.submit.approve = Some(text),
                "replace" => options.submit.replace.push(text.parse()?),
                "max_differences" => options.submit.max_differences = text.parse()?,
                // Errors name an option as its flag is spelt.
                _ => options.set(&name.replace('-', "_"), &text)?,
            }
            Ok(())
        };
        set()
            .map_err(|cause| Problem::new(Code::Invalid, format!("the query: {name}: {cause}")))?;
    }
    options.default_zone = caller.app.config().zone;
    options.author = caller.station.clone();
    let source = options.source_for(label.as_deref());
    let source =
        source.map_err(|cause| Problem::new(Code::Invalid, format!("the query: {cause}")))?;
    caller.admit(&source, &mut options.submit, &headers).await?;

    let bytes = body.bytes(limits::MAX_INGEST_BODY_BYTES).await?;
    let report = caller.run_pass(bytes.len(), async move |caller| {
        let file = match label {
            Some(label) => File::new(label, bytes.reader()),
            None => File::unnamed(bytes.reader()),
        };
        let Ingested { report, findings, .. } =
            ingest_file(&caller.app.target, file, &options).await.map_err(file_problem)?;
        Ok(FileReport { answer: caller.answer_with(report), findings })
    });
    caller.json(&report.await?)
}

fn file_problem(error: thalweg_sources::Error) -> Problem {
    use thalweg_sources::Error;
    match error {
        Error::Ingest(error) => error.into(),
        Error::Read(thalweg_formats::Error::Limit(error)) => error.into(),
        _ if error.is_transient() => {
            Problem::new(Code::Unavailable, format!("cannot read the file: {error}"))
        }
        _ => Problem::new(Code::UnreadableFile, error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_of_options_are_those_that_the_document_gives() {
        let schema =
            serde_json::to_value(<SubmitOptions as utoipa::PartialSchema>::schema()).unwrap();
        let mut documented: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
        let mut keys = OPTION_KEYS;
        documented.sort_unstable();
        keys.sort_unstable();
        assert_eq!(documented, keys);
    }
}
