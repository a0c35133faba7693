//! The commands on whole stores.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use thalweg::dump::{self, Contents};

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

const UNFIT: &str = "this needs the store itself: a file, or a postgres:// URL";

impl Copy {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let from = thalweg::Options::new().create(false).open(&self.from).await?;
        let source = from.dump().context(UNFIT)?;
        let to = thalweg::open(&self.to).await?;
        let progress = Progress::start("copying".into());
        let copied = dump::copy(source, to.dump().context(UNFIT)?).await?;
        drop(progress);

        let head = copied.head;
        if from.log().head().await? != head {
            output::warn(format_args!(
                "the source was written to meanwhile; the copy ends at offset {head}"
            ));
        }
        report("copied and verified", copied, self.json, global)
    }
}

#[derive(Args)]
pub(crate) struct Check {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let database = global.open().await?;
        let progress = Progress::start("checking".into());
        let contents = dump::check(database.dump().context(UNFIT)?).await?;
        drop(progress);
        report("found no damage in", contents, self.json, global)
    }
}

fn report(what: &str, contents: Contents, json: bool, global: &Global) -> Result<()> {
    let Contents { events, rows, consumers, units, .. } = contents;
    let counts = [(events, "event"), (rows, "row"), (consumers, "consumer"), (units, "unit")];
    if json {
        return output::say_json(&contents);
    } else if !global.quiet {
        say!("{what} {}", counts.map(|(count, noun)| counted(count, noun)).join(", "))?;
    }
    Ok(())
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
