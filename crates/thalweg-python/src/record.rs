//! The calls that change or show a source's record.

use anyhow::{Context, Result};
use futures::TryStreamExt;
use pyo3::PyResult;
use serde::Deserialize;
use thalweg::{
    export::AsOf,
    formats::{Zone, parse_span},
    ingest::{self, Amendment, PassId, Report, Span, Step, SubmitOptions, Target},
    sources::{CorrectionTimes, File, FileOptions, ingest_file},
};
use tokio_util::sync::CancellationToken;

use crate::{database::Options, error::raise};

/// What is said of an ingestion besides the options that have flags in common.
#[derive(Deserialize)]
pub(crate) struct Ingestion {
    source: Option<String>,
    author: Option<String>,
    #[serde(skip)]
    default_zone: Option<Zone>,
    approve: Option<String>,
    replace: Vec<String>,
    dry_run: bool,
    limit: usize,
}

impl Ingestion {
    pub(crate) fn parse(json: &str) -> PyResult<Self> {
        let given = serde_json::from_str(json).map_err(|error| raise(error.into()))?;
        Ok(Self { default_zone: thalweg_cli::default_zone().map_err(raise)?, ..given })
    }

    pub(crate) async fn run(
        self,
        target: &dyn Target,
        file: File<'static>,
        given: Options,
        interrupted: CancellationToken,
    ) -> Result<Report> {
        let mut options = FileOptions::default();
        for (name, text) in given {
            options.set(&name, &text).context(name)?;
        }
        (options.source, options.author) = (self.source, self.author);
        options.default_zone = self.default_zone;
        let source = options.source_for(file.label())?;
        for pass in self.replace {
            options.submit.replace.push(pass.parse::<PassId>()?.number(target, &source).await?);
        }
        let submit = &mut options.submit;
        (submit.approve, submit.dry_run, submit.max_differences) =
            (self.approve, self.dry_run, self.limit);
        // Reading never awaits, so it is left by unwinding. Nothing has been written by then.
        let stop_if_interrupted = move |_| {
            if interrupted.is_cancelled() {
                std::panic::resume_unwind(Box::new(()));
            }
        };
        Ok(ingest_file(target, file.on_progress(stop_if_interrupted), &options).await?.report)
    }
}

pub(crate) async fn amend(
    target: &dyn Target,
    json: &str,
    dry_run: bool,
    limit: usize,
) -> Result<Report> {
    let mut options = SubmitOptions::default();
    (options.dry_run, options.max_differences) = (dry_run, limit);
    Ok(target.amend(&serde_json::from_str::<Amendment>(json)?, &options).await?)
}

pub(crate) async fn compare(
    target: &dyn Target,
    source: &str,
    states: [String; 2],
    zone: Zone,
    limit: usize,
) -> Result<Report> {
    let view = async |state: &str| {
        anyhow::Ok(state.parse::<AsOf>()?.view(Some(target), source, zone).await?)
    };
    Ok(ingest::compare(target, source, [view(&states[0]).await?, view(&states[1]).await?], limit)
        .await?)
}

/// The steps, and any warning.
pub(crate) async fn history(
    target: &dyn Target,
    series: &str,
    period: &str,
    zone: Zone,
) -> Result<(Vec<Step>, Option<String>)> {
    let (steps, warning) = ingest::timeline(target, series, parse_span(period, zone)?).await?;
    Ok((steps.try_collect().await?, warning))
}

pub(crate) async fn span(
    target: &dyn Target,
    series: &str,
    period: &str,
    zone: Option<String>,
) -> Result<Span> {
    let zone = zone.map(|zone| zone.parse()).transpose()?;
    Ok(CorrectionTimes::new(Some(target), zone).span(series, period).await?)
}
