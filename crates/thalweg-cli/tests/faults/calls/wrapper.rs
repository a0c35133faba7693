//! The memory engines, with one fault.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::SystemTime,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use thalweg::{feed::*, log::*, store::*};

use crate::layers::hurried_clock;

type Result<T, E = thalweg::log::Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    None,
    /// This call fails, and so do the `outage` after it, without effect.
    Fail {
        call: usize,
        takes_effect: bool,
        outage: usize,
    },
    SkipsAnOffset,
    TakesStaleTickets,
    StoresHalfABatch,
    StoresHalfAPass,
    StoresWhatItRefuses,
    ForgetsPushes,
    /// From replicas.
    HidesAChange,
}

pub(super) struct Faulty {
    pub(super) store: MemoryStore,
    pub(super) queue: MemoryQueue,
    fault: Fault,
    calls: AtomicUsize,
    is_hurried: Arc<AtomicBool>,
    /// The latest claim of each unit.
    tickets: Mutex<HashMap<i64, Ticket>>,
}

/// An error as an engine gives it, when it has done nothing and when it cannot say.
trait Failure {
    fn of(cause: StorageError, takes_effect: bool) -> Self;
}

impl Failure for thalweg::log::Error {
    fn of(cause: StorageError, _: bool) -> Self {
        cause.into()
    }
}

impl Failure for AppendError {
    fn of(cause: StorageError, takes_effect: bool) -> Self {
        if takes_effect { Self::Unknown(cause) } else { Self::Refused(cause.into()) }
    }
}

impl Failure for CommitError {
    fn of(cause: StorageError, takes_effect: bool) -> Self {
        AppendError::of(cause, takes_effect).into()
    }
}

impl Failure for FeedError {
    fn of(cause: StorageError, _: bool) -> Self {
        Self::new(FeedErrorKind::Retryable, cause.message)
    }
}

fn failure<E: Failure>(takes_effect: bool) -> E {
    E::of(StorageError::new(StorageErrorKind::Unavailable, "a fault"), takes_effect)
}

impl Faulty {
    pub(super) fn new(fault: Fault) -> Self {
        let (is_hurried, hurried) = (Arc::<AtomicBool>::default(), hurried_clock());
        let (flag, start) = (is_hurried.clone(), SystemTime::now());
        let queue =
            MemoryQueue::with_clock(move || if flag.load(Relaxed) { hurried() } else { start });
        let (store, calls, tickets) = Default::default();
        Self { store, queue, fault, calls, is_hurried, tickets }
    }

    pub(super) fn calls(&self) -> usize {
        self.calls.load(Relaxed)
    }

    /// Until this, the queue's time stands still, so that each run makes the same calls.
    pub(super) fn hurry(&self) {
        self.is_hurried.store(true, Relaxed);
    }

    async fn call<T, E: Failure>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let number = self.calls.fetch_add(1, Relaxed);
        match self.fault {
            Fault::Fail { call, takes_effect: true, .. } if number == call => {
                work.await.and(Err(failure(true)))
            }
            Fault::Fail { call, outage, .. } if (call..=call + outage).contains(&number) => {
                Err(failure(false))
            }
            _ => work.await,
        }
    }
}

#[async_trait]
impl Log for Faulty {
    async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        match self.fault {
            Fault::StoresHalfABatch => {
                let mut half = Batch::new();
                for event in batch.events().take(batch.len() / 2) {
                    half.push(Event::from_json(event.stream, event.payload)?)?;
                }
                self.store.append(half).await.and(Err(failure(true)))
            }
            Fault::StoresWhatItRefuses => self.store.append(batch).await.and(Err(failure(false))),
            _ => self.call(self.store.append(batch)).await,
        }
    }

    async fn read(&self, read: Read) -> Result<Page> {
        let mut page = self.call(self.store.read(read)).await?;
        page.events.retain(|event| match self.fault {
            Fault::SkipsAnOffset => {
                !event.stream.starts_with("events/") || !event.payload.ends_with(b",1]")
            }
            Fault::HidesAChange => {
                !String::from_utf8_lossy(&event.payload).contains("\"scope\":\"weir/b")
            }
            _ => true,
        });
        Ok(page)
    }

    async fn head(&self) -> Result<i64> {
        self.call(self.store.head()).await
    }

    async fn wait_past(&self, offset: i64) -> Result<()> {
        self.call(self.store.wait_past(offset)).await
    }

    async fn streams(&self, pattern: &Pattern) -> Result<Vec<StreamInfo>> {
        self.call(self.store.streams(pattern)).await
    }

    async fn tag_at(&self, stream: &str, offset: i64) -> Result<Tag> {
        self.call(self.store.tag_at(stream, offset)).await
    }

    async fn consumers(&self, names: &Pattern) -> Result<Vec<ConsumerInfo>> {
        self.call(self.store.consumers(names)).await
    }

    async fn update_consumer(&self, name: &str, change: ConsumerChange) -> Result<()> {
        self.call(self.store.update_consumer(name, change)).await
    }

    async fn trim(&self, trim: Trim) -> Result<Trimmed> {
        self.call(self.store.trim(trim)).await
    }
}

#[async_trait]
impl Store for Faulty {
    async fn commit(&self, mut commit: Commit) -> Result<Committed, CommitError> {
        if self.fault == Fault::StoresHalfAPass && commit.consumer_change().is_none() {
            let whole = std::mem::take(&mut commit);
            for changes in whole.partitions().filter(|changes| changes.scope() != "weir/c") {
                commit.add(changes.clone());
            }
        }
        self.call(self.store.commit(commit)).await
    }

    async fn scan(&self, scan: Scan) -> Result<RowPage> {
        self.call(self.store.scan(scan)).await
    }

    async fn partitions(&self, request: Partitions) -> Result<Vec<Partition>> {
        self.call(self.store.partitions(request)).await
    }
}

#[async_trait]
impl Queue for Faulty {
    fn backend(&self) -> &str {
        self.queue.backend()
    }

    async fn push(&self, feed: &str, mut units: Vec<Push>) -> Result<Vec<Pushed>, FeedError> {
        units.retain(|_| self.fault != Fault::ForgetsPushes);
        self.call(self.queue.push(feed, units)).await
    }

    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        let claimed = self.call(self.queue.claim(feed, claim)).await?;
        self.tickets
            .lock()
            .extend(claimed.leases.iter().map(|one| (one.ticket.number, one.ticket)));
        Ok(claimed)
    }

    async fn settle(
        &self,
        feed: &str,
        mut verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        if self.fault == Fault::TakesStaleTickets {
            verdicts
                .iter_mut()
                .for_each(|(ticket, _)| *ticket = self.tickets.lock()[&ticket.number]);
        }
        self.call(self.queue.settle(feed, verdicts)).await
    }

    async fn wait_for_news(&self, feed: &str, news: i64) -> Result<(), FeedError> {
        self.call(self.queue.wait_for_news(feed, news)).await
    }

    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        self.call(self.queue.depth(feed)).await
    }

    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        self.call(self.queue.feeds()).await
    }

    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        self.call(self.queue.dead_letters(feed, after, limit)).await
    }

    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        self.call(self.queue.redrive(feed, which)).await
    }

    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        self.call(self.queue.purge(feed, which)).await
    }
}
