//! What must hold between the records of any store.

use std::collections::{HashMap, HashSet};

use thalweg_wire::{Checksum, StreamEvent, check_name, json};

use crate::Record;

/// Takes a store's records in order. Its memory grows only with the number of streams and feeds.
#[derive(Debug, Default)]
pub(crate) struct Audit {
    head: i64,
    newest: i64,
    last_unit: i64,
    floors: HashMap<String, i64>,
    /// Above this nothing was trimmed, so no offset may be missing.
    highest_floor: i64,
    feeds: HashSet<String>,
    /// Of the last event, partition, row and unit so far.
    offset: i64,
    created_at: i64,
    partition: String,
    key: String,
    number: i64,
    /// The last partition's checksum, less that of its rows so far.
    unaccounted: Checksum,
}

macro_rules! require {
    ($holds:expr, $($fault:tt)+) => {
        match $holds {
            true => {}
            false => return Err(format!($($fault)+)),
        }
    };
}

impl Audit {
    /// Fails by saying what is wrong.
    pub(crate) fn take(&mut self, record: &Record) -> Result<(), String> {
        match record {
            &Record::Head { head, created_at, last_unit, .. } => {
                (self.head, self.newest, self.last_unit) = (head, created_at, last_unit);
            }
            Record::Stream { name, floor, .. } => {
                require!(floor.offset <= self.head, "stream {name:?} is trimmed past the head");
                self.highest_floor = self.highest_floor.max(floor.offset);
                self.floors.insert(name.clone(), floor.offset);
            }
            Record::Event(event, _) => self.take_event(event)?,
            Record::Key { key, offsets, .. } => {
                let last = offsets.end.saturating_sub(1);
                require!(last <= self.head, "idempotency key {key:?} is past the head");
            }
            Record::Consumer(consumer) => {
                let name = &consumer.name;
                require!(consumer.cursor.offset <= self.head, "consumer {name:?} is past the head");
            }
            Record::Partition { table, scope, checksum, .. } => {
                self.end_partition()?;
                self.unaccounted = *checksum;
                self.partition = format!("scope {scope:?} of table {table:?}");
                self.key.clear();
            }
            Record::Row { key, value } => {
                let is_in_place = *key > self.key && check_name("key", key).is_ok();
                require!(is_in_place, "row {key:?} in {} is out of place", self.partition);
                let is_json = json::ROW_VALUE.validate(value.as_bytes()).is_ok();
                require!(is_json, "row {key:?} in {} is not JSON", self.partition);
                self.key.clone_from(key);
                self.unaccounted -= Checksum::of_row(key, value);
            }
            Record::Feed { name, .. } => _ = self.feeds.insert(name.clone()),
            &Record::Unit { ref feed, number, .. } => {
                let is_in_order = self.number < number && number <= self.last_unit;
                require!(is_in_order, "the number of unit {number} is out of order");
                require!(self.feeds.contains(feed), "unit {number} is in no known feed");
                self.number = number;
            }
        }
        Ok(())
    }

    fn take_event(&mut self, event: &StreamEvent) -> Result<(), String> {
        let StreamEvent { offset, created_at, .. } = *event;
        require!(offset > self.offset, "offset {offset} has two events");
        require!(offset <= self.head, "event {offset} is past the head");
        self.is_whole_through(offset - 1)?;
        let is_kept = self.floors.get(&event.stream).is_some_and(|&floor| floor < offset);
        require!(is_kept, "event {offset} is below its stream's floor");
        let is_in_order = (self.created_at..=self.newest).contains(&created_at);
        require!(is_in_order, "the time of event {offset} is out of order");
        let is_json = json::PAYLOAD.validate(&event.payload).is_ok();
        require!(is_json, "the payload of event {offset} is not JSON");
        (self.offset, self.created_at) = (offset, created_at);
        Ok(())
    }

    pub(crate) fn finish(&self) -> Result<(), String> {
        self.end_partition()?;
        self.is_whole_through(self.head)
    }

    fn end_partition(&self) -> Result<(), String> {
        require!(self.unaccounted == Checksum::default(), "{} fails its checksum", self.partition);
        Ok(())
    }

    fn is_whole_through(&self, last: i64) -> Result<(), String> {
        let known = self.offset.max(self.highest_floor);
        require!(known >= last, "the events from offset {} to {last} are missing", known + 1);
        Ok(())
    }
}
