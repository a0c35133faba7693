use std::{
    io::{self, BufWriter, Write},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use thalweg::log::{self, Consumer, Error, Follow, Log, LogExt, Pattern, Start, StreamEvent};
use tokio::time::{Instant, sleep};

use crate::{Global, outage, output, signals::Signals};

const PAGE_EVENTS: usize = 4096;
/// Short, since a task renews it however slowly the output is taken.
const LEASE: Duration = Duration::from_secs(6);
/// What a shell gives for a process that Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

#[derive(Args)]
pub(crate) struct Read {
    /// The streams: a name, in which * matches any text
    pattern: Pattern,

    /// Begin after this offset. It is an error if later events were trimmed [default: the oldest
    /// kept]
    #[arg(long, value_name = "OFFSET", value_parser = clap::value_parser!(i64).range(0..))]
    after: Option<i64>,

    /// Keep printing events as they are published, and wait for a server that is away
    #[arg(long, short)]
    follow: bool,

    /// Go on from where this consumer stopped, and record what is printed. Of several readers, one holds
    /// it, and another that follows takes over when that one ends
    #[arg(long, value_name = "NAME", conflicts_with = "after")]
    consumer: Option<String>,

    /// Let a new consumer begin at the oldest event kept, though earlier ones were trimmed
    #[arg(long, requires = "consumer")]
    oldest: bool,

    /// Stop after this many events
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
}

impl Read {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let database = global.open().await?;
        let log: Arc<dyn Log> = match outage::impatient_client(&database) {
            Some(client) if self.follow => Arc::new(client),
            _ => database.log(),
        };
        super::warn_if_unmatched(&*log, &self.pattern, global).await;
        let Some(consumer) = self.open_consumer(&log).await? else {
            return self.print(log, None).await;
        };
        self.take_hold(&consumer).await?;
        let renewing = tokio::spawn(renew(consumer.clone(), Signals::listen()?));
        let printed = self.print(log, Some(consumer.clone())).await;
        renewing.abort();
        // If this fails, the hold runs out.
        _ = tokio::time::timeout(LEASE, consumer.release()).await;
        printed
    }

    async fn take_hold(&self, consumer: &Consumer<Arc<dyn Log>>) -> Result<()> {
        if consumer.try_hold().await? {
            return Ok(());
        }
        let held = Error::ConsumerHeld { name: self.consumer.clone().unwrap_or_default() };
        output::tell(format_args!("{held}; waiting to take over"));
        // A reader that was killed has lost its hold by then.
        let deadline = Instant::now() + LEASE + LEASE / 3;
        while !self.follow && !consumer.try_hold().await? {
            ensure!(Instant::now() < deadline, held);
            sleep(LEASE / 30).await;
        }
        Ok(())
    }

    async fn print(
        &self,
        log: Arc<dyn Log>,
        consumer: Option<Consumer<Arc<dyn Log>>>,
    ) -> Result<()> {
        let mut read = log::Read::new(self.pattern.clone())
            .start(self.after.map_or(Start::Oldest, Start::After));
        if let Some(consumer) = &consumer {
            read = read.start(consumer.resume().await?);
        } else if self.follow {
            // A server that is away from the start is an error, since its address may be wrong.
            log.head().await?;
        }
        let mut reader = Reader { log, read, consumer, follows: self.follow, following: None };

        let mut out = BufWriter::with_capacity(64 << 10, crate::output::stdout());
        let mut left = self.limit.unwrap_or(usize::MAX);
        while left > 0 {
            let (mut events, is_last) = reader.next_page(left).await?;
            events.truncate(left);
            left = if is_last { 0 } else { left - events.len() };
            for event in &events {
                serde_json::to_writer(&mut out, event).map_err(io::Error::from)?;
                out.write_all(b"\n")?;
            }
            // Printed first and recorded second, so that an event may come twice but never not at
            // all.
            out.flush()?;
            if let Some(last) = events.last() {
                reader.commit(last.offset).await?;
            }
        }
        Ok(())
    }

    async fn open_consumer(&self, log: &Arc<dyn Log>) -> Result<Option<Consumer<Arc<dyn Log>>>> {
        let Some(name) = &self.consumer else { return Ok(None) };
        let start = if self.oldest { Start::Oldest } else { Start::BEGINNING };
        match log.consumer_from(name, self.pattern.clone(), start).await {
            Err(error) => Err(explain_trimmed_beginning(error, "consumer", name)),
            Ok(consumer) => Ok(Some(consumer.with_lease(LEASE))),
        }
    }
}

