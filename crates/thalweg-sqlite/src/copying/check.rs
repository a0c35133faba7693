//! The part of a check that a dump would not show.

use rusqlite::Connection;

use crate::error::{Fault, Result};

/// What is wrong if a query gives a row. A dump joins these tables, and so passes over strays.
const STRAYS: [(&str, &str); 6] = [
    (
        "events belong to no stream",
        "SELECT 1 FROM thalweg_chunks WHERE stream NOT IN (SELECT id FROM thalweg_streams)",
    ),
    (
        "rows belong to no partition",
        "SELECT 1 FROM thalweg_blocks
         WHERE partition_id NOT IN (SELECT id FROM thalweg_partitions)",
    ),
    (
        "a block of rows lacks the key that it is filed under",
        "SELECT 1 FROM thalweg_blocks
         WHERE instr(char(10) || lines, char(10) || last_key || char(9)) = 0",
    ),
    (
        "units belong to no feed",
        "SELECT 1 FROM thalweg_unit_states WHERE feed NOT IN (SELECT id FROM thalweg_feeds)",
    ),
    (
        "a unit has no body",
        "SELECT 1 FROM thalweg_unit_states WHERE last - first + 1
            <> (SELECT count(*) FROM thalweg_units WHERE number BETWEEN first AND last)",
    ),
    (
        "a unit has no state",
        "SELECT 1 WHERE (SELECT count(*) FROM thalweg_units)
            <> (SELECT total(last - first + 1) FROM thalweg_unit_states)",
    ),
];

pub(super) fn check(db: &Connection) -> Result<()> {
    let verdict: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(Fault::damaged(verdict.lines().last().unwrap_or_default()));
    }
    for (fault, sql) in STRAYS {
        if db.prepare(sql)?.exists([])? {
            return Err(Fault::damaged(fault));
        }
    }
    Ok(())
}
