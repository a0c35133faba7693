use serde::{Deserialize, Serialize};
use thalweg_wire::Pattern;

use crate::{Cursor, Error, Follow, Log, LogExt, Start};

/// A reader whose place is stored in the log, from [`LogExt::consumer`].
///
/// Delivery is at least once: events after the last [`commit`](Self::commit) come again. Handles
/// with the same name share a place, and do not divide the events between them.
#[derive(Clone, Debug)]
pub struct Consumer<L> {
    log: L,
    name: String,
}

impl<L: Log> Consumer<L> {
    pub(crate) fn new(log: L, name: &str) -> Self {
        Self { log, name: name.to_owned() }
    }

    /// Its stored place and its lag.
    pub async fn info(&self) -> Result<ConsumerInfo, Error> {
        self.log.consumer_info(&self.name).await
    }

    /// Follows its pattern from its stored place.
    pub async fn follow(&self) -> Result<Follow, Error>
    where
        L: Clone + 'static,
    {
        let info = self.info().await?;
        Ok(Follow::new(self.log.clone(), info.pattern, info.cursor.into()))
    }

    /// Records that everything up to `offset` is dealt with. An earlier offset changes nothing.
    pub async fn commit(&self, offset: i64) -> Result<(), Error> {
        self.log.update_consumer(&self.name, ConsumerChange::Commit(offset)).await
    }

    /// Moves it to `start`, backwards or forwards.
    pub async fn reset(&self, start: Start) -> Result<(), Error> {
        self.log.update_consumer(&self.name, ConsumerChange::Reset(start)).await
    }

    /// While it is pinned, only a forced trim removes events that it has yet to commit.
    pub async fn set_pinned(&self, pinned: bool) -> Result<(), Error> {
        self.log.update_consumer(&self.name, ConsumerChange::Pin(pinned)).await
    }

    /// Forgets the consumer and its place.
    pub async fn remove(self) -> Result<(), Error> {
        self.log.update_consumer(&self.name, ConsumerChange::Remove).await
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
    /// Whether trimming waits for it.
    pub pinned: bool,
    /// How many matching events are kept beyond its place.
    pub lag: u64,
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
        /// Its first place.
        #[serde(default)]
        start: Start,
        /// Whether it is pinned from the start.
        #[serde(default)]
        pinned: bool,
    },
    /// Moves it forward to this offset.
    Commit(i64),
    /// Moves it anywhere.
    Reset(Start),
    /// Pins or unpins it.
    Pin(bool),
    /// Removes it, if it exists.
    Remove,
}
