use std::{path::PathBuf, pin::pin};

use anyhow::{Result, bail};
use clap::Args;
use futures::StreamExt;
use thalweg::{
    ingest::READINGS_TABLE,
    replica::{Error, Replica, Update},
    sync::Notice,
    wire::{Pattern, SubscriptionCatchup},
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
}

impl Pull {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let transport = global.open().await?.transport();
        let replica = thalweg::open_replica(&self.replica)?;
        let ids = self.subscribe(&replica)?;
        let mut puller = replica.puller(transport);

        let (progress, mut rows) = (Progress::start("pulling".into()), 0);
        let each_page = |update: &Update| {
            rows += update.rows;
            progress.note(counted(rows, "row"));
            progress.suspend(|| tell_notices(update));
        };
        puller.sync(each_page).await?;
        drop(progress);
        check_running(&replica, &ids)?;
        if !global.quiet && replica.snapshot()?.is_empty()? {
            output::warn(
                "no rows match so far; a scope is a whole name, or a prefix and a final *",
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
                Err(error) => return Err(error.into()),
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
        replica.subscribe(id, table, scopes)?;
        Ok(vec![id.to_owned()])
    }
}

fn check_running(replica: &Replica, ids: &[String]) -> Result<()> {
    let snapshot = replica.snapshot()?;
    for id in ids {
        if let SubscriptionCatchup::Known { status, reason_code: Some(reason), .. } =
            snapshot.catchup(id)?
            && status != "active"
        {
            bail!("subscription {id:?} has stopped, as {status}: {reason}");
        }
    }
    Ok(())
}

fn tell_notices(update: &Update) {
    for Notice { id, reason_code, is_reset, .. } in &update.notices {
        let what = if *is_reset { "starts afresh" } else { "stops" };
        output::warn(format_args!("subscription {id:?} {what}: {reason_code}"));
    }
}