/// Keeps hold until a signal ends the process. That is done here, since the reader may be blocked on its output.
async fn renew(consumer: Consumer<Arc<dyn Log>>, mut signals: Signals) {
    let renewing = async {
        loop {
            sleep(LEASE / 3).await;
            // The reader's own calls show what is wrong.
            _ = consumer.try_hold().await;
        }
    };
    tokio::select! {
        () = renewing => {}
        () = signals.next() => {}
    }
    _ = tokio::time::timeout(LEASE / 6, consumer.release()).await;
    std::process::exit(INTERRUPTED);
}

/// The error for a new consumer or route, which names the way on if its beginning was trimmed.
pub(crate) fn explain_trimmed_beginning(error: Error, kind: &str, name: &str) -> anyhow::Error {
    match error {
        Error::Trimmed { stream, floor, .. } => anyhow!(
            "the new {kind} {name:?} would miss events: stream {stream:?} is trimmed through offset \
             {floor}; --oldest begins at the oldest event kept"
        ),
        error => error.into(),
    }
}

struct Reader {
    log: Arc<dyn Log>,
    /// Its start is the place after the last page.
    read: log::Read,
    consumer: Option<Consumer<Arc<dyn Log>>>,
    follows: bool,
    following: Option<Follow>,
}

impl Reader {
    /// The next events, and whether they are the last.
    async fn next_page(&mut self, wanted: usize) -> Result<(Vec<StreamEvent>, bool), Error> {
        if !self.follows {
            // It may have been suspended for longer than its lease.
            if let Some(consumer) = &self.consumer
                && !consumer.try_hold().await?
            {
                return Err(Error::ConsumerHeld { name: consumer.info().await?.name });
            }
            let page = self.log.read(self.read.clone().max_events(wanted.min(PAGE_EVENTS))).await?;
            self.read.start = page.next.into();
            let is_last = page.is_last();
            return Ok((page.events, is_last));
        }
        loop {
            let error = match self.follow_on().await {
                Ok(events) => return Ok((events, false)),
                Err(error) => error,
            };
            self.following = None;
            // A read from the old place, which also shows if the store was restored meanwhile.
            let probe = async || match self.log.read(self.read.clone().max_events(1)).await {
                // Another reader may have taken the consumer far past that. If not, following it tells.
                Err(Error::Trimmed { .. }) if self.consumer.is_some() => Ok(()),
                read => read.map(drop),
            };
            outage::wait_out(error, probe).await?;
        }
    }

    async fn follow_on(&mut self) -> Result<Vec<StreamEvent>, Error> {
        let following = match (&mut self.following, &self.consumer) {
            (Some(following), _) => following,
            (none, Some(consumer)) => none.insert(consumer.follow().await?),
            (none, None) => {
                none.insert(self.log.follow(self.read.pattern.clone(), self.read.start))
            }
        };
        let events = following.next_page().await;
        if let Some(cursor) = following.cursor() {
            self.read.start = cursor.into();
        }
        events
    }

    async fn commit(&mut self, offset: i64) -> Result<(), Error> {
        let Some(consumer) = &self.consumer else { return Ok(()) };
        let committed = match consumer.commit(offset).await {
            Err(error) if self.follows => {
                outage::wait_out(error, async || consumer.commit(offset).await).await
            }
            committed => committed,
        };
        match committed {
            Err(error @ Error::ConsumerMoved { .. }) if self.follows => {
                output::warn(format_args!("{error}; going on from there"));
                self.following = None;
                Ok(())
            }
            committed => committed,
        }
    }
}
