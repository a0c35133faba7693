use std::ops::Range;

use rusqlite::{Connection, OptionalExtension, params};
use thalweg_log::{
    Appended, Batch,
    engine::{self, Admission},
};

use crate::{error::Result, transaction::Writes};

pub(crate) fn append(writes: &mut Writes<'_>, batch: &Batch) -> Result<Appended> {
    let admission = Admission::of(batch)?;
    let (db, now) = (writes.db, writes.now_seconds());
    if let Some(key) = admission.idempotency_key
        && let Some(offsets) = recall(db, key, now)?
    {
        return Ok(Appended::repeated(offsets));
    }
    let appender = writes.appender()?;
    let last_offsets = admission.streams().map(|stream| appender.last_offset(stream));
    admission.check(last_offsets.collect::<Result<Vec<_>>>()?)?;

    let first = appender.next_offset();
    batch.events().try_for_each(|event| appender.push(event))?;
    let offsets = first..appender.next_offset();
    if let Some(key) = admission.idempotency_key {
        remember(db, key, &offsets, now)?;
    }
    Ok(Appended::stored(offsets))
}

pub(crate) fn recall(db: &Connection, key: &str, now: i64) -> Result<Option<Range<i64>>> {
    let sql =
        "SELECT first, first + events FROM thalweg_idempotency WHERE key = ? AND used_at >= ?";
    let arguments = params![key, engine::remembered_since(now)];
    let found = db.prepare_cached(sql)?.query_row(arguments, |row| Ok(row.get(0)?..row.get(1)?));
    Ok(found.optional()?)
}

pub(crate) fn remember(db: &Connection, key: &str, offsets: &Range<i64>, now: i64) -> Result<()> {
    // Each new key clears a few expired ones, so the table shrinks without any long pause.
    db.prepare_cached(
        "DELETE FROM thalweg_idempotency
         WHERE key IN (SELECT key FROM thalweg_idempotency WHERE used_at < ? LIMIT 8)",
    )?
    .execute([engine::remembered_since(now)])?;
    db.prepare_cached("INSERT OR REPLACE INTO thalweg_idempotency VALUES (?, ?, ?, ?)")?
        .execute(params![key, offsets.start, offsets.end - offsets.start, now])?;
    Ok(())
}
