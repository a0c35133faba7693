//! The rules of the log as pure functions, for those who write an engine.
//!
//! An engine fetches, lets these decide, and writes. Programs that only use a log need none of it.

mod admission;
mod consumers;
mod outbox;
mod paging;
mod trimming;
mod watermark;

use std::{
    fmt,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

pub use admission::{Admission, remembered_since};
pub use consumers::{ConsumerRecord, Hold, Missed};
pub use outbox::{Drained, OutboxRow};
pub use paging::{Floor, PageBuilder, Snapshot, check_floors, resolve};
pub use trimming::{Due, Trimming};
pub use watermark::Watermark;

pub use crate::memory::MemoryWriter;
use crate::{StorageError, StorageErrorKind, StreamEvent, Tag};

/// An event that is ready to store, borrowed from a batch or from an engine's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventRef<'a> {
    /// The stream's name.
    pub stream: &'a str,
    /// The key, if it has one.
    pub key: Option<&'a str>,
    /// The offset of its cause, if it names one.
    pub parent: Option<i64>,
    /// Compact JSON.
    pub payload: &'a [u8],
}

impl<'a> From<&'a StreamEvent> for EventRef<'a> {
    fn from(event: &'a StreamEvent) -> Self {
        let StreamEvent { stream, key, parent, payload, .. } = event;
        Self { stream, key: key.as_deref(), parent: *parent, payload }
    }
}

impl EventRef<'_> {
    /// The event as a reader gets it.
    #[inline]
    pub fn at(self, offset: i64, created_at: i64) -> StreamEvent {
        let mut event = StreamEvent::new(offset, self.stream, self.payload.to_vec(), created_at);
        event.key = self.key.map(str::to_owned);
        event.parent = self.parent;
        event
    }
}

/// An engine's one source of time.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    /// A clock that asks `now`.
    pub fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    /// Milliseconds since the Unix epoch.
    pub fn millis(&self) -> i64 {
        (self.0)().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
    }

    /// Seconds since the Unix epoch.
    pub fn seconds(&self) -> i64 {
        self.millis() / 1000
    }
}

impl Default for Clock {
    fn default() -> Self {
        Self::new(SystemTime::now)
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Clock")
    }
}

/// A new tag. It comes from the operating system, because a generator inside the process would
/// repeat itself when a whole machine is restored from a snapshot.
pub fn random_tag() -> Result<Tag, StorageError> {
    getrandom::u64().map(|bits| Tag(bits as i64)).map_err(|error| {
        StorageError::new(StorageErrorKind::Other, format!("cannot get a random number: {error}"))
    })
}

/// An idempotency key that nobody else will choose.
pub fn random_key() -> Result<String, crate::Error> {
    Ok(String::from(random_tag()?) + &String::from(random_tag()?))
}
