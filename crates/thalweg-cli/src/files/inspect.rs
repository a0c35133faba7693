use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use thalweg::{
    formats::{Parsed, Series},
    sources::read_file,
};

use super::{input, options::FileArgs};
use crate::{
    Global,
    output::{self, Field, Format, Listing, counted, report, say},
};

#[derive(Args)]
pub(crate) struct Inspect {
    /// The file; - is standard input
    file: PathBuf,

    /// The source whose remembered options apply [default: the file's stem]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: FileArgs<false>,
}

impl Inspect {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let target = global.open_or_imagine().await?.target();
        input::warn_if_unknown(&*target, self.source.as_deref()).await?;
        let options = input::complete(self.options.0, self.source)?;
        let read = async {
            let file = input::find(&self.file, &options)?;
            anyhow::Ok(
                input::with_progress(file, async |file| read_file(&*target, file, &options).await)
                    .await?,
            )
        };
        let parsed = read.await.with_context(|| input::shown(&self.file))?;
        if self.json { print_json(&parsed) } else { print_text(&parsed) }
    }
}

const SERIES_COLUMNS: [&str; 7] =
    ["series", "readings", "dropped", "first", "last", "least", "greatest"];

fn summary(series: &Series) -> [Field<'_>; 7] {
    let values = || series.readings.iter().map(|reading| reading.value);
    [
        (&series.name).into(),
        (series.readings.len() as u64).into(),
        (series.dropped_times.len() as u64).into(),
        series.readings.first().map(|reading| reading.time).into(),
        series.readings.last().map(|reading| reading.time).into(),
        values().reduce(f64::min).into(),
        values().reduce(f64::max).into(),
    ]
}

fn print_json(parsed: &Parsed) -> Result<()> {
    let object = |series| {
        let fields = SERIES_COLUMNS.iter().zip(summary(series)).filter_map(|(name, field)| {
            let value = match field {
                Field::Absent => return None,
                Field::Whole(number) => json!(number),
                Field::Value(number) => json!(number),
                text => json!(text.to_string()),
            };
            Some((name.to_string(), value))
        });
        fields.collect::<serde_json::Map<_, _>>()
    };
    output::say_json(&json!({
        "findings": parsed.findings,
        "rows": parsed.rows,
        "window": parsed.span(),
        "series": parsed.series.iter().map(object).collect::<Vec<_>>(),
        "columns": parsed.columns,
        "preview": parsed.preview,
        "warnings": parsed.warnings,
    }))
}

fn print_text(parsed: &Parsed) -> Result<()> {
    parsed.warnings.iter().for_each(output::warn);
    let mut findings = Listing::new(Format::Table, &["what", "found", "why"])?;
    for finding in &parsed.findings {
        findings.row(&[
            finding.topic.into(),
            (&finding.choice).into(),
            (&finding.reason).into(),
        ])?;
    }
    findings.finish()?;
    if parsed.rows == 0 {
        return Ok(());
    }

    say!("\n{}, from {}\n", counted(parsed.rows, "row"), report::window(parsed.span()))?;
    let mut series = Listing::new(Format::Table, &SERIES_COLUMNS)?;
    parsed.series.iter().try_for_each(|one| series.row(&summary(one)))?;
    series.finish()?;

    say!("")?;
    let columns: Vec<_> =
        ["line", "time", "site"].into_iter().chain(parsed.columns.iter().map(|c| &**c)).collect();
    let mut rows = Listing::new(Format::Table, &columns)?;
    for row in &parsed.preview {
        let mut fields = vec![row.line.into(), row.time.into(), row.site.as_ref().into()];
        fields.extend(row.values.iter().map(|&value| Field::from(value)));
        rows.row(&fields)?;
    }
    Ok(rows.finish()?)
}
