//! Taking turns at the line of a key.
//!
//! A push that finds its key taken stores a blocked unit, and whoever removes the key's first unit lets the next
//! go on. Neither sees the other's writes before they commit, so without a lock a unit could be left blocked
//! behind nothing. Keys are locked in order, and before any unit, so that no two callers wait for each other.

use tokio_postgres::Row;

use crate::statement::{Statement, sql};

pub(super) fn lock<'a>(feed: &'a str, keys: &'a [&str]) -> Statement<'a> {
    sql!(
        r#"INSERT INTO thalweg.key_locks SELECT $1, key FROM unnest($2::text[]) AS key ORDER BY key COLLATE "C"
           ON CONFLICT DO NOTHING"#,
        feed,
        keys,
    )
}

/// Locks the keys of these units. The answer is for [`locked`].
pub(super) fn lock_of_units(feed: &str, numbers: Vec<i64>) -> Statement<'_> {
    sql!(
        "INSERT INTO thalweg.key_locks SELECT feed, key FROM thalweg.units
         WHERE number = ANY($2) AND feed || '' = $1 AND key || '' IS NOT NULL ORDER BY key || ''
         ON CONFLICT DO NOTHING RETURNING key",
        feed,
        numbers,
    )
}

pub(super) fn locked(rows: &[Row]) -> Vec<&str> {
    rows.iter().map(|row| row.get(0)).collect()
}

/// Lets go of keys, and lets the first unit of each go on if it is blocked: stage 8 is `Blocked`, and 1 is
/// `Delayed`. It must be the last write of its transaction.
pub(super) fn unlock<'a>(feed: &'a str, keys: &'a [&str]) -> Statement<'a> {
    // `+ 0` keeps the planner off the index of stages. A range in place of `=` keeps it on that of keys: where one
    // key has most of the units, it would otherwise look for any other by going through them all.
    sql!(
        "WITH unlocked AS (DELETE FROM thalweg.key_locks WHERE feed = $1 AND key = ANY($2) RETURNING key)
         UPDATE thalweg.units SET stage = 1, written_by = DEFAULT WHERE stage + 0 = 8 AND number = ANY(ARRAY(
            SELECT (SELECT number FROM thalweg.units WHERE feed = $1 AND key BETWEEN unlocked.key AND unlocked.key
                ORDER BY key, number LIMIT 1)
            FROM unlocked))",
        feed,
        keys,
    )
}
