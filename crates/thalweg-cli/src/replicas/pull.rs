use std::{path::PathBuf, pin::pin};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use futures::StreamExt;
use thalweg::{
    ingest::READINGS_TABLE,
    replica::{Error, Replica, Update},
    sync::Notice,
    wire::Pattern,
};

use crate::{
    Global,
    output::{self, Progress, counted, say},
};

#[derive(Args)]
pub(crate) struct Pull {
    /// The replica's file, which is created if need be. All its subscriptions are pulled
    replica: PathBuf,

    /// The table to subscribe to [default: readings]
    #[arg(long)]
    table: Option<String>,

    /// The scopes wanted, which for readings are series; may be repeated [default: as before, or
    /// *]
    #[arg(long, value_name = "PATTERN")]
    scope: Vec<Pattern>,

    /// The subscription's name [default: the table's]
    #[arg(long, value_name = "NAME")]
    id: Option<String>,

    /// Keep pulling each change as it happens
    #[arg(long, short)]
    follow: bool,

    /// Go on though rows are deleted: those that a narrower --scope leaves out, or all of them if they
    /// are from another store
    #[arg(long)]
    force: bool,
}

impl Pull {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let transport = global.open().await?.transport();
        let replica = thalweg::open_replica(&self.replica)?;
        let ids = self.subscribe(&replica)?;
        let mut puller = replica.puller(transport);

        let (progress, mut rows) = (Progress::start("pulling".into()), 0);
        let mut each_page = |update: &Update| {
            rows += update.rows;
            progress.note(counted(rows, "row"));
            progress.suspend(|| tell_notices(update));
        };
        let mut synced = puller.sync(&mut each_page).await;
        if self.force && matches!(synced, Err(Error::OtherStore(_))) {
            replica.start_over()?;
            synced = puller.sync(&mut each_page).await;
        }
        match synced {
            // Only those that the command is about make it fail.
            Ok(()) | Err(Error::Stopped { .. }) => {}
            Err(error) => return Err(explain(error)),
        }
        drop(progress);
        check_running(&replica, &ids)?;
        if !global.quiet && replica.snapshot()?.is_empty()? {
            output::warn(
                "no rows match so far; a scope is a whole name, in which * matches any text",
            );
        }

        if !global.quiet || rows > 0 {
            say!("caught up: pulled {}", counted(rows, "row"))?;
        }

        let mut updates = pin!(puller.follow());
        while self.follow
            && let Some(update) = updates.next().await
        {
            match update {
                Ok(update) => {
                    tell_notices(&update);
                    if update.rows > 0 {
                        say!("pulled {}", counted(update.rows, "row"))?;
                    }
                    if !update.notices.is_empty() {
                        check_running(&replica, &ids)?;
                    }
                }
                Err(error @ Error::Pull(_)) => output::warn(format_args!("{error}; trying again")),
                Err(error) => return Err(explain(error)),
            }
        }
        Ok(())
    }

    /// Returns the subscriptions that the command is about. With no flags, those are all that the
    /// replica has, so that a bare `pull` never widens it.
    fn subscribe(&self, replica: &Replica) -> Result<Vec<String>> {
        let known = replica.snapshot()?.subscriptions()?;
        if self.id.is_none() && self.table.is_none() && self.scope.is_empty() && !known.is_empty() {
            known.iter().try_for_each(|one| {
                replica.subscribe(one.id(), one.table(), one.scopes().to_vec())
            })?;
            return Ok(known.iter().map(|one| one.id().to_owned()).collect());
        }
        let id = self.id.as_deref().or(self.table.as_deref()).unwrap_or(READINGS_TABLE);
        let before = known.iter().find(|one| one.id() == id);
        let table =
            self.table.as_deref().or(before.map(|one| one.table())).unwrap_or(READINGS_TABLE);
        let scopes = match (&self.scope[..], before) {
            ([], Some(before)) => before.scopes().to_vec(),
            ([], None) => vec![Pattern::all()],
            (given, _) => given.to_vec(),
        };
        let loss = replica.snapshot()?.left_out(id, &scopes)?;
        if loss.rows > 0 && !self.force {
            bail!(
                "with these scopes the replica would lose {loss}; to keep them, give the new scopes \
                 an --id of their own, or to delete them, add --force"
            );
        }
        replica.subscribe(id, table, scopes)?;
        Ok(vec![id.to_owned()])
    }
}

fn check_running(replica: &Replica, ids: &[String]) -> Result<()> {
    let snapshot = replica.snapshot()?;
    Ok(ids.iter().try_for_each(|id| snapshot.check_running(id))?)
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::OtherStore(_) => anyhow!("{error}; name its own store with --db, or add --force"),
        error => error.into(),
    }
}

fn tell_notices(update: &Update) {
    for Notice { id, reason_code, is_reset, .. } in &update.notices {
        let what = if *is_reset { "starts afresh" } else { "stops" };
        output::warn(format_args!("subscription {id:?} {what}: {reason_code}"));
    }
}
