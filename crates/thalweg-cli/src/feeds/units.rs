//! Listing a feed's units.

use anyhow::Result;
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use clap::Args;
use thalweg::feed::{Queue, Selection, UnitInfo, UnitStatus, engine::MAX_LISTED};

use crate::output::{Field, Format, FormatArgs, Listing};

const COLUMNS: [&str; 8] = ["number", "status", "id", "key", "priority", "attempts", "due", "body"];

#[derive(Args)]
pub(crate) struct Units {
    /// The feed
    pub(super) feed: String,

    /// Only these units. One that is done, cancelled or purged is shown as gone
    #[arg(value_name = "NUMBER", conflicts_with_all = ["status", "limit"])]
    numbers: Vec<i64>,

    /// Only those that are in_flight, ready, delayed, blocked or dead
    #[arg(long, value_parser = status_named)]
    status: Option<UnitStatus>,

    /// The most to show of each status
    #[arg(long, value_name = "COUNT", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=MAX_LISTED as i64))]
    limit: u16,

    #[command(flatten)]
    format: FormatArgs,
}

fn status_named(name: &str) -> Result<UnitStatus, &'static str> {
    let found = UnitStatus::ALL.into_iter().find(|status| status.to_string() == name);
    found.ok_or("it is in_flight, ready, delayed, blocked or dead")
}

impl Units {
    pub(super) async fn run(self, queue: &dyn Queue) -> Result<()> {
        let format = self.format.get();
        let is_wanted = |status: &UnitStatus| self.status.is_none_or(|one| one == *status);
        let first_of = |status| Selection::First(self.limit.into(), status);
        let selections: Vec<_> = match self.numbers.is_empty() {
            true => UnitStatus::ALL.into_iter().filter(is_wanted).map(first_of).collect(),
            false => self.numbers.iter().copied().map(Selection::Number).collect(),
        };
        let mut listing = Listing::new(format, &COLUMNS)?;
        for selection in selections {
            let units = queue.inspect(&self.feed, selection).await?;
            if let (Selection::Number(number), []) = (selection, &units[..]) {
                let mut row = COLUMNS.map(|_| Field::from(None::<i64>));
                row[0] = number.into();
                row[1] = "gone".into();
                listing.row(&row)?;
            }
            for UnitInfo { number, unit, status, key, priority, attempts, due_in, .. } in units {
                let due = due_in.and_then(|wait| {
                    Utc::now().checked_add_signed(TimeDelta::from_std(wait).ok()?)
                });
                listing.row(&[
                    number.into(),
                    (&status.to_string()).into(),
                    (&unit.id).into(),
                    key.as_ref().into(),
                    i64::from(priority).into(),
                    u64::from(attempts).into(),
                    due.map(|due| due.trunc_subsecs(0)).into(),
                    (&fitted(format, &String::from_utf8_lossy(&unit.body), 40)).into(),
                ])?;
            }
        }
        Ok(listing.finish()?)
    }
}

/// A table has room for a glimpse of each. The other formats give all.
fn fitted(format: Format, text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        _ if format != Format::Table => text.to_owned(),
        Some((end, _)) => text[..end].replace('\n', " ") + "…",
        None => text.replace('\n', " "),
    }
}

pub(super) async fn dead_letters(queue: &dyn Queue, feed: &str, format: Format) -> Result<()> {
    let mut listing =
        Listing::new(format, &["number", "id", "attempts", "buried_at", "body", "reason", "key"])?;
    let mut after = 0;
    loop {
        let letters = queue.dead_letters(feed, after, MAX_LISTED).await?;
        let Some(last) = letters.last() else { return Ok(listing.finish()?) };
        after = last.number;
        for letter in letters {
            listing.row(&[
                letter.number.into(),
                (&letter.unit.id).into(),
                u64::from(letter.attempts).into(),
                DateTime::from_timestamp(letter.buried_at, 0).into(),
                (&fitted(format, &String::from_utf8_lossy(&letter.unit.body), 40)).into(),
                (&fitted(format, &letter.reason, 200)).into(),
                letter.key.as_ref().into(),
            ])?;
        }
    }
}
