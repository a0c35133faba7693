mod table;

use std::{
    collections::BTreeMap,
    convert::Infallible,
    fmt,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use event_listener::Event;
use thalweg_wire::Mutex;

use self::table::MemoryTable;
use crate::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, FeedError, Guarantees, Push, Pushed, Queue,
    Selection, Ticket, UnitInfo, Verdict,
    engine::{self, UnitTable},
};

/// A [`Queue`] in memory, with the key `memory`. Clones share one queue.
#[derive(Clone)]
pub struct MemoryQueue {
    feeds: Arc<Mutex<BTreeMap<String, MemoryTable>>>,
    changed: Arc<Event>,
    now: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

impl MemoryQueue {
    /// An empty queue on the system's clock.
    pub fn new() -> Self {
        Self::with_clock(SystemTime::now)
    }

    /// An empty queue that asks `now` for the time.
    pub fn with_clock(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { feeds: Arc::default(), changed: Arc::default(), now: Arc::new(now) }
    }

    /// Runs `work` on a feed, which is an empty one if nothing was ever pushed to it.
    fn on<T>(
        &self,
        feed: &str,
        work: impl FnOnce(&mut MemoryTable, i64) -> Result<T, Infallible>,
    ) -> T {
        let (mut feeds, mut unknown) = (self.feeds.lock(), MemoryTable::default());
        let table = feeds.get_mut(feed).unwrap_or(&mut unknown);
        let now_ms =
            (self.now)().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
        let news = table.news;
        let Ok(done) = work(table, now_ms);
        if table.news != news {
            self.changed.notify(usize::MAX);
        }
        done
    }
}

impl Default for MemoryQueue {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryQueue").finish_non_exhaustive()
    }
}

#[async_trait]
impl Queue for MemoryQueue {
    fn backend(&self) -> &str {
        "memory"
    }

    async fn guarantees(&self) -> Result<Guarantees, FeedError> {
        Ok(Guarantees::FULL.durable(false))
    }

    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<Vec<Pushed>, FeedError> {
        engine::check_push(feed, &units)?;
        if !units.is_empty() {
            self.feeds.lock().entry(feed.to_owned()).or_default();
        }
        Ok(self.on(feed, |table, now_ms| table.push(&units, now_ms)))
    }

    async fn push_once(
        &self,
        feed: &str,
        sender: &str,
        sequence: i64,
        units: Vec<Push>,
    ) -> Result<bool, FeedError> {
        engine::check_push_once(feed, sender, &units)?;
        self.feeds.lock().entry(feed.to_owned()).or_default();
        Ok(self.on(feed, |table, now_ms| {
            let highest = table.senders.get(sender).copied();
            if highest < Some(sequence) {
                table.senders.insert(sender.to_owned(), sequence);
                _ = table.push(&units, now_ms);
            }
            Ok(highest <= Some(sequence))
        }))
    }

    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        Ok(self.on(feed, |table, now_ms| {
            engine::claim(table, &claim, now_ms)
                .map(|claimed| Claimed { news: table.news, ..claimed })
        }))
    }

    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        Ok(self.on(feed, |table, now_ms| engine::settle(table, &verdicts, now_ms)))
    }

    async fn wait_for_news(&self, feed: &str, news: i64) -> Result<(), FeedError> {
        loop {
            let changed = self.changed.listen();
            if self.on(feed, |table, _| Ok(table.news > news)) {
                return Ok(());
            }
            changed.await;
        }
    }

    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        Ok(self.on(feed, |table, now_ms| {
            engine::depth(now_ms, table.is_paused, |stage, due_ms| table.count(stage, due_ms))
        }))
    }

    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        Ok(self.feeds.lock().keys().cloned().collect())
    }

    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        Ok(self.on(feed, |table, _| engine::dead_letters(table, after, limit)))
    }

    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self.on(feed, |table, _| engine::redrive(table, &which)))
    }

    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self.on(feed, |table, _| engine::purge(table, &which)))
    }

    async fn inspect(&self, feed: &str, which: Selection) -> Result<Vec<UnitInfo>, FeedError> {
        Ok(self.on(feed, |table, now_ms| engine::inspect(table, which, now_ms)))
    }

    async fn cancel(&self, feed: &str, numbers: Vec<i64>) -> Result<u64, FeedError> {
        Ok(self.on(feed, |table, _| engine::cancel(table, &numbers)))
    }

    async fn set_paused(&self, feed: &str, is_paused: bool) -> Result<(), FeedError> {
        engine::check_push(feed, &[])?;
        self.feeds.lock().entry(feed.to_owned()).or_default().is_paused = is_paused;
        self.on(feed, |table, _| table.wake_claimants());
        Ok(())
    }
}
