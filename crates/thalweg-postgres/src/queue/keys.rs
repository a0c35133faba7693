//! Taking turns at the line of a key.
//!
//! A push that finds its key taken stores a blocked unit, and whoever removes the key's first unit lets the next
//! go on. Neither sees the other's writes before they commit, so without a lock a unit could be left blocked
//! behind nothing. Keys are locked in order, and before any unit, so that no two callers wait for each other.

use std::{collections::HashMap, time::Instant};

use parking_lot::Mutex;
use tokio_postgres::Row;

use super::front::SHORTEST_MEMORY;
use crate::statement::{Statement, sql};

/// Locks a row that is there without writing it, so that a busy key leaves no dead ones.
macro_rules! locking {
    ($keys:literal) => {
        concat!(
            "INSERT INTO thalweg.key_locks ",
            $keys,
            " ON CONFLICT (feed, key) DO UPDATE SET key = '' WHERE false"
        )
    };
}

pub(super) fn lock<'a>(feed: &'a str, keys: &'a [&str]) -> Statement<'a> {
    sql!(
        locking!(r#"SELECT $1, key FROM unnest($2::text[]) AS key ORDER BY key COLLATE "C""#),
        feed,
        keys
    )
}

/// Locks the keys of these units. The answer is for [`locked`].
pub(super) fn lock_of_units(feed: &str, numbers: Vec<i64>) -> Statement<'_> {
    const LOCK: &str = concat!(
        "WITH keyed AS MATERIALIZED (
            SELECT key, number FROM thalweg.units WHERE number = ANY($2) AND feed || '' = $1 AND key || '' IS NOT NULL
            ORDER BY number
         ), locked AS (",
        locking!("SELECT $1, key FROM keyed GROUP BY key ORDER BY key"),
        ") SELECT key, number FROM keyed"
    );
    sql!(LOCK, feed, numbers)
}

/// The key and number of each unit that has a key.
pub(super) fn locked(rows: &[Row]) -> Vec<(&str, i64)> {
    rows.iter().map(|row| (row.get(0), row.get(1))).collect()
}

/// Deletes the rows of the locks that nobody holds. Whoever next wants one makes it again.
pub(super) fn sweep(feed: &str) -> Statement<'_> {
    sql!(
        "DELETE FROM thalweg.key_locks WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM thalweg.key_locks WHERE feed = $1 FOR UPDATE SKIP LOCKED))",
        feed,
    )
}

/// Each of `firsts` was the first unit of its key. Where one has gone, this lets the next go on: stage 8 is
/// `Blocked`, and 1 is `Delayed`. It must follow the writes that remove them.
pub(super) fn unblock_after<'a>(feed: &'a str, firsts: &[(&'a str, i64)]) -> Statement<'a> {
    let (keys, numbers): (Vec<_>, Vec<_>) = firsts.iter().copied().unzip();
    // `+ 0` keeps the planner off the index of stages. A range in place of `=` keeps it on that of keys: where one
    // key has most of the units, it would otherwise look for any other by going through them all.
    sql!(
        "UPDATE thalweg.units SET stage = 1, written_by = DEFAULT WHERE stage + 0 = 8 AND ctid = ANY(ARRAY(
            SELECT (SELECT ctid FROM thalweg.units WHERE feed = $1 AND (key, number) >= (its_key, first) AND key <= its_key
                ORDER BY key, number LIMIT 1)
            FROM unnest($2::text[], $3::bigint[]) AS firsts (its_key, first)))",
        feed,
        keys,
        numbers,
    )
}

/// For each key of a feed, a number below which no unit has it. That stays true, since a key's units are numbered
/// under its lock. It spares a push the dead entries that an old snapshot keeps, and is forgotten as
/// [fronts](super::front) are.
#[derive(Default)]
pub(crate) struct KeyFloors(Mutex<Floors>);

#[derive(Default)]
struct Floors {
    since: Option<Instant>,
    by_feed_and_key: HashMap<(String, String), i64>,
}

impl KeyFloors {
    pub(super) fn of(&self, feed: &str, keys: &[&str]) -> Vec<i64> {
        let mut floors = self.0.lock();
        if floors.since.is_none_or(|since| since.elapsed() > SHORTEST_MEMORY) {
            *floors = Floors { since: Some(Instant::now()), ..Floors::default() };
        }
        let floor = |key: &str| floors.by_feed_and_key.get(&(feed.to_owned(), key.to_owned()));
        keys.iter().map(|key| floor(key).copied().unwrap_or(0)).collect()
    }

    pub(super) fn raise(&self, feed: &str, keys: Vec<String>, floor: i64) {
        let raised = keys.into_iter().map(|key| ((feed.to_owned(), key), floor));
        self.0.lock().by_feed_and_key.extend(raised);
    }

    pub(crate) fn forget(&self) {
        *self.0.lock() = Floors::default();
    }
}
