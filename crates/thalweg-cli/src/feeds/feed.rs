use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use thalweg::{
    Database,
    feed::{DeadLetters, Depth, Queue},
    routes::{Action, Route},
};

use super::{
    push::Push,
    units::{Units, dead_letters},
};
use crate::{
    Global,
    output::{Format, FormatArgs, Listing, counted, say},
};

#[derive(Subcommand)]
pub(crate) enum Feed {
    /// Add one unit for each line of standard input that is not blank
    Push(Push),
    /// List feeds with their depths
    List(FormatArgs),
    /// Count a feed's units: ready, delayed, in flight, dead, and blocked behind their key
    Depth {
        /// The feed
        feed: String,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Show the units that are running or waiting, or those with some numbers
    Units(Units),
    /// Delete units that are waiting
    Cancel {
        /// The feed
        feed: String,
        /// Their numbers, as `feed units` and `feed push --json` give them
        #[arg(value_name = "NUMBER", required = true)]
        numbers: Vec<i64>,
    },
    /// Have workers take no more of a feed's units. Those that are running go on
    Pause {
        /// The feed
        feed: String,
    },
    /// End a pause
    Resume {
        /// The feed
        feed: String,
    },
    /// List a feed's dead letters, with why each failed
    Dead {
        /// The feed
        feed: String,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// Make dead letters ready again, with their attempts forgotten
    Redrive(Choice),
    /// Delete dead letters
    Purge(Choice),
}

#[derive(Args)]
pub(crate) struct Choice {
    /// The feed
    feed: String,
    /// Their numbers, as `feed dead` lists them
    #[arg(value_name = "NUMBER", required_unless_present = "all")]
    numbers: Vec<i64>,

    /// All of the feed's dead letters
    #[arg(long, conflicts_with = "numbers")]
    all: bool,
}

impl Choice {
    fn which(&self) -> DeadLetters {
        if self.all { DeadLetters::All } else { DeadLetters::Numbered(self.numbers.clone()) }
    }

    /// The `count` of those that were found, if that is all that were named.
    fn check(&self, verb: &str, count: u64) -> Result<u64> {
        let asked = self.numbers.iter().collect::<std::collections::HashSet<_>>().len() as u64;
        ensure!(
            self.all || count == asked,
            "{verb} {count} of {asked}: the rest are no dead letters of this feed, as `thalweg feed dead` shows"
        );
        Ok(count)
    }
}

impl Feed {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        if let Self::Push(push) = &self {
            push.check()?;
        }
        let database = match &self {
            Self::Push(_) if global.has_feeds_elsewhere() => {
                global.warn_if_unsynced(global.open_or_imagine().await?).await
            }
            _ if global.has_feeds_elsewhere() => global.open_or_imagine().await?,
            Self::Push(_) => global.open_or_create().await?,
            _ => global.open().await?,
        };
        let queue = database.queue();
        if let Self::Depth { feed, .. }
        | Self::Dead { feed, .. }
        | Self::Units(Units { feed, .. })
        | Self::Cancel { feed, .. }
        | Self::Pause { feed }
        | Self::Resume { feed }
        | Self::Redrive(Choice { feed, .. })
        | Self::Purge(Choice { feed, .. }) = &self
        {
            ensure!(is_known(&database, feed).await?, unknown(feed));
        }
        let (verb, count, noun) = match self {
            Self::List(format) => return depths(&*queue, queue.feeds().await?, format.get()).await,
            Self::Depth { feed, format } => return depths(&*queue, vec![feed], format.get()).await,
            Self::Dead { feed, format } => return dead_letters(&*queue, &feed, format.get()).await,
            Self::Push(push) => return push.run(&*queue, global.quiet).await,
            Self::Units(units) => return units.run(&*queue).await,
            Self::Pause { feed } => return Ok(queue.set_paused(&feed, true).await?),
            Self::Resume { feed } => return Ok(queue.set_paused(&feed, false).await?),
            Self::Cancel { feed, numbers } => {
                ("cancelled", cancel(&*queue, &feed, numbers).await?, "unit")
            }
            Self::Redrive(choice) => {
                let count = queue.redrive(&choice.feed, choice.which()).await?;
                ("redrove", choice.check("redrove", count)?, "dead letter")
            }
            Self::Purge(choice) => {
                let count = queue.purge(&choice.feed, choice.which()).await?;
                ("purged", choice.check("purged", count)?, "dead letter")
            }
        };
        if !global.quiet || count > 0 {
            say!("{verb} {}", counted(count, noun))?;
        }
        Ok(())
    }
}

/// A misspelt feed would otherwise look empty and in order for ever.
pub(super) async fn is_known(database: &Database, feed: &String) -> Result<bool> {
    if database.queue().feeds().await?.contains(feed) {
        return Ok(true);
    }
    let divert = Action::Divert(feed.clone());
    let leads_there =
        |route: &Route| route.feed == *feed || route.rules.iter().any(|rule| rule.action == divert);
    // A worker's token may not list routes.
    let routes = database.routes().routes().await.unwrap_or_default();
    Ok(routes.iter().any(leads_there))
}

pub(super) fn unknown(feed: &str) -> String {
    format!("nothing has ever been pushed to feed {feed:?}; `thalweg feed list` names the feeds")
}

async fn cancel(queue: &dyn Queue, feed: &str, mut numbers: Vec<i64>) -> Result<u64> {
    numbers.sort_unstable();
    numbers.dedup();
    let asked = numbers.len() as u64;
    let count = queue.cancel(feed, numbers).await?;
    ensure!(
        count == asked,
        "cancelled {count} of {}: only one that is waiting can be, and `thalweg feed units` shows the rest",
        counted(asked, "unit")
    );
    Ok(count)
}

async fn depths(queue: &dyn Queue, feeds: Vec<String>, format: Format) -> Result<()> {
    let mut listing = Listing::new(
        format,
        &["name", "ready", "delayed", "in_flight", "dead", "blocked", "paused"],
    )?;
    for feed in feeds {
        let Depth { ready, delayed, in_flight, dead, blocked, is_paused, .. } =
            queue.depth(&feed).await?;
        listing.row(&[
            (&feed).into(),
            ready.into(),
            delayed.into(),
            in_flight.into(),
            dead.into(),
            blocked.into(),
            is_paused.into(),
        ])?;
    }
    Ok(listing.finish()?)
}
