use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use futures::TryStreamExt;
use thalweg::{
    OpenError, formats,
    ingest::{self, Pattern, Query, Span, Target, Version, View, source_of},
    wire::SubscriptionCatchup,
};

use super::{passes_of, period};
use crate::{
    Global,
    output::{self, Field, Format, Listing, report},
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
    as_of: Option<AsOf>,

    /// Only readings from this time on
    #[arg(long, value_name = "TIME", value_parser = period)]
    from: Option<Span>,

    /// Only readings before this time
    #[arg(long, value_name = "TIME", value_parser = period)]
    to: Option<Span>,

    /// One row for each instant and one column for each series, without qualifiers
    #[arg(long)]
    wide: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum ExportFormat {
    Csv,
    #[value(alias = "jsonl")]
    Json,
}

#[derive(Clone, Copy)]
enum AsOf {
    Pass(u64),
    EndOf(Span),
}

fn as_of(text: &str) -> Result<AsOf, formats::Error> {
    text.parse().map(AsOf::Pass).or_else(|_| period(text).map(AsOf::EndOf))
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
        let target = match global.open().await {
            Ok(database) => database.target(),
            Err(error) => match error.downcast::<OpenError>()? {
                OpenError::Replica { path, .. } => self.replica(&path)?,
                error => return Err(error.into()),
            },
        };
        let mut queries = self.select(&*target).await?;
        if let Some(as_of) = self.as_of {
            go_back(&*target, &mut queries, as_of).await?;
        }
        queries.iter_mut().for_each(|query| query.span = span);
        let format = match self.format {
            ExportFormat::Csv if !self.json => Format::Csv,
            _ => Format::Json,
        };
        match self.wide {
            true => write_wide(&*target, queries, format).await,
            false => write_long(&*target, queries, format).await,
        }
    }

    fn replica(&self, path: &std::path::Path) -> Result<Arc<dyn Target>> {
        if self.as_of.is_some() {
            bail!("a replica keeps no history, so --as-of needs the store that it copies");
        }
        let snapshot = thalweg::open_existing_replica(path)?.snapshot()?;
        let mut subscriptions = snapshot.subscriptions()?;
        subscriptions.retain(|one| one.table() == ingest::READINGS_TABLE);
        if subscriptions.is_empty() {
            bail!("the replica has no subscription to readings; `thalweg pull` makes one");
        }
        for subscription in subscriptions {
            match subscription.catchup() {
                // As with a narrow token on a server, all that may be read is all that there is to give.
                SubscriptionCatchup::Known { id, status, .. } if status == "revoked" => {
                    output::warn(format_args!(
                        "subscription {id:?} is revoked, and has no readings"
                    ));
                }
                SubscriptionCatchup::Known { id, bootstrap_complete: false, .. } => bail!(
                    "subscription {id:?} is not caught up, so readings would be old or missing; \
                     `thalweg catchup` says why, and `thalweg pull` or `thalweg forget` mends it"
                ),
                _ => {}
            }
        }
        Ok(thalweg::replica_readings(snapshot))
    }

    /// A query for each series that is wanted, of one state of its source.
    async fn select(&self, target: &dyn Target) -> Result<Vec<Query>> {
        let pattern = self.series.clone().unwrap_or_else(Pattern::all);
        let Some(source) = &self.source else {
            let queries = ingest::snapshot(target, &pattern).await?;
            if queries.is_empty() && !pattern.is_all() {
                bail!("no series matches {pattern}; names begin with the source, as in weir/stage");
            }
            return Ok(queries);
        };

        let mut queries = ingest::snapshot(target, &ingest::source_pattern(source)?).await?;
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

/// Has each query read its source as it stood at `as_of`.
async fn go_back(target: &dyn Target, queries: &mut [Query], as_of: AsOf) -> Result<()> {
    let is_same_source = |a: &Query, b: &Query| source_of(&a.series) == source_of(&b.series);
    if matches!(as_of, AsOf::Pass(_)) && queries.chunk_by(is_same_source).count() > 1 {
        bail!("each source numbers its own passes, so --as-of PASS needs --source");
    }
    for of_source in queries.chunk_by_mut(is_same_source) {
        let source = source_of(&of_source[0].series);
        let needs = || format!("--as-of needs the passes of source {source:?}");
        let pass = match as_of {
            AsOf::Pass(pass) => {
                let found = target.passes(source, pass.saturating_sub(1), 1).await;
                if !found.with_context(needs)?.iter().any(|record| record.pass == pass) {
                    bail!("source {source:?} has no pass {pass}; `thalweg passes` lists them");
                }
                pass
            }
            AsOf::EndOf(period) => {
                let passes = passes_of(target, source).await.with_context(needs)?;
                passes.partition_point(|pass| pass.at < period.to) as u64
            }
        };
        for query in of_source {
            // A pass that came after the snapshot may have added series that it lacks.
            if let View::AsOf(last) = query.view {
                query.view = View::AsOf(pass.min(last));
            }
        }
    }
    Ok(())
}

async fn write_long(target: &dyn Target, queries: Vec<Query>, format: Format) -> Result<()> {
    let mut listing = Listing::new(format, &["series", "time", "value", "replicate", "qualifier"])?;
    for query in queries {
        let mut versions = query.clone().stream(target);
        while let Some(Version { reading, .. }) = versions.try_next().await? {
            let (replicate, qualifier) =
                (report::replicate(&reading), reading.qualifier.as_deref().into());
            listing.row(&[
                (&query.series).into(),
                reading.time.into(),
                reading.value.into(),
                replicate,
                qualifier,
            ])?;
        }
    }
    Ok(listing.finish()?)
}

/// Merges the series by time. Replicates of one instant are rows of their own.
async fn write_wide(target: &dyn Target, queries: Vec<Query>, format: Format) -> Result<()> {
    let columns: Vec<_> =
        ["time"].into_iter().chain(queries.iter().map(|query| &*query.series)).collect();
    let mut listing = Listing::new(format, &columns)?;
    let page = (500_000 / queries.len().max(1)).clamp(16, 10_000);
    let mut streams: Vec<_> =
        queries.iter().map(|query| query.clone().limit(page).stream(target)).collect();
    let mut next = BinaryHeap::new();
    let mut to_advance: Vec<_> = (0..streams.len()).collect();
    let mut fields = vec![Field::Absent; columns.len()];
    loop {
        for series in to_advance.drain(..) {
            fields[1 + series] = Field::Absent;
            if let Some(Version { reading, .. }) = streams[series].try_next().await? {
                next.push(Reverse((
                    (reading.time, reading.replicate),
                    series,
                    reading.value.to_bits(),
                )));
            }
        }
        let Some(&Reverse((row, ..))) = next.peek() else { return Ok(listing.finish()?) };
        fields[0] = row.0.into();
        while let Some(&Reverse((_, series, bits))) =
            next.peek().filter(|Reverse((id, ..))| *id == row)
        {
            next.pop();
            fields[1 + series] = f64::from_bits(bits).into();
            to_advance.push(series);
        }
        listing.row(&fields)?;
    }
}
