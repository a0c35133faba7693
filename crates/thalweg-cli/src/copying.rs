//! The commands on whole stores.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde::Serialize;
use thalweg::{
    dump::{self, Contents},
    replica,
};

use crate::{
    Global,
    global::Opened,
    opening,
    output::{self, Progress, counted, say},
    signals::Signals,
};

#[derive(Args)]
pub(crate) struct Copy {
    /// A file, or a postgres:// URL. Stop its writers first: if it changes meanwhile, the copy fails
    from: String,
    /// The same. It is created if need be, and must be empty
    to: String,
    /// Take a snapshot of a store that is in use, as for a backup. Later writes are left behind
    #[arg(long)]
    live: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

const UNFIT: &str = "this needs the store itself: a file, or a postgres:// URL";

impl Copy {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let from = opening::store(thalweg::Options::new().create(false), &self.from).await?;
        let source = from.dump().context(UNFIT)?;
        let to = thalweg::open(&self.to).await?;
        let target = to.dump().context(UNFIT)?;
        let progress = Progress::start("copying".into());
        let copied = if self.live {
            dump::copy(source, target).await
        } else {
            dump::migrate(source, target).await
        };
        drop(progress);

        let copied = match copied {
            Err(error @ dump::Error::Overtaken) => bail!(
                "{error}; stop its writers, remove the copy and copy again, or for a backup use --live"
            ),
            copied => copied?,
        };
        report("copied and verified", copied, &counts(copied), self.json, global)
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
        let opened = global.open_store_or_replica().await?;
        let (progress, what) = (Progress::start("checking".into()), "found no damage in");
        match opened {
            Opened::Store(database) => {
                let contents = dump::check(database.dump().context(UNFIT)?).await?;
                drop(progress);
                report(what, contents, &counts(contents), self.json, global)
            }
            Opened::Replica(path) => {
                let contents @ replica::Contents { rows, subscriptions, writes, .. } =
                    opening::existing_replica(path)?.check()?;
                drop(progress);
                let counts =
                    [(rows, "row"), (subscriptions, "subscription"), (writes, "open write")];
                report(what, contents, &counts, self.json, global)
            }
        }
    }
}

fn counts(Contents { events, rows, consumers, units, .. }: Contents) -> [(u64, &'static str); 4] {
    [(events, "event"), (rows, "row"), (consumers, "consumer"), (units, "unit")]
}

fn report(
    what: &str,
    contents: impl Serialize,
    counts: &[(u64, &str)],
    json: bool,
    global: &Global,
) -> Result<()> {
    if json {
        return output::say_json(&contents);
    } else if !global.quiet {
        let counts: Vec<_> = counts.iter().map(|&(count, noun)| counted(count, noun)).collect();
        say!("{what} {}", counts.join(", "))?;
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
        anyhow::ensure!(
            database.client().is_none(),
            "backup needs the store itself; run it on the server's machine"
        );
        let unfit =
            "backup needs an SQLite file; for PostgreSQL, use `thalweg copy --live` or pg_dump";
        let store = database.sqlite().context(unfit)?;
        let file = self.file.display();
        let mut signals = Signals::listen()?;
        let progress = Progress::start("backing up".into());
        // A backup that is dropped removes its partial copy, as one that a signal ended would not.
        tokio::select! {
            biased;
            done = store.backup(&self.file) => done.with_context(|| format!("cannot back up to {file}"))?,
            () = signals.next() => bail!("the backup to {file} was interrupted"),
        }
        drop(progress);
        if !global.quiet {
            say!("backed up to {file}")?;
        }
        Ok(())
    }
}
