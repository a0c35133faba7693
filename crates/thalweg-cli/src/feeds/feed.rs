use std::time::Duration;

use anyhow::{Result, ensure};
use chrono::DateTime;
use clap::{Args, Subcommand};
use thalweg::{
    Database,
    feed::{DeadLetters, Depth, Push, Queue, Unit, engine},
    routes::{Action, Route},
};

use crate::{
    Global,
    input_lines::InputLines,
    output::{Format, FormatArgs, Listing, counted, say},
};

#[derive(Subcommand)]
pub(crate) enum Feed {
    /// Add one unit for each line of standard input that is not blank
    Push {
        feed: String,
        /// How long before they are ready, such as 10m
        #[arg(long, value_parser = humantime::parse_duration)]
        delay: Option<Duration>,
    },
    /// List feeds with their depths
    List(FormatArgs),
    /// Count a feed's units: ready, delayed, in flight and dead
    Depth {
        feed: String,
        #[command(flatten)]
        format: FormatArgs,
    },
    /// List a feed's dead letters, with why each failed
    Dead {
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
}

impl Feed {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let database = match &self {
            _ if global.has_feeds_elsewhere() => global.open_or_imagine().await?,
            Self::Push { feed, .. } => {
                engine::check_push(feed, &[])?;
                global.open_or_create().await?
            }
            _ => global.open().await?,
        };
        let queue = database.queue();
        if let Self::Depth { feed, .. }
        | Self::Dead { feed, .. }
        | Self::Redrive(Choice { feed, .. })
        | Self::Purge(Choice { feed, .. }) = &self
        {
            check_exists(&database, feed).await?;
        }
        let (verb, count, noun) = match self {
            Self::List(format) => return depths(&*queue, queue.feeds().await?, format.get()).await,
            Self::Depth { feed, format } => return depths(&*queue, vec![feed], format.get()).await,
            Self::Dead { feed, format } => return dead_letters(&*queue, &feed, format.get()).await,
            Self::Push { feed, delay } => {
                ("pushed", push(&*queue, &feed, delay.unwrap_or_default()).await?, "unit")
            }
            Self::Redrive(choice) => {
                ("redrove", queue.redrive(&choice.feed, choice.which()).await?, "dead letter")
            }
            Self::Purge(choice) => {
                ("purged", queue.purge(&choice.feed, choice.which()).await?, "dead letter")
            }
        };
        if !global.quiet || count > 0 {
            say!("{verb} {}", counted(count, noun))?;
        }
        Ok(())
    }
}

/// A misspelt feed would otherwise look empty and in order for ever.
async fn check_exists(database: &Database, feed: &String) -> Result<()> {
    if database.queue().feeds().await?.contains(feed) {
        return Ok(());
    }
    let divert = Action::Divert(feed.clone());
    let leads_there =
        |route: &Route| route.feed == *feed || route.rules.iter().any(|rule| rule.action == divert);
    // A worker's token may not list routes.
    let routes = database.routes().routes().await.unwrap_or_default();
    ensure!(
        routes.iter().any(leads_there),
        "nothing has ever been pushed to feed {feed:?}; `thalweg feed list` names the feeds"
    );
    Ok(())
}

async fn push(queue: &dyn Queue, feed: &str, delay: Duration) -> Result<u64> {
    let (mut lines, mut count) = (InputLines::new(), 0);
    loop {
        let mut units = Vec::new();
        let has_more = lines.read_group(|number, line| {
            let unit = Unit::new(format!("line {number}"), line.to_vec());
            unit.check()?;
            units.push(Push::delayed(unit, delay));
            Ok(())
        });
        count += units.len() as u64;
        queue.push(feed, units).await.map_err(|error| lines.failed_to_store(error))?;
        if !has_more? {
            return Ok(count);
        }
    }
}

async fn depths(queue: &dyn Queue, feeds: Vec<String>, format: Format) -> Result<()> {
    let mut listing = Listing::new(format, &["name", "ready", "delayed", "in_flight", "dead"])?;
    for feed in feeds {
        let Depth { ready, delayed, in_flight, dead, .. } = queue.depth(&feed).await?;
        listing.row(&[
            (&feed).into(),
            ready.into(),
            delayed.into(),
            in_flight.into(),
            dead.into(),
        ])?;
    }
    Ok(listing.finish()?)
}

async fn dead_letters(queue: &dyn Queue, feed: &str, format: Format) -> Result<()> {
    let mut listing =
        Listing::new(format, &["number", "id", "attempts", "buried_at", "body", "reason"])?;
    // A table has room for a glimpse of each. The other formats give all.
    let fitted = |text: &str, most: usize| match text.char_indices().nth(most) {
        _ if format != Format::Table => text.to_owned(),
        Some((end, _)) => text[..end].replace('\n', " ") + "…",
        None => text.replace('\n', " "),
    };
    let mut after = 0;
    loop {
        let letters = queue.dead_letters(feed, after, 1000).await?;
        let Some(last) = letters.last() else { return Ok(listing.finish()?) };
        after = last.number;
        for letter in letters {
            listing.row(&[
                letter.number.into(),
                (&letter.unit.id).into(),
                u64::from(letter.attempts).into(),
                DateTime::from_timestamp(letter.buried_at, 0).into(),
                (&fitted(&String::from_utf8_lossy(&letter.unit.body), 40)).into(),
                (&fitted(&letter.reason, 200)).into(),
            ])?;
        }
    }
}
