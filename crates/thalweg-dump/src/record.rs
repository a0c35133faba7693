use std::ops::Range;

use thalweg_feed::engine::{Content, State};
use thalweg_log::{
    StreamEvent, Tag,
    engine::{ConsumerRecord, Floor},
};
use thalweg_wire::Checksum;

/// One thing that a store holds. A dump gives them in the order of these variants, and names in the
/// order of their bytes. A load must fail at a kind that it does not know.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Record {
    /// The counters, once.
    Head {
        /// The log's own tag.
        tag: Tag,
        /// The last offset given out.
        head: i64,
        /// The time of the newest event.
        created_at: i64,
        /// How many trims the log has been through.
        trims: i64,
        /// The highest number given to a unit.
        last_unit: i64,
    },
    /// Each stream, by name.
    Stream {
        /// Its name.
        name: String,
        /// How far it is trimmed.
        floor: Floor,
        /// The tag of the event at its floor.
        floor_tag: Option<Tag>,
    },
    /// Each event with the tag of its commit, by offset.
    Event(StreamEvent, Tag),
    /// Each idempotency key, by key.
    Key {
        /// The key.
        key: String,
        /// The offsets of its batch.
        offsets: Range<i64>,
        /// When it was used, in Unix seconds.
        used_at: i64,
    },
    /// Each consumer, by name.
    Consumer(ConsumerRecord),
    /// Each partition that has been written, by table and scope, and after each its rows.
    Partition {
        /// Its table.
        table: String,
        /// Its scope.
        scope: String,
        /// Its revision.
        revision: i64,
        /// That of its rows, as the store keeps it.
        checksum: Checksum,
    },
    /// A row of the last partition, by key.
    Row {
        /// Its key.
        key: String,
        /// Its JSON.
        value: String,
    },
    /// Each feed, by name.
    Feed {
        /// Its name.
        name: String,
        /// Whether it is paused.
        is_paused: bool,
    },
    /// Each unit, by number.
    Unit {
        /// Its feed.
        feed: String,
        /// Its number.
        number: i64,
        /// Where it is in its life.
        state: State,
        /// The rest of it.
        content: Content,
    },
}
