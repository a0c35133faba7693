//! The tags by which a reader can tell that the log is still the one that it has read.

use rusqlite::{Connection, OptionalExtension};
use thalweg_log::{Mark, Tag, engine::Snapshot};

use super::Stream;
use crate::{error::Result, meta::Meta};

/// The log as it is, for a caller who has `mark`.
pub(super) fn snapshot(db: &Connection, mark: Option<Mark>) -> Result<Snapshot> {
    let meta = Meta::load(db)?;
    let tag = tag_of(db, meta.head)?.unwrap_or(meta.tag);
    let head = Mark { offset: meta.head, created_at: meta.created_at, tag };
    let marked = match mark {
        None => None,
        Some(mark) if mark.offset == head.offset => Some(head.tag),
        Some(mark) if mark.offset == 0 => Some(meta.tag),
        Some(mark) => tag_of(db, mark.offset)?,
    };
    let marked_at = match (mark, marked) {
        (Some(mark), None) => created_at(db, mark.offset)?,
        _ => None,
    };
    Ok(Snapshot { head, trims: meta.trims, marked, marked_at })
}

/// When the last event that is kept up to `offset` was created.
pub(super) fn created_at(db: &Connection, offset: i64) -> Result<Option<i64>> {
    let sql = "SELECT created_at FROM thalweg_chunks WHERE first <= ? ORDER BY first DESC LIMIT 1";
    Ok(db.prepare_cached(sql)?.query_row([offset], |row| row.get(0)).optional()?)
}

/// The tag of the commit that wrote `offset`, if its event is kept or is some stream's floor.
fn tag_of(db: &Connection, offset: i64) -> Result<Option<Tag>> {
    // A chunk that reaches over the offset may not hold it, but is of the same span, and so of the
    // same commit. The last chunk to begin is nearly always one.
    let mut kept = db.prepare_cached(
        "SELECT tag FROM thalweg_chunks
         WHERE first <= ?1 AND last >= ?1 AND first >= (
             SELECT span FROM thalweg_chunks WHERE first <= ?1 ORDER BY first DESC LIMIT 1)
         ORDER BY first DESC LIMIT 1",
    )?;
    if let Some(tag) = kept.query_row([offset], |row| row.get(0)).optional()? {
        return Ok(Some(Tag(tag)));
    }
    let floors = Stream::select(db, "WHERE floor > 0 AND floor = ?", [offset])?;
    Ok(floors.first().and_then(|stream| stream.start.tag))
}
