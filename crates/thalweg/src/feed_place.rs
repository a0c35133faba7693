//! A store remembers whether its feeds are on NATS.
//!
//! Its routes keep one place in the log, whoever runs them. If two processes disagreed on where the feeds
//! are, one would copy units to where the other's workers never look.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use thalweg_feed::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, FeedError, FeedErrorKind, Guarantees, Push,
    Pushed, Queue, Selection, Ticket, UnitInfo, Verdict,
};
use thalweg_store::{Changes, Scan, Store};

use crate::OpenError;

/// The partition has a row while the feeds are on NATS, and is empty otherwise.
const TABLE: &str = "thalweg/feed-place";
const SCOPE: &str = "all";
const KEY: &str = "nats";

/// How soon a process that is running notices that the feeds have moved.
const RECHECK: Duration = Duration::from_secs(1);

async fn is_on_nats(store: &dyn Store) -> Result<bool, thalweg_log::Error> {
    Ok(!store.scan(Scan::new(TABLE, SCOPE)).await?.rows.is_empty())
}

/// Fails if that would leave units behind in `own`, the store's own feeds.
pub(crate) async fn move_to_nats(store: &dyn Store, own: &dyn Queue) -> Result<(), OpenError> {
    for feed in own.feeds().await.map_err(OpenError::engine)? {
        let depth = own.depth(&feed).await.map_err(OpenError::engine)?;
        let units = depth.unfinished() + depth.blocked;
        if units > 0 {
            return Err(OpenError::UnitsInStore { feed, units });
        }
    }
    remember(store, true).await
}

pub(crate) async fn move_to_store(store: &dyn Store) -> Result<(), OpenError> {
    remember(store, false).await
}

async fn remember(store: &dyn Store, on_nats: bool) -> Result<(), OpenError> {
    if is_on_nats(store).await.map_err(OpenError::engine)? == on_nats {
        return Ok(());
    }
    let mut changes = Changes::new(TABLE, SCOPE).map_err(OpenError::engine)?;
    let changed = if on_nats { changes.put(KEY, &true) } else { changes.delete(KEY) };
    changed.map_err(OpenError::engine)?;
    store.commit(changes.into()).await.map(drop).map_err(OpenError::engine)
}

/// A store's own feeds, which refuse to be used while its feeds are on NATS. The check is made here, and
/// not on opening, so that whoever has no use for feeds need not name them.
pub(crate) struct OwnFeeds {
    store: Arc<dyn Store>,
    queue: Arc<dyn Queue>,
    checked_at: Mutex<Option<Instant>>,
}

impl OwnFeeds {
    pub(crate) fn new(store: Arc<dyn Store>, queue: Arc<dyn Queue>) -> Self {
        Self { store, queue, checked_at: Mutex::default() }
    }

    async fn checked(&self) -> Result<&dyn Queue, FeedError> {
        let checked_at = || self.checked_at.lock().unwrap_or_else(PoisonError::into_inner);
        if checked_at().is_some_and(|at| at.elapsed() < RECHECK) {
            return Ok(&*self.queue);
        }
        let is_on_nats = is_on_nats(&*self.store).await.map_err(|error| {
            let kind =
                if error.is_transient() { FeedErrorKind::Retryable } else { FeedErrorKind::Fatal };
            FeedError::new(kind, error.to_string())
        })?;
        if is_on_nats {
            let reason = "this store's feeds are on NATS; give its URL with --feed-url, or move them \
                          back by starting a worker or a server with `--feed-url store`";
            return Err(FeedError::new(FeedErrorKind::Fatal, reason));
        }
        *checked_at() = Some(Instant::now());
        Ok(&*self.queue)
    }
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl Queue for OwnFeeds {
    fn backend(&self) -> &str {
        self.queue.backend()
    }

    async fn guarantees(&self) -> Result<Guarantees, FeedError> {
        self.queue.guarantees().await
    }

    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<Vec<Pushed>, FeedError> {
        self.checked().await?.push(feed, units).await
    }

    async fn push_once(
        &self,
        feed: &str,
        sender: &str,
        sequence: i64,
        units: Vec<Push>,
    ) -> Result<bool, FeedError> {
        self.checked().await?.push_once(feed, sender, sequence, units).await
    }

    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        self.checked().await?.claim(feed, claim).await
    }

    /// Work that is in hand may always be finished.
    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        self.queue.settle(feed, verdicts).await
    }

    async fn wait_for_news(&self, feed: &str, news: i64) -> Result<(), FeedError> {
        self.queue.wait_for_news(feed, news).await
    }

    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        self.checked().await?.depth(feed).await
    }

    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        self.checked().await?.feeds().await
    }

    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        self.checked().await?.dead_letters(feed, after, limit).await
    }

    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        self.checked().await?.redrive(feed, which).await
    }

    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        self.checked().await?.purge(feed, which).await
    }

    async fn inspect(&self, feed: &str, which: Selection) -> Result<Vec<UnitInfo>, FeedError> {
        self.checked().await?.inspect(feed, which).await
    }

    async fn cancel(&self, feed: &str, numbers: Vec<i64>) -> Result<u64, FeedError> {
        self.checked().await?.cancel(feed, numbers).await
    }

    async fn set_paused(&self, feed: &str, is_paused: bool) -> Result<(), FeedError> {
        self.checked().await?.set_paused(feed, is_paused).await
    }
}
