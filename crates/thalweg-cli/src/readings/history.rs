use anyhow::{Result, bail};
use chrono::SubsecRound;
use clap::Args;
use futures::TryStreamExt;
use thalweg::ingest::{Change, Pattern, Query, Span, source_of};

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
        let mut listing = Listing::new(self.format.get(), &columns)?;

        let mut changes =
            Query::new(self.series).within(self.time.unwrap_or(Span::ALL)).changes(&*target);
        while let Some(Change { pass, difference, .. }) = changes.try_next().await? {
            let record =
                passes.binary_search_by_key(&pass, |one| one.pass).ok().map(|at| &passes[at]);
            let (_, new) = difference.sides();
            listing.row(&[
                difference.reading().time.into(),
                report::replicate(difference.reading()),
                difference.word().into(),
                new.map(|reading| reading.value).into(),
                new.and_then(|reading| reading.qualifier.as_deref()).into(),
                pass.into(),
                record.and_then(|record| record.label.as_ref()).into(),
                record.map(|record| record.at.trunc_subsecs(0)).into(),
            ])?;
        }
        Ok(listing.finish()?)
    }
}
