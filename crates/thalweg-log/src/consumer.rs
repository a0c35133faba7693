use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use thalweg_wire::{Mutex, Pattern};

use crate::{
    Cursor, Error, Follow, Log, LogExt, Mark, Start,
    engine::{ConsumerRecord, random_key},
    holding::Holding,
};

/// A reader whose place is stored in the log, from [`LogExt::consumer`].
///
/// Delivery is at least once: events after the last [`commit`](Self::commit) come again.
///
/// Of all who [`follow`](Self::follow) one name, one holds it and gets its events. The others wait, and one
/// of them takes over once that follower is dropped, or has not been polled for a [lease](Self::with_lease).
#[derive(Clone, Debug)]
pub struct Consumer<L> {
    log: L,
    name: String,
    /// What it read when this handle was made. It may since have been removed, and made again for other streams.
    pattern: Pattern,
    /// Its place as this handle last knew it, with the mark of the latest page that it followed.
    known: Arc<Mutex<Cursor>>,
    /// The name under which this handle last held it, or asked to.
    holder: Arc<Mutex<Option<Arc<str>>>>,
    pub(crate) lease: Duration,
}

impl<L: Log> Consumer<L> {
    pub(crate) fn new(log: L, record: ConsumerRecord) -> Self {
        let known = Arc::new(Mutex::new(record.cursor));
        Self {
            log,
            name: record.name,
            pattern: record.pattern,
            known,
            holder: Arc::default(),
            lease: Duration::from_secs(15),
        }
    }

    /// How long its hold lasts, up to an hour: 15 s by default. An event may take two thirds of that to handle
    /// before another reader can take over and handle it too.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease: lease.clamp(Duration::from_millis(30), Duration::from_hours(1)), ..self }
    }

    /// Its stored place and its lag. Counting that takes a look at each of its streams.
    pub async fn info(&self) -> Result<ConsumerInfo, Error> {
        self.log.consumer_info(&self.name).await
    }

    /// Its stored place, from which this handle's commits count from now on.
    pub async fn resume(&self) -> Result<Cursor, Error> {
        Ok(self.reload().await?.cursor)
    }

    /// Follows its pattern from its stored place, whenever this is the one that holds it.
    pub async fn follow(&self) -> Result<Follow, Error>
    where
        L: Clone + 'static,
    {
        let follow = self.follow_from(self.reload().await?);
        let holder: Arc<str> = random_key()?.into();
        // A name that is shared is that of a follower which still lives, and has to be waited for like any other.
        let last = self.holder.lock().replace(holder.clone());
        let replaces = last.filter(|last| Arc::strong_count(last) == 1);
        Ok(follow.in_turns(
            Holding { consumer: self.clone(), holder, replaces, renewed_at: None }.turns(),
        ))
    }

    /// Takes hold of it for a lease, or renews this handle's hold. Returns `false` if another reader has it.
    ///
    /// A follower does this itself while it is polled. Call it to read without following, or to keep
    /// hold through a long event.
    pub async fn try_hold(&self) -> Result<bool, Error> {
        let fresh = random_key()?.into();
        let holder = self.holder.lock().get_or_insert(fresh).to_string();
        self.hold_as(&holder, None).await
    }

    /// Lets another reader take over at once. Dropping a follower sets this going too, but a process that is
    /// about to exit should await it.
    pub async fn release(&self) -> Result<(), Error> {
        let Some(holder) = self.holder.lock().as_deref().map(str::to_owned) else { return Ok(()) };
        self.change(ConsumerChange::Release { holder }).await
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
            pattern: Some(self.pattern.clone()),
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

    pub(crate) async fn change(&self, change: ConsumerChange) -> Result<(), Error> {
        self.log.update_consumer(&self.name, change).await
    }

    pub(crate) async fn hold_as(
        &self,
        holder: &str,
        replaces: Option<&str>,
    ) -> Result<bool, Error> {
        let (holder, replaces) = (holder.to_owned(), replaces.map(str::to_owned));
        match self
            .change(ConsumerChange::Hold {
                holder,
                lease_ms: self.lease.as_millis() as u64,
                replaces,
            })
            .await
        {
            Err(Error::ConsumerHeld { .. }) => Ok(false),
            held => held.map(|()| true),
        }
    }

    /// A follower from its stored place, if that is not where this handle has left it.
    pub(crate) async fn follow_if_moved(&self) -> Result<Option<Follow>, Error>
    where
        L: Clone + 'static,
    {
        let record = self.record().await?;
        let mut known = self.known.lock();
        if record.cursor.offset == known.offset {
            return Ok(None);
        }
        *known = record.cursor;
        Ok(Some(self.follow_from(record)))
    }

    fn follow_from(&self, record: ConsumerRecord) -> Follow
    where
        L: Clone + 'static,
    {
        let known = self.known.clone();
        let follow = Follow::new(self.log.clone(), record.pattern, record.cursor.into());
        follow.inspect_pages(move |next| known.lock().mark = next.mark)
    }

    async fn record(&self) -> Result<ConsumerRecord, Error> {
        let record = self.log.consumer_record(&self.name).await?;
        record.check_pattern(&self.pattern).map(|()| record)
    }

    async fn reload(&self) -> Result<ConsumerRecord, Error> {
        let record = self.record().await?;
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
        /// The streams that were read. It fails if the consumer is now for others.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pattern: Option<Pattern>,
    },
    /// Moves it anywhere.
    Reset(Start),
    /// Takes or renews a lease on it, unless another reader has one. That binds only those who ask.
    Hold {
        /// A name that no other reader will choose.
        holder: String,
        /// For how long, up to an hour.
        lease_ms: u64,
        /// An earlier name of the same reader, whose lease is no obstacle.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replaces: Option<String>,
    },
    /// Ends a reader's lease, if it has one.
    Release {
        /// The reader.
        holder: String,
    },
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
            _ => None,
        }
    }
}
