use std::collections::{BTreeMap, btree_map::Entry};

use thalweg_log::{Batch, ConsumerChange, Cursor, Error, Event, engine::EventRef};
use thalweg_wire::RESERVED_PREFIX;

use crate::{ChangeEvent, Changes, change_event};

/// Row changes and events that apply together or not at all. It is plain data: nothing is locked
/// while one is being built.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    partitions: BTreeMap<(String, String), Changes>,
    events: Batch,
    consumer: Option<(String, ConsumerChange)>,
}

impl Commit {
    /// A commit that does nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds changes to a partition, after any that it already has for the same one.
    pub fn add(&mut self, changes: Changes) -> &mut Self {
        match self.partitions.entry((changes.table().to_owned(), changes.scope().to_owned())) {
            Entry::Vacant(place) => _ = place.insert(changes),
            Entry::Occupied(place) => place.into_mut().append(changes),
        }
        self
    }

    /// Adds an event to publish.
    pub fn publish(&mut self, event: Event<'_>) -> Result<&mut Self, Error> {
        self.events.push(event)?;
        Ok(self)
    }

    /// Makes the commit safe to send twice. For 24 hours, any commit or batch with the same key applies
    /// nothing and is confirmed as [`repeated`](crate::Committed::repeated), whatever it expects.
    pub fn idempotency_key(&mut self, key: impl Into<String>) -> Result<&mut Self, Error> {
        self.events.idempotency_key(key)?;
        Ok(self)
    }

    /// Moves a consumer from the offset `from` to `to`, so that what was made of those events is stored
    /// exactly once. If the consumer is elsewhere, the commit is refused with [`Error::ConsumerMoved`].
    pub fn advance_consumer(
        &mut self,
        name: impl Into<String>,
        from: i64,
        to: Cursor,
    ) -> &mut Self {
        let advance = ConsumerChange::Advance {
            from,
            to: to.offset,
            mark: to.mark,
            exclusive: true,
            pattern: None,
        };
        self.consumer = Some((name.into(), advance));
        self
    }

    /// Whether it changes no row, publishes nothing and moves no consumer.
    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
            && self.consumer.is_none()
            && self.partitions().all(Changes::is_empty)
    }

    /// For engines: its idempotency key, which is looked up before anything else is checked.
    pub fn get_idempotency_key(&self) -> Option<&str> {
        self.events.get_idempotency_key()
    }

    /// For engines: the consumer that it moves, and how.
    pub fn consumer_change(&self) -> Option<(&str, &ConsumerChange)> {
        self.consumer.as_ref().map(|(name, change)| (name.as_str(), change))
    }

    /// The changes to each partition, by table and then scope.
    pub fn partitions(&self) -> impl Iterator<Item = &Changes> {
        self.partitions.values()
    }

    /// For engines: hands `write` every event that the commit appends, in order.
    ///
    /// Change events are derived from the rows one at a time, so a large commit is never held
    /// twice.
    pub fn write_events<E>(
        &self,
        mut write: impl FnMut(EventRef<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut spare = String::new();
        self.write_packed_events(|event| {
            let payload =
                ChangeEvent::unpack(event.payload, &mut spare).expect("it was just packed");
            write(EventRef { payload, ..event })
        })
    }

    /// The same, but readings are left packed. An engine that stores those gives each payload to
    /// [`ChangeEvent::unpack`] when it is read.
    #[doc(hidden)]
    pub fn write_packed_events<E>(
        &self,
        mut write: impl FnMut(EventRef<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut public = self
            .partitions()
            .filter(|changes| !changes.is_empty() && !changes.table().starts_with(RESERVED_PREFIX))
            .peekable();
        while let Some(changes) = public.next() {
            let ends_table = public.peek().is_none_or(|next| next.table() != changes.table());
            change_event::derive(changes, ends_table, &mut write)?;
        }
        self.events.events().try_for_each(write)
    }
}

impl From<Changes> for Commit {
    fn from(changes: Changes) -> Self {
        let mut commit = Self::new();
        commit.add(changes);
        commit
    }
}
