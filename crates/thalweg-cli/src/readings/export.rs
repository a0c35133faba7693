use std::sync::Arc;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use futures::TryStreamExt;
use thalweg::{
    OpenError, formats,
    ingest::{self, Pattern, Query, Readings, Span, Version, View},
};

use super::period;
use crate::{
    Global,
    output::{Field, Format, Listing, metadata, report},
};

#[derive(Args)]
pub(crate) struct Export {
    /// Only this source's series
    #[arg(long, value_name = "NAME")]
    source: Option<String>,

    /// Only these series: a name, in which * matches any text. With --source, the source may be left off
    #[arg(long, value_name = "PATTERN")]
    series: Option<Pattern>,

    /// How to write them. JSON is one object a line
    #[arg(long, value_enum, default_value = "csv")]
    format: ExportFormat,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// As they stood just after this pass, or at this time. A date alone takes in that whole day
    #[arg(long, value_name = "PASS|DATE", value_parser = as_of)]
    as_of: Option<View>,

    /// Only readings from this time on
    #[arg(long, value_name = "TIME", value_parser = period)]
    from: Option<Span>,

    /// Only readings before this time
    #[arg(long, value_name = "TIME", value_parser = period)]
    to: Option<Span>,

    /// One row for each instant and one column for each series, without qualifiers
    #[arg(long)]
    wide: bool,

    /// As the source sent them, without corrections and valid ranges
    #[arg(long)]
    raw: bool,

    /// With each series' unit, description, coordinates and tags in every row
    #[arg(long, conflicts_with = "wide")]
    metadata: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum ExportFormat {
    Csv,
    #[value(alias = "jsonl")]
    Json,
}

fn as_of(text: &str) -> Result<View, formats::Error> {
    text.parse().map(View::AsOf).or_else(|_| period(text).map(|span| View::StoredBefore(span.to)))
}

impl Export {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let span = Span::new(
            self.from.unwrap_or(Span::ALL).from,
            self.to.map_or(Span::ALL.to, |to| to.from),
        );
        if span.from >= span.to {
            crate::usage_error("--from must come before --to, which is the first time left out");
        }
        let target: Arc<dyn Readings> = match global.open().await {
            Ok(database) => database.target(),
            Err(error) => match error.downcast::<OpenError>()? {
                OpenError::Replica { path, .. } => {
                    thalweg::replica_readings(thalweg::open_existing_replica(path)?.snapshot()?)?
                }
                error => return Err(error.into()),
            },
        };
        let mut queries = self.select(&*target).await?;
        queries.iter_mut().for_each(|query| (query.span, query.raw) = (span, self.raw));
        let format = match self.format {
            ExportFormat::Csv if !self.json => Format::Csv,
            _ => Format::Json,
        };
        match self.wide {
            true => write_wide(&*target, queries, format).await,
            false => write_long(&*target, queries, format, self.metadata).await,
        }
    }

    /// A query for each series that is wanted, of one state of its source.
    async fn select(&self, target: &dyn Readings) -> Result<Vec<Query>> {
        let pattern = self.series.clone().unwrap_or_else(Pattern::all);
        let view = self.as_of.unwrap_or_default();
        let Some(source) = &self.source else {
            let queries = ingest::snapshot(target, &pattern, view).await?;
            if queries.is_empty() && !pattern.is_all() {
                bail!("no series matches {pattern}; names begin with the source, as in weir/stage");
            }
            return Ok(queries);
        };

        let mut queries = ingest::snapshot(target, &ingest::source_pattern(source)?, view).await?;
        let Some(first) = queries.first().map(|query| query.series.clone()) else {
            bail!("there is no series of a source named {source:?}; `thalweg status` lists them");
        };
        // With a source, the pattern need not repeat it.
        let may_name_it = pattern.as_str().contains('/');
        queries.retain(|Query { series, .. }| {
            pattern.matches(&series[source.len() + 1..]) || may_name_it && pattern.matches(series)
        });
        if queries.is_empty() {
            bail!("no series of source {source:?} matches {pattern}; it has {first:?}, for one");
        }
        Ok(queries)
    }
}

async fn write_long(
    target: &dyn Readings,
    queries: Vec<Query>,
    format: Format,
    with_metadata: bool,
) -> Result<()> {
    let columns = ["series", "time", "value", "replicate", "qualifier"];
    let more = if with_metadata { &metadata::COLUMNS[..] } else { &[] };
    let mut listing = Listing::new(format, &[&columns, more].concat())?;
    for query in queries {
        let described = match with_metadata {
            true => target.series(&Pattern::exact(&query.series)?).await?.pop(),
            false => None,
        };
        let described = described.map(|series| metadata::Described::new(series.metadata));
        let [unit, description, latitude, longitude, tags] =
            described.as_ref().map_or([Field::Absent; 5], metadata::Described::fields);
        let mut versions = query.clone().stream(target);
        while let Some(Version { reading, .. }) = versions.try_next().await? {
            let row = [
                (&query.series).into(),
                reading.time.into(),
                reading.value.into(),
                report::replicate(reading.replicate),
                reading.qualifier.as_deref().into(),
                unit,
                description,
                latitude,
                longitude,
                tags,
            ];
            listing.row(&row[..columns.len() + more.len()])?;
        }
    }
    Ok(listing.finish()?)
}

async fn write_wide(target: &dyn Readings, queries: Vec<Query>, format: Format) -> Result<()> {
    let columns: Vec<_> =
        ["time"].into_iter().chain(queries.iter().map(|query| &*query.series)).collect();
    let mut listing = Listing::new(format, &columns)?;
    let mut rows = ingest::wide(target, &queries);
    while let Some(row) = rows.try_next().await? {
        let values = row.values.into_iter().map(Field::from);
        listing.row(&[row.time.into()].into_iter().chain(values).collect::<Vec<_>>())?;
    }
    Ok(listing.finish()?)
}
