use std::collections::{BTreeMap, btree_map::Entry};

use serde::Serialize;
use thalweg_log::{Batch, ConsumerChange, Cursor, Error, Event, engine::EventRef};
use thalweg_wire::{RESERVED_PREFIX, check_name, json};

use crate::{CommitError, Revision, Rows, change_event, change_stream};

/// Puts and deletes for one partition, applied in the order given.
#[derive(Clone, Debug)]
pub struct Changes {
    table: String,
    scope: String,
    expected: Vec<Revision>,
    /// A delete has an empty value, which no JSON is.
    rows: Rows,
    scratch: Vec<u8>,
}

impl Changes {
    /// No changes yet to this partition.
    pub fn new(table: impl Into<String>, scope: impl Into<String>) -> Result<Self, Error> {
        let (table, scope) = (table.into(), scope.into());
        check_name("table name", &table)?;
        check_name("name of the table's change stream", &change_stream(&table))?;
        check_name("scope", &scope)?;
        Ok(Self { table, scope, expected: Vec::new(), rows: Rows::default(), scratch: Vec::new() })
    }

    /// Makes the whole commit a conflict unless the partition is at `revision`. This holds even if
    /// no row here changes.
    pub fn expect(&mut self, revision: Revision) -> &mut Self {
        self.expected.push(revision);
        self
    }

    /// Sets a row to `value` as JSON.
    pub fn put<T: Serialize + ?Sized>(&mut self, key: &str, value: &T) -> Result<&mut Self, Error> {
        check_name("row key", key)?;
        self.rows.push(key, &json::ROW_VALUE.encode(value, &mut self.scratch)?);
        Ok(self)
    }

    /// Sets a row to JSON that is already serialised. It is validated, not encoded again.
    pub fn put_json(&mut self, key: &str, json: impl AsRef<[u8]>) -> Result<&mut Self, Error> {
        check_name("row key", key)?;
        self.rows.push(key, &json::ROW_VALUE.validate(json.as_ref())?);
        Ok(self)
    }

    /// Sets a row to JSON that is already serialised, or with `None` removes it.
    pub fn set_json(&mut self, key: &str, json: Option<&str>) -> Result<&mut Self, Error> {
        match json {
            Some(json) => self.put_json(key, json),
            None => self.delete(key),
        }
    }

    /// Removes a row, if there is one.
    pub fn delete(&mut self, key: &str) -> Result<&mut Self, Error> {
        check_name("row key", key)?;
        self.rows.push(key, "");
        Ok(self)
    }

    /// The partition's table.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The partition's scope.
    pub fn scope(&self) -> &str {
        &self.scope
    }

    /// Whether no row changes, so that the partition keeps its revision.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Each key with its new value, or with `None` for a delete.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Option<&str>)> {
        self.rows.iter().map(|(key, value)| (key, Some(value).filter(|json| !json.is_empty())))
    }

    /// For engines: whether the keys are in order, with none twice.
    pub fn is_in_order(&self) -> bool {
        self.iter().is_sorted_by(|earlier, later| earlier.0 < later.0)
    }

    /// For engines: fails if the partition, found at `actual`, was expected elsewhere.
    pub fn check(&self, actual: Revision) -> Result<(), CommitError> {
        match self.expected.iter().find(|&&expected| expected != actual) {
            Some(&expected) => Err(CommitError::Conflict {
                table: self.table.clone(),
                scope: self.scope.clone(),
                expected,
                actual,
            }),
            None => Ok(()),
        }
    }
}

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
        match self.partitions.entry((changes.table.clone(), changes.scope.clone())) {
            Entry::Vacant(place) => _ = place.insert(changes),
            Entry::Occupied(mut place) => {
                let earlier = place.get_mut();
                earlier.expected.extend(changes.expected);
                changes.rows.iter().for_each(|(key, value)| earlier.rows.push(key, value));
            }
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
        let advance =
            ConsumerChange::Advance { from, to: to.offset, mark: to.mark, exclusive: true };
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
        let mut public = self
            .partitions()
            .filter(|changes| !changes.is_empty() && !changes.table.starts_with(RESERVED_PREFIX))
            .peekable();
        while let Some(changes) = public.next() {
            let ends_table = public.peek().is_none_or(|next| next.table != changes.table);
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
