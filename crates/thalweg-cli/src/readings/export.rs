use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    sync::Arc,
};

use anyhow::{Result, bail};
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

    /// Only these series: a name, or a prefix and *. With --source, the source may be left off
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
        let names = self.names(&*target).await?;
        if names.is_empty() && (self.source.is_some() || self.series.is_some()) {
            output::warn("no series matches");
        }
        let views = self.views(&*target, &names).await?;
        let query = |name: &String| Query::new(name).within(span).view(views[source_of(name)]);
        let queries: Vec<_> = names.iter().map(query).collect();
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
            output::warn("the replica has no subscription to readings");
        }
        for subscription in subscriptions {
            if let SubscriptionCatchup::Known { id, bootstrap_complete: false, .. } =
                subscription.catchup()
            {
                output::warn(format_args!(
                    "subscription {id:?} is not caught up, so readings may be old or missing"
                ));
            }
        }
        Ok(thalweg::replica_readings(snapshot))
    }

    async fn names(&self, target: &dyn Target) -> Result<Vec<String>> {
        let pattern = self.series.clone().unwrap_or_else(Pattern::all);
        let listed = match &self.source {
            Some(source) => target.series(&ingest::source_pattern(source)?).await?,
            None => target.series(&pattern).await?,
        };
        // With a source, the pattern need not repeat it.
        let prefix = self.source.as_ref().map(|source| format!("{source}/"));
        let unsaid =
            prefix.filter(|prefix| !pattern.stem().starts_with(prefix)).unwrap_or_default();
        let is_wanted =
            |name: &String| name.strip_prefix(&unsaid).is_some_and(|rest| pattern.matches(rest));
        Ok(listed.into_iter().map(|series| series.name).filter(is_wanted).collect())
    }

    /// Pins each source to one pass, so that a pass during a long export does not show in part.
    async fn views<'n>(
        &self,
        target: &dyn Target,
        names: &'n [String],
    ) -> Result<HashMap<&'n str, View>> {
        let mut views: HashMap<_, _> = names.iter().map(|name| (source_of(name), None)).collect();
        if matches!(self.as_of, Some(AsOf::Pass(_))) && views.len() > 1 {
            bail!("each source numbers its own passes, so --as-of PASS needs --source");
        }
        for source in target.sources(&Pattern::all()).await? {
            let Some(view) = views.get_mut(&*source.name) else { continue };
            let pass = match self.as_of {
                None => source.applied.map(|last| last.pass),
                Some(AsOf::Pass(pass))
                    if pass > 0 && !target.passes(&source.name, pass - 1, 1).await?.is_empty() =>
                {
                    Some(pass)
                }
                Some(AsOf::Pass(pass)) => bail!(
                    "source {:?} has no pass {pass}; `thalweg passes` lists them",
                    source.name
                ),
                Some(AsOf::EndOf(period)) => Some(
                    passes_of(target, &source.name)
                        .await?
                        .partition_point(|pass| pass.at < period.to) as u64,
                ),
            };
            *view = Some(pass.map_or(View::Current, View::AsOf));
        }
        let settled = |(source, view): (&'n str, Option<View>)| match view {
            None if self.as_of.is_some() => bail!(
                "--as-of needs the passes of source {source:?}, and so the grant read:{source}/*"
            ),
            view => Ok((source, view.unwrap_or_default())),
        };
        views.into_iter().map(settled).collect()
    }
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
