use anyhow::Result;
use chrono::SubsecRound;
use clap::Args;
use futures::TryStreamExt;
use thalweg::ingest::{self, Change, CorrectionRecord, Entry, Pattern, Query, Span, source_of};

use super::{one_series, period};
use crate::{
    Global,
    output::{self, FormatArgs, Listing, report},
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
        one_series(&*target, &self.series).await?;
        // A token for only some series of a source is not shown its passes.
        let source = source_of(&self.series);
        let shown =
            target.sources(&Pattern::exact(source)?).await?.pop().filter(|one| !one.withheld);
        let passes = match shown {
            Some(_) => ingest::passes_after(&*target, source, 0).await?,
            None => Vec::new(),
        };
        if let Some(pruned) = shown.and_then(|source| source.pruned) {
            output::warn(format_args!(
                "the history up to pass {} is pruned, so a value of those passes may show as new, and a \
                 change as a withdrawal",
                pruned.before
            ));
        }
        let columns = [
            "time",
            "replicate",
            "change",
            "value",
            "qualifier",
            "pass",
            "label",
            "at",
            "correction",
            "author",
            "reason",
        ];
        let mut listing = Listing::new(self.format.get(), &columns)?;

        let query = Query::new(self.series).within(self.time.unwrap_or(Span::ALL));
        let mut entries = ingest::history(&*target, query).await?;
        while let Some(entry) = entries.try_next().await? {
            let (word, pass, (time, replicate), reading, by) = match &entry {
                Entry::Source(Change { pass, difference, .. })
                | Entry::Restored(Change { pass, difference, .. }) => {
                    let word = if matches!(entry, Entry::Source(_)) {
                        difference.word()
                    } else {
                        "restored"
                    };
                    (word, *pass, difference.reading().id(), difference.sides().1, &[][..])
                }
                Entry::Corrected { pass, id, shown, by } => {
                    let word = if by.is_empty() { "flagged" } else { "corrected" };
                    (word, *pass, *id, shown.as_ref(), &by[..])
                }
            };
            let record =
                passes.binary_search_by_key(&pass, |one| one.pass).ok().map(|at| &passes[at]);
            let of_each = |part: fn(&CorrectionRecord) -> Option<&str>| {
                Some(by.iter().filter_map(part).collect::<Vec<_>>().join("; "))
                    .filter(|all| !all.is_empty())
            };
            listing.row(&[
                time.into(),
                report::replicate(replicate),
                word.into(),
                reading.map(|reading| reading.value).into(),
                reading.and_then(|reading| reading.qualifier.as_deref()).into(),
                pass.into(),
                record.and_then(|record| record.label.as_ref()).filter(|_| by.is_empty()).into(),
                record.map(|record| record.since().trunc_subsecs(0)).into(),
                of_each(|one| Some(&one.id)).as_ref().into(),
                of_each(|one| one.author.as_deref()).as_ref().into(),
                of_each(|one| Some(&one.correction.reason)).as_ref().into(),
            ])?;
        }
        Ok(listing.finish()?)
    }
}
