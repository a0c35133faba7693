//! The kinds of call, and how many items a second each comes to.

use std::{
    fmt::{self, Write},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{TryStreamExt, future::try_join_all};
use thalweg::{
    Database,
    feed::{Claim, Push, Unit, Verdict},
    formats::{Reader, Window},
    ingest::Query,
    log::{Batch, Event, Pattern, Read, Start},
};

use super::filling::{SEED_READINGS, SEED_SERIES};
use crate::{data::minute, payload::payload, race::Setup};

const A_RUN: Duration = Duration::from_secs(2);
const A_PAGE: usize = 1000;

#[derive(Clone, Copy)]
pub(super) enum Work {
    Append(usize),
    /// A file of new readings for the caller's own source.
    Ingest,
    /// Each is pushed, claimed and finished.
    Units(usize),
    KeyedUnit,
    /// From a random offset.
    ReadEvents,
    ReadSeries,
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Append(events) => write!(f, "Events, {events} a call"),
            Self::Ingest => write!(f, "Readings, {A_PAGE} a pass"),
            Self::Units(units) => write!(f, "Units, {units} a call"),
            Self::KeyedUnit => write!(f, "Units of one key"),
            Self::ReadEvents => write!(f, "Events read"),
            Self::ReadSeries => write!(f, "Readings read"),
        }
    }
}

/// One series, from its `first` minute.
pub(super) async fn ingest(
    database: &Database,
    source: &str,
    first: usize,
    readings: usize,
) -> Result<usize> {
    let mut file = "time,stage\n".to_owned();
    for n in first..first + readings {
        writeln!(file, "{:?},{}.{:02}", minute(n), fastrand::u32(..500), fastrand::u32(..100))?;
    }
    let pass =
        Reader::new(source, Default::default()).read(file.as_bytes())?.into_pass(Window::File)?;
    Ok(database.target().submit(&pass).await?.counts.new as usize)
}

async fn work_off(database: &Database, feed: &str, units: Vec<Push>) -> Result<usize> {
    let queue = database.queue();
    let count = queue.push(feed, units).await?.len();
    let leases = queue.claim(feed, Claim::new(count, Duration::from_secs(30), 5)).await?.leases;
    let stale = queue
        .settle(feed, leases.iter().map(|lease| (lease.ticket, Verdict::Done)).collect())
        .await?;
    Ok(leases.len() - stale.len())
}

impl Work {
    /// Returns how many items were done.
    pub(super) async fn once(self, database: &Database, caller: usize) -> Result<usize> {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        static PASSES: AtomicUsize = AtomicUsize::new(0);
        let (call, log) = (CALLS.fetch_add(1, Relaxed), database.log());
        let unit = |n| Push::from(Unit::new("u", payload(call + n).into()));
        match self {
            Self::Append(events) => {
                let mut batch = Batch::new();
                for n in 0..events {
                    batch.push(Event::from_json(
                        format!("gauges/{}", caller % 10),
                        payload(call + n),
                    )?)?;
                }
                Ok(log.append(batch).await?.offsets.count())
            }
            Self::Ingest => {
                ingest(
                    database,
                    &format!("s{caller}"),
                    PASSES.fetch_add(1, Relaxed) * A_PAGE,
                    A_PAGE,
                )
                .await
            }
            Self::Units(units) => work_off(database, "jobs", (0..units).map(unit).collect()).await,
            Self::KeyedUnit => work_off(database, "keyed", vec![unit(0).key("k")]).await,
            Self::ReadEvents => {
                let start = Start::After(fastrand::i64(0..log.head().await?));
                Ok(log
                    .read(Read::new(Pattern::all()).start(start).max_events(A_PAGE))
                    .await?
                    .events
                    .len())
            }
            Self::ReadSeries => {
                let all: Vec<_> =
                    Query::new(SEED_SERIES).stream(&*database.target()).try_collect().await?;
                ensure!(all.len() == SEED_READINGS, "the series has {} readings", all.len());
                Ok(all.len())
            }
        }
    }

    /// The median of some runs, in which `callers` are spread over `databases`.
    pub(super) async fn rate(
        self,
        databases: &[Database],
        callers: usize,
        setup: &Setup,
    ) -> Result<f64> {
        let mut rates = Vec::new();
        for _ in 0..setup.runs {
            let (began, length) = (Instant::now(), A_RUN / setup.shrink as u32);
            let call_on = |caller: usize| async move {
                let mut items = 0;
                while items == 0 || began.elapsed() < length {
                    items += self.once(&databases[caller % databases.len()], caller).await?;
                }
                anyhow::Ok(items)
            };
            let items: usize = try_join_all((0..callers).map(call_on)).await?.into_iter().sum();
            rates.push(items as f64 / began.elapsed().as_secs_f64());
        }
        rates.sort_by(f64::total_cmp);
        Ok(rates[rates.len() / 2])
    }
}
