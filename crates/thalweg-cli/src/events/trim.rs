use std::time::Duration;

use anyhow::{Result, bail};
use clap::{ArgGroup, Args};
use thalweg::log::{self, Log, Pattern};

use crate::{
    Global,
    output::{self, Progress, counted, say},
};

#[derive(Args)]
#[command(group = ArgGroup::new("cutoff").required(true))]
pub(crate) struct Trim {
    /// The streams: a name, in which * matches any text
    pattern: Pattern,

    /// Remove events up to and including this offset
    #[arg(long, value_name = "OFFSET", group = "cutoff")]
    through: Option<i64>,

    /// Remove events older than this, such as 30d or 12h
    #[arg(long, value_name = "AGE", group = "cutoff", value_parser = thalweg::sources::parse_duration)]
    older_than: Option<Duration>,

    /// Remove each stream's oldest events, until its payloads come to no more than this, such as 500MB
    #[arg(long, value_name = "SIZE", group = "cutoff")]
    max_size: Option<bytesize::ByteSize>,

    /// Remove even what a consumer or a route has yet to read
    #[arg(long)]
    force: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Trim {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let log = global.open().await?.log();
        super::warn_if_unmatched(&*log, &self.pattern, global).await;
        let progress = Progress::start("trimming".into());
        let trimmed = if let Some(offset) = self.through {
            log.trim(log::Trim::through(self.pattern, offset).force(self.force)).await?
        } else {
            let mut retention = log::Retention::new(self.pattern);
            retention.max_age = self.older_than;
            retention.max_size = self.max_size.map(|size| size.0);
            retention.force = self.force;
            retention.apply(&*log).await?
        };
        drop(progress);
        if self.json {
            output::say_json(&trimmed)?;
        } else if !global.quiet || trimmed.events > 0 {
            say!("trimmed {}", counted(trimmed.events, "event"))?;
        }
        for (name, &events) in &trimmed.overtaken {
            output::warn(format_args!(
                "consumer {name:?} has missed {}, and cannot read on until `thalweg consumer reset`",
                counted(events, "event")
            ));
        }
        tell_of_holders(&*log, &trimmed).await
    }
}

/// Stopping at a pinned consumer is what its pin asks for. Any other needs someone to decide.
async fn tell_of_holders(log: &dyn Log, trimmed: &log::Trimmed) -> Result<()> {
    if trimmed.held_by.is_empty() {
        return Ok(());
    }
    let mut pinned = log.consumer_records(&Pattern::all()).await?;
    pinned.retain(|consumer| consumer.pinned);
    let mut others = Vec::new();
    for name in &trimmed.held_by {
        if pinned.iter().any(|consumer| consumer.name == *name) {
            output::warn(format_args!(
                "kept what pinned consumer {name:?} has yet to read; --force removes it"
            ));
        } else {
            others.push(format!("{name:?}"));
        }
    }
    if !others.is_empty() {
        bail!(
            "refused to trim what consumer {} has yet to read; --force removes it, and \
             `thalweg consumer remove` forgets a consumer that is no longer used",
            others.join(" or ")
        );
    }
    Ok(())
}
