use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args};
use thalweg::log::{self, Pattern};

use crate::{
    Global,
    output::{self, counted, say},
};

#[derive(Args)]
#[command(group = ArgGroup::new("cutoff").required(true))]
pub(crate) struct Trim {
    /// The streams: a name, or a prefix and *
    pattern: Pattern,

    /// Remove events up to and including this offset
    #[arg(long, value_name = "OFFSET", group = "cutoff")]
    through: Option<i64>,

    /// Remove events older than this, such as 30d or 12h
    #[arg(long, value_name = "AGE", group = "cutoff", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,

    /// Remove even what a pinned consumer has yet to read
    #[arg(long)]
    force: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Trim {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let trim = match self.older_than {
            Some(age) => log::Trim::older_than(self.pattern, age),
            None => log::Trim::through(self.pattern, self.through.unwrap_or(0)),
        };
        let trimmed = global.open().await?.log().trim(trim.force(self.force)).await?;
        if self.json {
            return output::say_json(&trimmed);
        }
        for name in &trimmed.held_by {
            output::warn(format_args!(
                "kept what pinned consumer {name:?} has yet to read; --force removes it"
            ));
        }
        if !global.quiet || trimmed.events > 0 {
            say!("trimmed {}", counted(trimmed.events, "event"))?;
        }
        Ok(())
    }
}
