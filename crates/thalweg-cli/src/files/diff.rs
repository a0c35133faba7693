use std::path::PathBuf;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::Args;
use serde::Serialize;
use thalweg::{
    export::AsOf,
    formats::Zone,
    ingest::{Difference, Report, compare},
    sources::ingest_file,
};

use super::{input, options::FileArgs};
use crate::{
    Global,
    output::{self, Field, Format, FormatArgs, counted, report, say},
};

#[derive(Args)]
pub(crate) struct Diff {
    /// The file; - is standard input. With --between, the source
    #[arg(value_name = "FILE|SOURCE")]
    file: PathBuf,

    /// Compare two states of the source, each a pass's number or name, or a date
    #[arg(long, num_args = 2, value_names = ["A", "B"], conflicts_with = "source")]
    between: Vec<AsOf>,

    /// The source to compare with [default: the file's stem]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,

    #[command(flatten)]
    format: FormatArgs,

    /// The most differences to list [default: 100 in a table, otherwise all]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,

    #[command(flatten)]
    options: FileArgs<true>,
}

/// A dry run's report, with what stands out across its series.
#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    report: &'a Report,
    largest_change: Option<Change<'a>>,
    oldest_touched: Option<DateTime<Utc>>,
}

#[derive(Serialize)]
struct Change<'a> {
    series: &'a str,
    time: DateTime<Utc>,
    old: f64,
    new: f64,
}

impl Diff {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        input::require_source(&self.file, self.source.as_deref());
        let format = self.format.get();
        let limit = self.limit.unwrap_or(if format == Format::Table { 100 } else { usize::MAX });
        let mut report = match &self.between[..] {
            [from, to] => self.of_states(global, [from, to], limit).await?,
            _ => self.of_file(global, limit).await?,
        };
        report.list_at_most(limit);

        if format == Format::Json {
            return output::say_json(&Summary::of(&report));
        }
        report.warnings.iter().for_each(output::warn);
        report
            .reasons
            .iter()
            .for_each(|reason| output::warn(format_args!("it would be refused: {reason}")));
        match format {
            Format::Table => Summary::of(&report).print(limit),
            _ => Ok(report::print_differences(&report, format, limit)?),
        }
    }

    async fn of_file(self, global: &Global, limit: usize) -> Result<Report> {
        let target = global.open_or_imagine().await?.target();
        input::warn_if_unknown(&*target, self.source.as_deref()).await?;
        let mut options = input::complete(self.options.0, self.source)?;
        options.submit.dry_run = true;
        options.submit.max_differences = limit;
        let compare = async {
            let file = input::find(&self.file, &options)?;
            let compared = input::with_progress(file, async |file| {
                ingest_file(&*target, file, &options).await
            });
            anyhow::Ok(compared.await?.report)
        };
        compare.await.with_context(|| input::shown(&self.file))
    }

    async fn of_states(&self, global: &Global, states: [&AsOf; 2], limit: usize) -> Result<Report> {
        let target = global.open().await?.target();
        let source = self.file.to_string_lossy();
        let zone = self.options.0.read.zone.unwrap_or(Zone::UTC);
        let _progress = output::Progress::start("comparing".into());
        let [from, to] = states.map(|state| state.view(Some(&*target), &source, zone));
        Ok(compare(&*target, &source, [from.await?, to.await?], limit).await?)
    }
}

impl<'a> Summary<'a> {
    fn of(report: &'a Report) -> Self {
        let changes = report.series.iter().filter_map(|series| match &series.largest_change {
            Some(Difference::Changed { old, new }) => Some(Change {
                series: &series.name,
                time: new.time,
                old: old.value,
                new: new.value,
            }),
            _ => None,
        });
        let size = |change: &Change<'_>| (change.new - change.old).abs();
        let largest_change = changes.max_by(|a, b| size(a).total_cmp(&size(b)));
        let oldest_touched =
            report.series.iter().filter_map(|series| Some(series.touched?.from)).min();
        Self { report, largest_change, oldest_touched }
    }

    fn print(&self, limit: usize) -> Result<()> {
        let Some(oldest) = self.oldest_touched else {
            return Ok(say!("{}: no differences", self.report.source)?);
        };
        report::print_differences(self.report, Format::Table, limit)?;
        match self.report.counts.touched().saturating_sub(limit as u64) {
            0 => say!(""),
            more => say!(
                "and {}; --limit or --format csv shows all\n",
                counted(more, "more difference")
            ),
        }?;
        report::print_series(self.report)?;
        say!("")?;
        if let Some(Change { series, time, old, new }) = self.largest_change {
            let [time, old, new] = [Field::Time(time), old.into(), new.into()];
            say!("largest change: {series} at {time}, from {old} to {new}")?;
        }
        Ok(say!("oldest instant touched: {}", Field::Time(oldest))?)
    }
}
