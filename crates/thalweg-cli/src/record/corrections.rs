use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use chrono::SubsecRound;
use clap::{Args, Subcommand};
use thalweg::ingest::{CorrectionRecord, Operation, Pattern, Span, parse_correction_id, source_of};

use super::Amending;
use crate::{
    Exit, Global,
    output::{Field, FormatArgs, Listing},
};

#[derive(Subcommand)]
pub(crate) enum Corrections {
    /// List corrections, and say which the source has contested by changing their readings
    List(List),
    /// Let corrections stand against what the source now says
    Keep(Ids),
    /// End corrections, so that the source's current values show
    Drop(Ids),
}

#[derive(Args)]
pub(crate) struct List {
    /// Only those of this source, or of this series
    #[arg(value_name = "SOURCE|SERIES")]
    of: Option<String>,

    /// Only those that are contested
    #[arg(long)]
    contested: bool,

    /// The dropped ones too
    #[arg(long, conflicts_with = "contested")]
    all: bool,

    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Args)]
pub(crate) struct Ids {
    /// As `correction list` gives them
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,

    #[command(flatten)]
    how: Amending,
}

impl Corrections {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::List(list) => list.run(global).await.map(|()| Exit::Done),
            Self::Keep(ids) => ids.run(global, Operation::Keep, "kept").await,
            Self::Drop(ids) => ids.run(global, Operation::Drop, "dropped").await,
        }
    }
}

impl Ids {
    async fn run(
        self,
        global: &Global,
        operation: fn(Vec<String>) -> Operation,
        word: &str,
    ) -> Result<Exit> {
        let mut by_source: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for id in &self.ids {
            by_source.entry(parse_correction_id(id)?.0.to_owned()).or_default().push(id.clone());
        }
        let all = by_source.iter().map(|(source, ids)| (source.clone(), operation(ids.clone())));
        let target = global.open().await?.target();
        let label = |source: &str| format!("{word} {}", by_source[source].join(" "));
        self.how.run_each(global, &*target, all.collect(), |report| label(&report.source)).await
    }
}

impl List {
    async fn run(self, global: &Global) -> Result<()> {
        let target = global.open().await?.target();
        let source = self.of.as_deref().map(source_of);
        // A token for only some series of a source is not shown the source itself.
        let series = match source {
            Some(source) => Pattern::prefix(&format!("{source}/"))?,
            None => Pattern::all(),
        };
        let series = target.series(&series).await?;
        if let Some(of) = &self.of {
            let is_known = series.iter().any(|one| one.name == *of || source_of(&one.name) == of);
            ensure!(is_known, "there is no source or series named {of:?}");
        }
        let mut sources: Vec<_> = series.iter().map(|one| source_of(&one.name)).collect();
        sources.dedup();

        let columns = [
            "id",
            "series",
            "time",
            "from",
            "to",
            "replicate",
            "value",
            "withdraw",
            "scale",
            "offset",
            "offset_end",
            "qualifier",
            "contested",
            "reason",
            "author",
            "at",
            "pass",
            "dropped_by",
            "made_at",
        ];
        let mut listing = Listing::new(self.format.get(), &columns)?;
        for source in sources {
            for record in target.corrections(source).await? {
                if self.wants(&record) {
                    listing.row(&fields(&record))?;
                }
            }
        }
        Ok(listing.finish()?)
    }

    fn wants(&self, record: &CorrectionRecord) -> bool {
        self.of.as_ref().is_none_or(|of| !of.contains('/') || *of == record.correction.series)
            && (self.all || record.dropped_by.is_none())
            && (!self.contested || record.contested > 0)
    }
}

fn fields(record: &CorrectionRecord) -> [Field<'_>; 19] {
    let correction = &record.correction;
    let Span { from, to } = correction.span;
    let is_instant = correction.span == Span::covering(from, from);
    [
        (&record.id).into(),
        (&correction.series).into(),
        is_instant.then_some(from).into(),
        (!is_instant && from > Span::ALL.from).then_some(from).into(),
        (!is_instant && to < Span::ALL.to).then_some(to).into(),
        correction.replicate.filter(|&n| n > 0 || correction.value.is_none()).map(u64::from).into(),
        correction.value.into(),
        correction.withdraw.then_some(true).into(),
        correction.scale.into(),
        correction.offset.into(),
        correction.offset_end.into(),
        correction.qualifier.as_ref().into(),
        (record.contested > 0).into(),
        (&correction.reason).into(),
        record.author.as_ref().into(),
        record.at.trunc_subsecs(0).into(),
        record.pass.into(),
        record.dropped_by.into(),
        record.made_at.map(|time| time.trunc_subsecs(0)).into(),
    ]
}
