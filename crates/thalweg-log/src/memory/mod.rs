mod state;

use std::{
    fmt,
    ops::Range,
    sync::{Arc, MutexGuard},
    time::SystemTime,
};

use async_trait::async_trait;
use thalweg_wire::{Mutex, Pattern};

use self::state::State;
use crate::{
    AppendError, Appended, Batch, ConsumerChange, ConsumerInfo, Error, Log, Page, Read,
    StorageError, StreamInfo, Tag, Trim, Trimmed,
    engine::{self, Admission, Clock, ConsumerRecord, EventRef, Watermark},
};

/// A [`Log`] in memory, for tests and for events that need not outlive the process.
///
/// Clones share one log.
#[derive(Clone, Default)]
pub struct MemoryLog {
    state: Arc<Mutex<State>>,
    head: Arc<Watermark>,
    clock: Clock,
}

impl MemoryLog {
    /// An empty log on the system's clock.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty log that asks `now` for the time.
    pub fn with_clock(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Clock::new(now), ..Self::default() }
    }
}

impl fmt::Debug for MemoryLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryLog").field("head", &self.head.get()).finish_non_exhaustive()
    }
}

/// One commit to a [`MemoryLog`], for an engine built on it. Readers see its events when it drops.
#[derive(Debug)]
pub struct MemoryWriter<'a> {
    state: MutexGuard<'a, State>,
    head: &'a Watermark,
    now: i64,
    tag: Tag,
}

impl<'a> MemoryWriter<'a> {
    /// Locks `log` for a commit.
    pub fn begin(log: &'a MemoryLog) -> Result<Self, StorageError> {
        let tag = engine::random_tag()?;
        Ok(Self { state: log.state.lock(), head: &log.head, now: log.clock.seconds(), tag })
    }

    /// The last offset given out.
    pub fn head(&self) -> i64 {
        self.state.head
    }

    /// Appends an event, unchecked.
    pub fn push(&mut self, event: EventRef<'_>) {
        self.state.push(event, self.now, self.tag);
    }

    /// The offsets that were stored under an idempotency key, if it still counts.
    pub fn recall(&mut self, key: &str) -> Option<Range<i64>> {
        self.state.recall(key, self.now)
    }

    /// Notes the offsets that are stored under an idempotency key.
    pub fn remember(&mut self, key: &str, offsets: Range<i64>) {
        self.state.remember(key, offsets, self.now);
    }

    /// Changes a consumer, or fails and changes nothing.
    pub fn update_consumer(&mut self, name: &str, change: &ConsumerChange) -> Result<(), Error> {
        self.state.update_consumer(name, change, self.now * 1000)
    }
}

impl Drop for MemoryWriter<'_> {
    fn drop(&mut self) {
        self.head.raise(self.state.head);
    }
}

#[async_trait]
impl Log for MemoryLog {
    async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        let admission = Admission::of(&batch)?;
        let mut writer = MemoryWriter::begin(self).map_err(Error::from)?;
        if let Some(offsets) = admission.idempotency_key.and_then(|key| writer.recall(key)) {
            return Ok(Appended::repeated(offsets));
        }
        admission.check(admission.streams().map(|stream| writer.state.last_offset(stream)))?;
        let first = writer.head() + 1;
        batch.events().for_each(|event| writer.push(event));
        let offsets = first..writer.head() + 1;
        if let Some(key) = admission.idempotency_key {
            writer.remember(key, offsets.clone());
        }
        Ok(Appended::stored(offsets))
    }

    async fn read(&self, read: Read) -> Result<Page, Error> {
        let page = self.state.lock().read(&read)?;
        Ok(page.finish())
    }

    async fn head(&self) -> Result<i64, Error> {
        Ok(self.head.get())
    }

    async fn wait_past(&self, offset: i64) -> Result<(), Error> {
        self.head.wait_past(offset).await;
        Ok(())
    }

    async fn streams(&self, pattern: &Pattern) -> Result<Vec<StreamInfo>, Error> {
        Ok(self.state.lock().streams(pattern))
    }

    async fn tag_at(&self, stream: &str, offset: i64) -> Result<Tag, Error> {
        self.state.lock().tag_at(stream, offset)
    }

    async fn consumers(&self, names: &Pattern) -> Result<Vec<ConsumerInfo>, Error> {
        Ok(self.state.lock().consumers(names))
    }

    async fn consumer_records(&self, names: &Pattern) -> Result<Vec<ConsumerRecord>, Error> {
        Ok(self.state.lock().consumer_records(names))
    }

    async fn update_consumer(&self, name: &str, change: ConsumerChange) -> Result<(), Error> {
        self.state.lock().update_consumer(name, &change, self.clock.millis())
    }

    async fn trim(&self, trim: Trim) -> Result<Trimmed, Error> {
        Ok(self.state.lock().trim(&trim, self.clock.seconds()))
    }
}
