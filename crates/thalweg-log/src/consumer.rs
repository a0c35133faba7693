use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use thalweg_wire::Pattern;

use crate::{Cursor, Error, Follow, Log, LogExt, Mark, Start, engine::ConsumerRecord};

/// A reader whose place is stored in the log, from [`LogExt::consumer`].
///
/// Delivery is at least once: events after the last [`commit`](Self::commit) come again. Handles
/// with the same name share a place, and do not divide the events between them.
#[derive(Clone, Debug)]
pub struct Consumer<L> {
    log: L,
    name: String,
    /// Its place as this handle last knew it, with the mark of the latest page that it followed.
    known: Arc<Mutex<Cursor>>,
}

impl<L: Log> Consumer<L> {
    pub(crate) fn new(log: L, record: ConsumerRecord) -> Self {
        Self { log, name: record.name, known: Arc::new(Mutex::new(record.cursor)) }
    }

    /// Its stored place and its lag. Counting that takes a look at each of its streams.
    pub async fn info(&self) -> Result<ConsumerInfo, Error> {
        self.log.consumer_info(&self.name).await
    }

    /// Its stored place, from which this handle's commits count from now on.
    pub async fn resume(&self) -> Result<Cursor, Error> {
        Ok(self.reload().await?.cursor)
    }

    /// Follows its pattern from its stored place.
    pub async fn follow(&self) -> Result<Follow, Error>
    where
        L: Clone + 'static,
    {
        let record = self.reload().await?;
        let known = self.known.clone();
        let follow = Follow::new(self.log.clone(), record.pattern, record.cursor.into());
        Ok(follow.inspect_pages(move |next| known.lock().mark = next.mark))
    }

    /// Records that everything up to `offset` is dealt with. An earlier offset changes nothing.
    ///
    /// It fails with [`Error::ConsumerMoved`] if someone has reset the consumer to an earlier place
    /// meanwhile, which committing would undo. [`follow`](Self::follow) it again then.
    pub async fn commit(&self, offset: i64) -> Result<(), Error> {
        let known = *self.known.lock();
        let advance = ConsumerChange::Advance {
            from: known.offset,
            to: offset,
            mark: known.mark,
            exclusive: false,
        };
        self.log.update_consumer(&self.name, advance).await?;
        let mut known = self.known.lock();
        known.offset = known.offset.max(offset);
        Ok(())
    }

    /// Moves it to `start`, backwards or forwards.
    pub async fn reset(&self, start: Start) -> Result<(), Error> {
        self.log.update_consumer(&self.name, ConsumerChange::Reset(start)).await?;
        self.reload().await.map(drop)
    }

    /// Pins or unpins it. See [`ConsumerInfo::pinned`].
    pub async fn set_pinned(&self, pinned: bool) -> Result<(), Error> {
        self.log.update_consumer(&self.name, ConsumerChange::Pin(pinned)).await
    }

    /// Forgets the consumer and its place.
    pub async fn remove(self) -> Result<(), Error> {
        self.log.update_consumer(&self.name, ConsumerChange::Remove).await
    }

    async fn reload(&self) -> Result<ConsumerRecord, Error> {
        let record = self.log.consumer_record(&self.name).await?;
        *self.known.lock() = record.cursor;
        Ok(record)
    }
}

/// A consumer as the log has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ConsumerInfo {
    /// Its name.
    pub name: String,
    /// The streams that it reads.
    pub pattern: Pattern,
    /// Its place.
    pub cursor: Cursor,
    /// Whether it is meant to hold trimming back, so that a trim that stops at it is no failure. On a
    /// server, only an administrator may then reset or remove it.
    pub pinned: bool,
    /// How many matching events lie beyond its place, the missed ones included.
    pub lag: u64,
    /// How many of those a forced trim has removed. It cannot read on until it is reset.
    #[serde(default)]
    pub missed: u64,
}

/// What [`Log::update_consumer`] can do. [`Consumer`] has a method for each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConsumerChange {
    /// Creates it. One that exists with the same pattern is left as it is.
    Create {
        /// The streams that it reads.
        pattern: Pattern,
        /// Its first place. By default the beginning, which must not have been trimmed.
        #[serde(default = "beginning")]
        start: Start,
        /// Whether it is pinned from the start.
        #[serde(default)]
        pinned: bool,
    },
    /// Moves it forward to this offset, from wherever it is.
    Commit(i64),
    /// Moves it forward, unless it was moved back or the log was restored since the events were read.
    Advance {
        /// Its place when reading began, or at the reader's last commit.
        from: i64,
        /// The last offset that is dealt with.
        to: i64,
        /// The mark of the cursor that came with the events.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
        mark: Option<Mark>,
        /// Whether it also fails if another reader has moved the consumer forward.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        exclusive: bool,
    },
    /// Moves it anywhere.
    Reset(Start),
    /// Pins or unpins it.
    Pin(bool),
    /// Removes it, if it exists.
    Remove,
}

fn beginning() -> Start {
    Start::BEGINNING
}

impl ConsumerChange {
    /// The mark that the log must have for this change to apply.
    pub fn mark(&self) -> Option<Mark> {
        match self {
            Self::Create { start, .. } | Self::Reset(start) => start.mark(),
            Self::Advance { mark, .. } => *mark,
            Self::Commit(_) | Self::Pin(_) | Self::Remove => None,
        }
    }
}
