//! The commands on whole stores.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use thalweg::dump::{self, Copied};

use crate::{
    Global,
    output::{self, Progress, counted, say},
};

#[derive(Args)]
pub(crate) struct Copy {
    /// A file, or a postgres:// URL. Stop its writers first, or what they add is left behind
    from: String,
    /// The same. It is created if need be, and must be empty
    to: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Copy {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let unfit = "copy needs the store itself: a file, or a postgres:// URL";
        let from = thalweg::Options::new().create(false).open(&self.from).await?;
        let source = from.dump().context(unfit)?;
        let to = thalweg::open(&self.to).await?;
        let progress = Progress::start("copying".into());
        let copied @ Copied { head, events, rows, consumers, units, .. } =
            dump::copy(source, to.dump().context(unfit)?).await?;
        drop(progress);

        if from.log().head().await? != head {
            output::warn(format_args!(
                "the source was written to meanwhile; the copy ends at offset {head}"
            ));
        }
        if self.json {
            return output::say_json(&copied);
        } else if !global.quiet {
            let counts =
                [(events, "event"), (rows, "row"), (consumers, "consumer"), (units, "unit")];
            say!(
                "copied and verified {}",
                counts.map(|(count, noun)| counted(count, noun)).join(", ")
            )?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Backup {
    /// The new file. It is a store, so to restore it, use it as one
    file: PathBuf,
}

impl Backup {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let database = global.open().await?;
        let unfit = "backup needs an SQLite file; for PostgreSQL, use `thalweg copy` or pg_dump";
        let (store, file) = (database.sqlite().context(unfit)?, self.file.display());
        let progress = Progress::start("backing up".into());
        store.backup(&self.file).await.with_context(|| format!("cannot back up to {file}"))?;
        drop(progress);
        if !global.quiet {
            say!("backed up to {file}")?;
        }
        Ok(())
    }
}
