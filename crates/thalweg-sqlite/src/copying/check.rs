//! The part of a check that a dump would not show.

use rusqlite::Connection;

use crate::{
    error::{Fault, Result},
    rows::block::{Block, block_columns},
};

/// What is wrong if a query gives a row. A dump joins these tables, and so passes over strays.
const STRAYS: [(&str, &str); 5] = [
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
    let mut select = db.prepare(concat!("SELECT ", block_columns!(), " FROM thalweg_blocks"))?;
    let mut blocks = select.query([])?;
    while let Some(row) = blocks.next()? {
        if Block::open(row)?.last_key() != row.get_ref(1)?.as_str()? {
            return Err(Fault::damaged("a block of rows lacks the key that it is filed under"));
        }
    }
    Ok(())
}
