//! Moving the rows that applications insert into `thalweg_outbox` to the log. Writers take turns, so the order of
//! their ids is that of their commits.

use rusqlite::Connection;
use thalweg_log::engine::{Drained, OutboxRow};

use super::append;
use crate::{error::Result, transaction::Writes};

pub(crate) fn is_waiting(db: &Connection) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM thalweg_outbox WHERE error IS NULL")?.exists([])?)
}

/// Takes one page of rows.
pub(crate) fn drain(writes: &mut Writes<'_>) -> Result<()> {
    let db = writes.db;
    let Drained { batch, published, rejected } = Drained::of(&page(db)?)?;
    append(writes, &batch)?;
    for id in published {
        db.prepare_cached("DELETE FROM thalweg_outbox WHERE id = ?")?.execute([id])?;
    }
    for (id, error) in rejected {
        db.prepare_cached("UPDATE thalweg_outbox SET error = ? WHERE id = ?")?
            .execute((error, id))?;
    }
    Ok(())
}

fn page(db: &Connection) -> Result<Vec<OutboxRow>> {
    let mut select = db.prepare_cached(
        "SELECT id, substr(CAST(stream AS BLOB), 1, ?1), substr(CAST(key AS BLOB), 1, ?1),
            iif(octet_length(payload) <= ?2, CAST(payload AS BLOB), NULL), ifnull(octet_length(payload), 0)
         FROM thalweg_outbox WHERE error IS NULL ORDER BY id LIMIT ?3",
    )?;
    let mut found =
        select.query((OutboxRow::MAX_NAME, OutboxRow::MAX_PAYLOAD, OutboxRow::PAGE_ROWS))?;
    let mut rows = Vec::new();
    let mut bytes = 0;
    while bytes < OutboxRow::PAGE_BYTES
        && let Some(row) = found.next()?
    {
        let (id, stream, key, payload, size) = row.try_into()?;
        bytes += size;
        rows.push(OutboxRow { id, stream, key, payload, size });
    }
    Ok(rows)
}
