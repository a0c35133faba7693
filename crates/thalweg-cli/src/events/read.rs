use std::io::{self, BufWriter, Write};

use anyhow::Result;
use clap::Args;
use thalweg::log::{self, LogExt, Pattern, Start};

use crate::Global;

#[derive(Args)]
pub(crate) struct Read {
    /// The streams: a name, or a prefix and *
    pattern: Pattern,

    /// Begin after this offset. It is an error if later events were trimmed [default: the oldest
    /// kept]
    #[arg(long, value_name = "OFFSET", value_parser = clap::value_parser!(i64).range(0..))]
    after: Option<i64>,

    /// Keep printing events as they are published
    #[arg(long, short)]
    follow: bool,

    /// Go on from where this consumer stopped, and record what is printed
    #[arg(long, value_name = "NAME", conflicts_with = "after")]
    consumer: Option<String>,

    /// Stop after this many events
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
}

impl Read {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let log = global.open().await?.log();
        let mut read = log::Read::new(self.pattern.clone())
            .start(self.after.map_or(Start::Oldest, Start::After));
        let mut consumer = None;
        if let Some(name) = &self.consumer {
            let opened = consumer.insert(log.consumer(name, self.pattern).await?);
            read = read.start(opened.info().await?.cursor);
        }

        let mut out = BufWriter::with_capacity(64 << 10, crate::output::stdout());
        let mut left = self.limit.unwrap_or(usize::MAX);
        let mut following = self.follow.then(|| log.follow(read.pattern.clone(), read.start));
        while left > 0 {
            let mut events = match &mut following {
                Some(following) => following.next_page().await?,
                None => {
                    let page = log.read(read.clone().max_events(left.min(4096))).await?;
                    read = read.start(page.next);
                    if page.is_last() {
                        left = page.events.len();
                    }
                    page.events
                }
            };
            events.truncate(left);
            left -= events.len();
            for event in &events {
                serde_json::to_writer(&mut out, event).map_err(io::Error::from)?;
                out.write_all(b"\n")?;
            }
            // Printed first and recorded second, so that an event may come twice but never not at
            // all.
            out.flush()?;
            if let Some((consumer, last)) = consumer.as_ref().zip(events.last()) {
                consumer.commit(last.offset).await?;
            }
        }
        Ok(())
    }
}
