use async_trait::async_trait;
use auto_impl::auto_impl;
use serde::{Deserialize, Serialize};
use thalweg_wire::Pattern;

use crate::{
    AppendError, Appended, Batch, ConsumerChange, ConsumerInfo, Error, Follow, Page, Read, Start,
    Trim, Trimmed,
    engine::{ConsumerRecord, Missed},
};

/// What an engine provides. [`LogExt`](crate::LogExt) builds publishing, following and consumers
/// on it, and `thalweg-testkit` checks an implementation against these rules.
#[async_trait]
#[auto_impl(Arc)]
pub trait Log: Send + Sync {
    /// Stores a batch whole, and returns once it is as durable as the engine makes things.
    ///
    /// Dropping the future does not take the batch back.
    async fn append(&self, batch: Batch) -> Result<Appended, AppendError>;

    /// Reads one page.
    async fn read(&self, read: Read) -> Result<Page, Error>;

    /// The last offset given out, or 0 if none has been.
    async fn head(&self) -> Result<i64, Error>;

    /// Waits until the head may be past `offset`, whichever process writes.
    ///
    /// It returns at once if that is so already, so no wake-up can be missed. It may return early.
    async fn wait_past(&self, offset: i64) -> Result<(), Error>;

    /// The matching streams that have ever had an event, by name.
    async fn streams(&self, pattern: &Pattern) -> Result<Vec<StreamInfo>, Error>;

    /// The tag of the commit that wrote the last event of `stream` at or before `offset`, or the
    /// log's own tag if there is no such event. Below the stream's floor it is [`Error::Trimmed`].
    ///
    /// The answer for an offset up to the head never changes, unless the log is restored from a
    /// backup or replaced. A reader that keeps it beside its offset can therefore tell.
    async fn tag_at(&self, stream: &str, offset: i64) -> Result<Tag, Error>;

    /// The consumers whose names match, by name.
    async fn consumers(&self, names: &Pattern) -> Result<Vec<ConsumerInfo>, Error>;

    /// The same without their lags, so that the cost does not grow with the number of streams.
    async fn consumer_records(&self, names: &Pattern) -> Result<Vec<ConsumerRecord>, Error> {
        let record = |ConsumerInfo { name, pattern, cursor, pinned, .. }| ConsumerRecord {
            name,
            pattern,
            cursor,
            pinned,
            missed: Missed::default(),
            hold: None,
        };
        Ok(self.consumers(names).await?.into_iter().map(record).collect())
    }

    /// Creates, moves or removes a consumer. A [release](ConsumerChange::Release) should go ahead even if its
    /// future is dropped after one poll, perhaps outside any runtime.
    async fn update_consumer(&self, name: &str, change: ConsumerChange) -> Result<(), Error>;

    /// Removes old events.
    async fn trim(&self, trim: Trim) -> Result<Trimmed, Error>;

    /// For a log that has a quicker way than reading and waiting, as a server that pushes events does:
    /// what [`LogExt::follow`](crate::LogExt::follow) is to use.
    fn follower(&self, _pattern: &Pattern, _start: Start) -> Option<Follow> {
        None
    }
}

/// A stream's size and bounds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StreamInfo {
    /// Its name.
    pub name: String,
    /// How many of its events are kept.
    pub events: u64,
    /// The offset of the oldest one kept, if any is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<i64>,
    /// The offset of its newest event, even if that was trimmed.
    pub last: i64,
    /// The offset of the last event trimmed from it, or 0.
    pub floor: i64,
}

impl StreamInfo {
    /// A stream that keeps `events` events, at the offsets `kept` (first and last), above `floor`.
    pub fn new(name: String, events: u64, kept: Option<(i64, i64)>, floor: i64) -> Self {
        let (first, last) = kept.unzip();
        Self { name, events, first, last: last.unwrap_or(floor), floor }
    }
}

/// A random number that marks one commit. See [`Log::tag_at`].
///
/// In JSON it is hexadecimal text, since many readers keep only 53 bits of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Tag(pub i64);

impl From<Tag> for String {
    fn from(tag: Tag) -> Self {
        format!("{:016x}", tag.0)
    }
}

impl TryFrom<String> for Tag {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(|bits| Self(bits as i64))
    }
}
