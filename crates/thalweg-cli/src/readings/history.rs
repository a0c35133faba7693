use anyhow::{Result, bail};
use chrono::SubsecRound;
use clap::Args;
use futures::TryStreamExt;
use thalweg::ingest::{PassRecord, Pattern, Query, Reading, Span, Version, View, source_of};

use super::{passes_of, period};
use crate::{
    Global,
    output::{FormatArgs, Listing, report},
};

#[derive(Args)]
pub(crate) struct History {
    /// The series, such as weir/stage
    series: String,

    /// Only this instant, or this day, month or year
    #[arg(value_parser = period)]
    time: Option<Span>,

    #[command(flatten)]
    format: FormatArgs,
}

impl History {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let target = global.open().await?.target();
        let found = target.series(&Pattern::exact(&self.series)?).await?;
        if found.is_empty() {
            let siblings =
                target.series(&Pattern::prefix(&format!("{}/", source_of(&self.series)))?).await?;
            match siblings.first() {
                Some(other) => bail!(
                    "there is no series {:?}; its source has {:?}, for one",
                    self.series,
                    other.name
                ),
                None => bail!(
                    "there is no series {:?}; names begin with the source, as in weir/stage",
                    self.series
                ),
            }
        }
        // A token for only some series of a source is not shown its passes.
        let source = source_of(&self.series);
        let is_shown =
            target.sources(&Pattern::exact(source)?).await?.iter().any(|one| !one.withheld);
        let passes = if is_shown { passes_of(&*target, source).await? } else { Vec::new() };
        let columns = ["time", "replicate", "change", "value", "qualifier", "pass", "label", "at"];
        let mut rows = Rows { listing: Listing::new(self.format.get(), &columns)?, passes };

        let query =
            Query::new(self.series).within(self.time.unwrap_or(Span::ALL)).view(View::History);
        let mut versions = query.stream(&*target);
        let mut previous: Option<Version> = None;
        loop {
            let version = versions.try_next().await?;
            let replaces =
                previous.as_ref().zip(version.as_ref()).is_some_and(|(old, new)| new.replaces(old));
            if let Some(Version { reading, superseded_by: Some(pass), .. }) = &previous
                && !replaces
            {
                rows.add("withdrawn", reading, *pass)?;
            }
            let Some(version) = version else { return Ok(rows.listing.finish()?) };
            rows.add(if replaces { "changed" } else { "new" }, &version.reading, version.pass)?;
            previous = Some(version);
        }
    }
}

struct Rows {
    listing: Listing,
    passes: Vec<PassRecord>,
}

impl Rows {
    fn add(&mut self, change: &str, reading: &Reading, pass: u64) -> std::io::Result<()> {
        let record = self
            .passes
            .binary_search_by_key(&pass, |record| record.pass)
            .ok()
            .map(|at| &self.passes[at]);
        let held = Some(reading).filter(|_| change != "withdrawn");
        self.listing.row(&[
            reading.time.into(),
            report::replicate(reading),
            change.into(),
            held.map(|reading| reading.value).into(),
            held.and_then(|reading| reading.qualifier.as_deref()).into(),
            pass.into(),
            record.and_then(|record| record.label.as_ref()).into(),
            record.map(|record| record.at.trunc_subsecs(0)).into(),
        ])
    }
}
