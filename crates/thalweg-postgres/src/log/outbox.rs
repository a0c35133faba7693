//! Moving the rows that applications insert into `thalweg_outbox` to the log.
//!
//! It takes whatever is visible, and keeps no place, so a transaction that is slow to commit is never skipped.

use std::sync::Arc;

use thalweg_log::engine::{Drained, OutboxRow};
use tokio::time::sleep;
use tokio_postgres::Row;

use super::append;
use crate::{db::Db, error::Result, statement::sql, waking::Watermarks};

pub(crate) async fn keep_draining(db: Arc<Db>, watermarks: Arc<Watermarks>) {
    loop {
        sleep(db.options.poll_interval).await;
        // Whatever is wrong also shows in the store's own calls, and the rows wait.
        _ = drain(&db, &watermarks).await;
    }
}

pub(crate) async fn drain(db: &Db, watermarks: &Watermarks) -> Result<()> {
    let look =
        sql!("SELECT FROM thalweg.thalweg_outbox WHERE error IS NULL ORDER BY position LIMIT 1");
    // It stops at a page that is not full, since a busy outbox may never be found empty.
    let mut may_have_more = !db.read().await?.finish([look]).await?[0].is_empty();
    while may_have_more {
        may_have_more = drain_page(db, watermarks).await?;
    }
    Ok(())
}

/// Returns whether the page was full.
async fn drain_page(db: &Db, watermarks: &Watermarks) -> Result<bool> {
    let mut session = db.write().await?;
    // One at a time, or a later page could reach the log before an earlier one.
    let turn = sql!("SELECT pg_advisory_xact_lock(hashtext($1), 2)", &db.schema);
    // As bytes, since a SQL_ASCII database may hold what is no text, which would fail the whole page.
    let select = sql!(
        "SELECT id, convert_to(left(stream, $1), getdatabaseencoding()), convert_to(left(key, $1), getdatabaseencoding()),
            CASE WHEN size <= $2 THEN convert_to(payload, getdatabaseencoding()) END, size
         FROM (
            SELECT *, sum(size) OVER (ORDER BY position) - size AS before FROM (
                SELECT *, coalesce(octet_length(payload), 0)::bigint AS size FROM thalweg.thalweg_outbox
                WHERE error IS NULL ORDER BY position LIMIT $3 FOR UPDATE) AS page
         ) AS sized WHERE before < $4::bigint ORDER BY position",
        OutboxRow::MAX_NAME,
        OutboxRow::MAX_PAYLOAD,
        OutboxRow::PAGE_ROWS,
        OutboxRow::PAGE_BYTES,
    );
    let [_, found] = session.run([turn, select]).await?;
    let row_of = |row: &Row| OutboxRow {
        id: row.get(0),
        stream: row.get(1),
        key: row.get(2),
        payload: row.get(3),
        size: row.get(4),
    };
    let rows: Vec<_> = found.iter().map(row_of).collect();
    let is_full = rows.len() as i64 == OutboxRow::PAGE_ROWS
        || rows.iter().map(|row| row.size).sum::<i64>() >= OutboxRow::PAGE_BYTES;
    let Drained { batch, published, rejected } = Drained::of(&rows)?;
    let (ids, errors): (Vec<_>, Vec<_>) = rejected.into_iter().unzip();
    let delete = sql!("DELETE FROM thalweg.thalweg_outbox WHERE id = ANY($1)", published);
    let set_aside = sql!(
        "UPDATE thalweg.thalweg_outbox SET error = ($2::text[])[array_position($1, id)] WHERE id = ANY($1::bigint[])",
        ids,
        errors,
    );
    session.run([delete, set_aside]).await?;
    // A page is within every limit, and expects nothing, so the batch is not refused.
    watermarks.head.raise(append(session, &[&batch]).await?.remove(0)?.offsets.end - 1);
    Ok(is_full)
}
