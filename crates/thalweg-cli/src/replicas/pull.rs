//! `pull`, and `sync`, which first sends.

use std::{path::PathBuf, pin::pin};

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use futures::StreamExt;
use thalweg::{
    replica::{Error, Puller, Replica, Update},
    sync::{Notice, Write},
};

use super::{subscribe::Subscribe, writes};
use crate::{
    Exit, Global, opening,
    output::{self, Format, Progress, counted, say},
};

#[derive(Args)]
pub(crate) struct Pull {
    /// The replica's file, which `pull` or a --scope creates if need be. All its subscriptions are pulled
    replica: PathBuf,

    #[command(flatten)]
    subscribe: Subscribe,

    /// Keep going as each change happens
    #[arg(long, short)]
    follow: bool,

    /// Go on though rows are deleted: those that a narrower --scope leaves out, or all of them if they
    /// are from another store. The replica's writes are then for that store
    #[arg(long)]
    force: bool,
}

impl Pull {
    pub(crate) async fn run(self, global: &Global, sends: bool) -> Result<Exit> {
        let transport = global.open().await?.transport();
        // A misspelt replica would be made anew, and have nothing to send.
        ensure!(
            !sends || !self.subscribe.is_bare() || self.replica.exists(),
            "there is no replica at {}; `thalweg pull` makes one",
            self.replica.display()
        );
        let replica = opening::replica(&self.replica)?;
        let ids = self.subscribe.run(&replica, self.force)?;
        let mut puller = replica.puller(transport);
        if sends {
            puller = puller.send_writes();
        }

        let caught_up = self.catch_up(&replica, &mut puller, sends && self.follow).await;
        // Told first, since what stops a pull may also have had writes rejected.
        let exit = if sends { self.tell_rejected(&replica)? } else { Exit::Done };
        let (rows, sent) = caught_up?;
        check_running(&replica, &ids)?;
        if !global.quiet {
            self.tell_what_is_left(&replica)?;
        }
        if !global.quiet || rows > 0 || sent > 0 {
            let sent =
                if sends { format!("sent {}, ", counted(sent, "write")) } else { String::new() };
            say!("caught up: {sent}pulled {}", counted(rows, "row"))?;
        }
        if self.follow {
            self.keep_following(&replica, puller, &ids).await?;
        }
        Ok(exit)
    }

    /// Returns how many rows came, and how many writes were applied.
    async fn catch_up(
        &self,
        replica: &Replica,
        puller: &mut Puller,
        is_patient: bool,
    ) -> Result<(u64, u64)> {
        let (progress, mut rows, mut sent) = (Progress::start("pulling".into()), 0, 0);
        let mut each_page = |update: &Update| {
            (rows, sent) = (rows + update.rows, sent + update.sent);
            progress.note(counted(rows, "row"));
            progress.suspend(|| tell_notices(update));
        };
        loop {
            match puller.sync(&mut each_page).await {
                Err(Error::OtherStore(_)) if self.force => replica.start_over()?,
                // `sync --follow` is started where the signal comes and goes.
                Err(error) if is_patient && error.is_transient() => {
                    progress.suspend(|| output::warn(format_args!("{error}; trying again")));
                }
                // Only those that the command is about make it fail.
                Ok(()) | Err(Error::Stopped { .. }) => return Ok((rows, sent)),
                Err(error) => return Err(explain(error)),
            }
        }
    }

    async fn keep_following(
        &self,
        replica: &Replica,
        puller: Puller,
        ids: &[String],
    ) -> Result<()> {
        let mut updates = pin!(puller.follow());
        while let Some(update) = updates.next().await {
            let update = match update {
                Ok(update) => update,
                Err(error) if error.is_transient() => {
                    output::warn(format_args!("{error}; trying again"));
                    continue;
                }
                Err(error) => return Err(explain(error)),
            };
            tell_notices(&update);
            if update.sent > 0 {
                say!("sent {}", counted(update.sent, "write"))?;
            }
            if update.rows > 0 {
                say!("pulled {}", counted(update.rows, "row"))?;
            }
            if !update.rejected.is_empty() {
                self.tell_rejected(replica)?;
            }
            if !update.notices.is_empty() {
                check_running(replica, ids)?;
            }
        }
        Ok(())
    }

    fn tell_rejected(&self, replica: &Replica) -> Result<Exit> {
        let mut rejected = replica.snapshot()?.writes()?;
        rejected.retain(|local| local.rejection().is_some());
        if rejected.is_empty() {
            return Ok(Exit::Done);
        }
        writes::list(&rejected, Format::Table, writes::FEW_LINES)?;
        output::warn(format_args!(
            "the store has rejected {}; `thalweg writes {path}` lists them all, and `thalweg settle {path} WRITE` \
             with --keep or --drop settles one",
            counted(rejected.len() as u64, "write"),
            path = self.replica.display(),
        ));
        Ok(Exit::Refused)
    }

    fn tell_what_is_left(&self, replica: &Replica) -> Result<()> {
        let snapshot = replica.snapshot()?;
        if snapshot.is_empty()? {
            let is_limited =
                snapshot.subscriptions()?.iter().any(|one| one.recent_days().is_some());
            let last = if is_limited { ", and --last leaves out older readings" } else { "" };
            output::warn(format_args!(
                "no rows match so far; a scope is a whole name, in which * matches any text{last}"
            ));
        }
        let pending = snapshot.writes()?.iter().filter(|local| local.verdict.is_none()).count();
        if pending > 0 {
            output::warn(format_args!(
                "{} not sent; `thalweg sync` sends",
                counted(pending as u64, "write")
            ));
        }
        Ok(())
    }
}

fn check_running(replica: &Replica, ids: &[String]) -> Result<()> {
    let snapshot = replica.snapshot()?;
    ids.iter().try_for_each(|id| snapshot.check_running(id)).map_err(explain)
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::OtherStore(_) => anyhow!("{error}; name its own store with --db, or add --force"),
        Error::Stopped { ref reason_code, .. } if reason_code == "scope_revoked" => {
            anyhow!(
                "{error}; the token may sync none of its scopes, and needs a grant such as sync:weir/*"
            )
        }
        error => error.into(),
    }
}

fn tell_notices(update: &Update) {
    for Notice { id, reason_code, is_reset, .. } in &update.notices {
        let what = if *is_reset { "starts afresh" } else { "stops" };
        output::warn(format_args!("subscription {id:?} {what}: {reason_code}"));
    }
    for scope in &update.mismatched {
        output::warn(format_args!(
            "the rows of {scope:?} do not have the store's checksum, and are fetched again"
        ));
    }
    for Write { scope, rows, .. } in &update.lost {
        let key = rows.first().map_or("", |row| &row.key);
        output::warn(format_args!(
            "the store has gone back, so the write to {scope:?} at {key} is pending again"
        ));
    }
}
