use std::{
    collections::HashMap,
    io::{self, IsTerminal},
};

use anyhow::{Result, ensure};
use clap::Subcommand;
use thalweg::{
    ingest::{Guard, Operation, Pattern},
    wire::series::source_of,
};

use super::Amending;
use crate::{
    Exit, Global,
    files::GuardArgs,
    output::{FormatArgs, Listing, counted, tell},
    readings::sources,
};

#[derive(Subcommand)]
pub(crate) enum Source {
    /// List the sources, with how much each holds
    List {
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Show the guard settings that sources remember
    Show {
        /// Only this source
        source: Option<String>,

        #[command(flatten)]
        format: FormatArgs,
    },
    /// Have a source remember guard settings. Those given with a pass come first
    Set {
        /// The source, which need not have had a pass yet
        source: String,

        #[command(flatten)]
        guard: GuardArgs,

        /// Let go of the settings that are not given now
        #[arg(long)]
        reset: bool,

        #[command(flatten)]
        how: Amending,
    },
    /// Give a source another name, with its series, history and corrections
    Rename {
        /// The source
        from: String,

        /// Its new name
        to: String,

        #[command(flatten)]
        how: Amending,
    },
    /// Delete a source for good, with its readings, history and corrections
    Delete {
        /// The source
        source: String,

        /// Do not ask first
        #[arg(long, short)]
        yes: bool,

        #[command(flatten)]
        how: Amending,
    },
}

impl Source {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Self::List { format } => list(global, &format).await,
            Self::Show { source, format } => show(global, source.as_deref(), &format).await,
            Self::Set { source, guard: GuardArgs(given), reset, how } => {
                if given == Guard::default() && !reset {
                    crate::usage_error("give a setting, or --reset");
                }
                let target = global.open_or_create().await?.target();
                let stored = target.sources(&Pattern::exact(&source)?).await?.pop();
                if stored.is_none() {
                    crate::output::warn(format_args!("there is no source named {source:?} yet"));
                }
                let kept = stored.filter(|_| !reset).map(|stored| stored.guard).unwrap_or_default();
                let report =
                    how.send(&*target, &source, Operation::SetGuard(given.over(kept))).await?;
                how.confirm(&report, "its guard is set", global)
            }
            Self::Rename { from, to, how } => {
                let label = format!("renamed from {from}");
                how.run(global, &from, Operation::RenameSource(to), &label).await
            }
            Self::Delete { source, yes, how } => {
                let target = global.open().await?.target();
                if !yes && !how.dry_run {
                    let trial = Amending { dry_run: true, ..how };
                    let report = trial.send(&*target, &source, Operation::DeleteSource).await?;
                    confirm(&source, report.counts.withdrawn)?;
                }
                how.print(
                    &how.send(&*target, &source, Operation::DeleteSource).await?,
                    "deleted",
                    global,
                )
            }
        }
    }
}

fn confirm(source: &str, readings: u64) -> Result<()> {
    let what = format!(
        "this deletes {source:?} for good, with {} and all its history",
        counted(readings, "reading")
    );
    ensure!(io::stdin().is_terminal(), "{what}; give --yes to go on");
    tell(format_args!("{what}. Type its name to go on:"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(answer.trim() == source.trim(), "that is not its name, so nothing was deleted");
    Ok(())
}

async fn list(global: &Global, format: &FormatArgs) -> Result<Exit> {
    let target = global.open().await?.target();
    let all = sources(&*target, None).await?;
    let mut sizes = HashMap::<String, (u64, u64)>::new();
    for series in target.series(&Pattern::all()).await? {
        let (count, readings) = sizes.entry(source_of(&series.name).to_owned()).or_default();
        *count += 1;
        *readings += series.readings;
    }
    let mut listing = Listing::new(format.get(), &["source", "series", "readings", "pass"])?;
    for source in all {
        let (series, readings) = sizes.remove(&source.name).unwrap_or_default();
        let pass = source.applied.map(|applied| applied.pass);
        listing.row(&[(&source.name).into(), series.into(), readings.into(), pass.into()])?;
    }
    listing.finish()?;
    Ok(Exit::Done)
}

async fn show(global: &Global, source: Option<&str>, format: &FormatArgs) -> Result<Exit> {
    let all = sources(&*global.open().await?.target(), source).await?;
    let columns = ["source", "max_loss", "min_loss", "max_gap", "guard_values", "never_withdraw"];
    let mut listing = Listing::new(format.get(), &columns)?;
    for source in all {
        let guard = source.guard;
        listing.row(&[
            (&source.name).into(),
            guard.max_loss.into(),
            guard.min_loss.into(),
            guard.max_gap.into(),
            guard.guard_values.into(),
            guard.never_withdraw.into(),
        ])?;
    }
    listing.finish()?;
    Ok(Exit::Done)
}
