use anyhow::Result;
use clap::{Args, Subcommand};
use thalweg::ingest::{Derivation, Operation, Pattern, Stat};

use super::Amending;
use crate::{
    Exit, Global,
    output::{FormatArgs, Listing},
};

#[derive(Subcommand)]
pub(crate) enum Derive {
    /// Make a source that is worked out from others, or change how one is
    Add(Add),
    /// List derived sources
    List {
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Stop working a source out. It keeps its readings, which `source delete` removes
    Remove {
        /// The derived source
        name: String,

        #[command(flatten)]
        how: Amending,
    },
}

#[derive(Args)]
pub(crate) struct Add {
    /// The name of the derived source
    name: String,

    /// Sum up each of these series. A * matches any text
    #[arg(long, value_name = "PATTERN", required_unless_present = "formula", requires = "every")]
    from: Option<Pattern>,

    /// Arithmetic on series at the same instants, such as '{weir/upper} - {weir/lower}'
    #[arg(long, conflicts_with = "from", allow_hyphen_values = true)]
    formula: Option<String>,

    /// One value for each period, such as 15min, 1h, 1d, 1w, 1mo or 1y
    #[arg(long, value_name = "PERIOD", requires = "stat")]
    every: Option<String>,

    /// What to take of each period: mean, min, max, sum, count, first or last
    #[arg(long, requires = "every")]
    stat: Option<Stat>,

    /// Where days begin [default: UTC]
    #[arg(long, requires = "every", allow_hyphen_values = true)]
    zone: Option<String>,

    /// Leave out periods with fewer readings than this
    #[arg(long, value_name = "COUNT", requires = "every")]
    min_count: Option<u64>,

    #[command(flatten)]
    how: Amending,
}

impl Derive {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::Add(Add { name, from, formula, every, stat, zone, min_count, how }) => {
                let mut derivation = Derivation::default();
                (derivation.from, derivation.formula) = (from, formula);
                (derivation.every, derivation.stat) = (every, stat);
                (derivation.zone, derivation.min_count) = (zone, min_count);
                thalweg::derive::inputs_of(&derivation)?;
                let target = global.open_or_create().await?.target();
                let report = how.send(&*target, &name, Operation::Derive(derivation)).await?;
                match report.pass {
                    Some(_) => how.print(&report, "worked out afresh", global),
                    None => how.confirm(&report, "it is derived", global),
                }
            }
            Self::List { format } => list(global, &format).await,
            Self::Remove { name, how } => {
                let report = how
                    .send(&*global.open().await?.target(), &name, Operation::StopDeriving)
                    .await?;
                how.confirm(&report, "it keeps its readings, and is no longer derived", global)
            }
        }
    }
}

async fn list(global: &Global, format: &FormatArgs) -> Result<Exit> {
    let columns = ["name", "from", "formula", "every", "stat", "zone", "min_count"];
    let all = global.open().await?.target().sources(&Pattern::all()).await?;
    let mut listing = Listing::new(format.get(), &columns)?;
    for source in all {
        let Some(derivation) = &source.derivation else { continue };
        listing.row(&[
            (&source.name).into(),
            derivation.from.as_ref().map(Pattern::as_str).into(),
            derivation.formula.as_ref().into(),
            derivation.every.as_ref().into(),
            derivation.stat.map(|stat| stat.to_string()).as_ref().into(),
            derivation.zone.as_ref().into(),
            derivation.min_count.into(),
        ])?;
    }
    listing.finish()?;
    Ok(Exit::Done)
}
