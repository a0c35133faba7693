use anyhow::{Context, Result};
use chrono::DateTime;
use clap::Args;
use futures::TryStreamExt;
use thalweg::{
    tap::{Filter, Outcome, TapMessage},
    wire::Pattern,
};

use crate::{
    Global, outage,
    output::{self, counted, printable, say},
};

#[derive(Args)]
pub(crate) struct Tap {
    /// The streams: a name, in which * matches any text
    #[arg(default_value = "*")]
    pattern: Pattern,
    /// Only delivered, nobody, unaccepted, refused or unresolved; may be repeated
    #[arg(long)]
    outcome: Vec<Outcome>,
    /// Only what this station sent or took
    #[arg(long, value_name = "NAME")]
    station: Option<String>,
    /// Stop after this many messages
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Print one JSON object for each message
    #[arg(long)]
    json: bool,
}

impl Tap {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let database = global.open_or_imagine().await?;
        let client = outage::impatient_client(&database)
            .context("a tap watches a server; give its URL, as in --db http://127.0.0.1:7878")?;
        let mut filter = Filter::default().subject(self.pattern);
        (filter.outcomes, filter.station) = (self.outcome, self.station);
        let mut batches = client.tap(filter.clone());

        // The server begins with an empty batch, so the heading shows that the tap is live.
        batches.try_next().await?;
        if !self.json {
            row(["time (UTC)", "id", "subject", "size", "outcome", "from", "reached", "notes"])?;
        } else if !global.quiet {
            output::tell("the tap is live");
        }
        let mut left = self.limit.unwrap_or(usize::MAX);
        while left > 0 {
            let batch = match batches.try_next().await {
                Ok(batch) => batch.unwrap_or_default(),
                Err(problem) => {
                    let reopen = async || {
                        let mut batches = client.tap(filter.clone());
                        batches.try_next().await?;
                        Ok(batches)
                    };
                    batches = outage::wait_out(problem.into(), reopen).await?;
                    continue;
                }
            };
            for message in batch.messages.iter().take(left) {
                if self.json { output::say_json(message) } else { print(message) }?;
                left -= 1;
            }
            if let missed @ 1.. = batch.sampled_out + batch.dropped {
                output::warn(format_args!(
                    "too fast to show: passed over {}",
                    counted(missed, "message")
                ));
            }
        }
        Ok(())
    }
}

fn print(message: &TapMessage) -> Result<()> {
    let time = DateTime::from_timestamp_millis(message.t as i64).unwrap_or_default().time();
    let reached = match &message.to_stations {
        None => "not known".to_owned(),
        Some(stations) if stations.is_empty() => "none".to_owned(),
        Some(stations) => stations.join(", "),
    };
    let notes = [
        message.held.then(|| "held".to_owned()),
        message.diverted.as_ref().map(|feed| format!("diverted to {feed}")),
        message.reply_to.as_ref().map(|id| format!("caused by {id}")),
    ];
    row([
        &time.to_string(),
        &message.id,
        &message.subject,
        &message.size.to_string(),
        &message.outcome.to_string(),
        message.from_station.as_ref().unwrap_or(&message.from),
        &reached,
        &notes.into_iter().flatten().collect::<Vec<_>>().join(", "),
    ])
}

/// Rows come one at a time, so the widths are fixed, and a long cell pushes the rest along.
fn row([time, id, subject, size, outcome, from, reached, notes]: [&str; 8]) -> Result<()> {
    let line = format!(
        "{time:12}  {id:14}  {subject:24}  {size:>7}  {outcome:10}  {from:14}  {reached:14}  {notes}"
    );
    Ok(say!("{}", printable(line.trim_end()))?)
}
