use std::io::{self, BufWriter, Write};

use anyhow::Result;
use clap::Args;
use thalweg::log::{Batch, Event, Log};

use crate::{Global, input_lines::InputLines, output};

#[derive(Args)]
pub(crate) struct Publish {
    /// The stream
    stream: String,

    /// The payload. Without it, each line of standard input is one, up to the first bad line
    #[arg(allow_negative_numbers = true)]
    json: Option<String>,

    /// A key for the log to carry
    #[arg(long)]
    key: Option<String>,

    /// The offset of the event that caused this one
    #[arg(long, value_name = "OFFSET")]
    parent: Option<i64>,

    /// Makes it safe to repeat: for 24 hours the same key stores nothing, and prints the first
    /// offset
    #[arg(long, value_name = "KEY", requires = "json")]
    idempotency_key: Option<String>,

    /// Publish only if the stream's last event is at this offset; 0 if it has had none
    #[arg(long, value_name = "OFFSET", requires = "json")]
    expect_last: Option<i64>,
}

impl Publish {
    /// Prints the offset of each event, once it is stored.
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        // Checked before the store is opened, so that a mistake creates none.
        let mut batch = Batch::new();
        batch.push(self.event(self.json.as_deref().unwrap_or("null").as_bytes())?)?;
        if let Some(key) = &self.idempotency_key {
            batch.idempotency_key(key)?;
        }
        if let Some(offset) = self.expect_last {
            batch.expect_last(&self.stream, offset)?;
        }
        let log = global.open_or_create().await?.log();
        if self.json.is_some() {
            return append(&*log, batch).await;
        }

        let mut lines = InputLines::new();
        loop {
            let mut batch = Batch::new();
            let has_more =
                lines.read_group(|_, line| Ok(batch.push(self.event(line)?).map(drop)?));
            if !batch.is_empty() {
                append(&*log, batch).await.map_err(|error| lines.failed_to_store(error))?;
            }
            if !has_more? {
                return Ok(());
            }
        }
    }

    fn event<'a>(&'a self, json: &'a [u8]) -> Result<Event<'a>> {
        let mut event = Event::from_json(&self.stream, json).map_err(|error| {
            match serde_json::from_slice::<serde::de::IgnoredAny>(json) {
                Err(_) if json.first().is_some_and(u8::is_ascii_alphabetic) => {
                    anyhow::anyhow!("{error}; text needs quotes, as in '\"hello\"'")
                }
                _ => error.into(),
            }
        })?;
        if let Some(key) = &self.key {
            event = event.with_key(key);
        }
        Ok(self.parent.into_iter().fold(event, Event::with_parent))
    }
}

async fn append(log: &dyn Log, batch: Batch) -> Result<()> {
    let mut offsets = log.append(batch).await?.offsets;
    let mut out = BufWriter::new(io::stdout().lock());
    let printed =
        offsets.try_for_each(|offset| writeln!(out, "{offset}")).and_then(|()| out.flush());
    match printed.map_err(Into::into) {
        // The rest of the input is still to be published, whether or not anyone reads the offsets.
        Err(error) if output::is_broken_pipe(&error) => Ok(()),
        printed => printed,
    }
}
