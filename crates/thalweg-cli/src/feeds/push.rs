use std::time::Duration;

use anyhow::Result;
use clap::Args;
use thalweg::feed::{self, Queue, Unit, engine};

use crate::{
    input_lines::InputLines,
    output::{self, counted, say},
};

#[derive(Args)]
pub(crate) struct Push {
    /// The feed
    feed: String,

    /// How long before they are ready, such as 10m
    #[arg(long, value_parser = thalweg::sources::parse_duration)]
    delay: Option<Duration>,

    /// Units that share a key run one at a time, in order. A dead letter holds up its key
    #[arg(long)]
    key: Option<String>,

    /// Units of a higher priority are claimed first
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    priority: i16,

    /// Drop each unit if one with this unique key is waiting
    #[arg(long, value_name = "KEY")]
    unique_key: Option<String>,

    /// Print each unit's number, as one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Push {
    fn of(&self, unit: Unit) -> feed::Push {
        let mut push =
            feed::Push::delayed(unit, self.delay.unwrap_or_default()).priority(self.priority);
        push.key.clone_from(&self.key);
        push.unique_key.clone_from(&self.unique_key);
        push
    }

    /// Checks the names, before any store is made.
    pub(super) fn check(&self) -> Result<()> {
        Ok(engine::check_push(&self.feed, &[self.of(Unit::new("unit", Vec::new()))])?)
    }

    pub(super) async fn run(self, queue: &dyn Queue, is_quiet: bool) -> Result<()> {
        let mut lines = InputLines::new();
        let (mut stored, mut dropped) = (0, 0);
        loop {
            let mut units = Vec::new();
            let has_more = lines.read_group(|number, line| {
                let unit = Unit::new(format!("line {number}"), line.to_vec());
                unit.check()?;
                units.push(self.of(unit));
                Ok(())
            });
            let answers = queue.push(&self.feed, units).await;
            for pushed in answers.map_err(|error| lines.failed_to_store(error))? {
                stored += u64::from(!pushed.is_duplicate);
                dropped += u64::from(pushed.is_duplicate);
                if self.json {
                    output::say_json(&pushed)?;
                }
            }
            if !has_more? {
                break;
            }
        }
        match dropped {
            _ if self.json || is_quiet && stored == 0 => {}
            0 => say!("pushed {}", counted(stored, "unit"))?,
            _ => say!(
                "pushed {}, and dropped {}",
                counted(stored, "unit"),
                counted(dropped, "duplicate")
            )?,
        }
        Ok(())
    }
}
