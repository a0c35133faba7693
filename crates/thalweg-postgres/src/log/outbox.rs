//! Moving the rows that applications insert into `thalweg_outbox` to the log.
//!
//! It takes whatever is visible, and keeps no place, so a transaction that is slow to commit is never skipped.

use std::sync::Arc;

use thalweg_log::engine::{Drained, OutboxRow};
use tokio::time::sleep;

use super::append;
use crate::{
    error::Result,
    session::{Db, sql},
    waking::Watermarks,
};

pub(crate) async fn keep_draining(db: Arc<Db>, watermarks: Arc<Watermarks>) {
    loop {
        sleep(db.options.poll_interval).await;
        // Whatever is wrong also shows in the store's own calls, and the rows wait.
        _ = drain(&db, &watermarks).await;
    }
}

pub(crate) async fn drain(db: &Db, watermarks: &Watermarks) -> Result<()> {
    let look =
        || sql!("SELECT FROM thalweg.thalweg_outbox WHERE error IS NULL ORDER BY position LIMIT 1");
    while !db.read().await?.finish([look()]).await?[0].is_empty() {
        watermarks.head.raise(drain_page(db).await?);
    }
    Ok(())
}

/// Returns the last offset that it wrote.
async fn drain_page(db: &Db) -> Result<i64> {
    let mut session = db.write().await?;
    // One at a time, or a later page could reach the log before an earlier one.
    let turn = sql!("SELECT pg_advisory_xact_lock(hashtext($1), 2)", &db.schema);
    let select = sql!(
        "SELECT id, left(stream, $1), left(key, $1), CASE WHEN size <= $2 THEN payload END, size FROM (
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
    let rows = found.iter().map(|row| {
        let bytes = |column: usize| row.get::<_, Option<String>>(column).map(String::into_bytes);
        OutboxRow {
            id: row.get(0),
            stream: bytes(1),
            key: bytes(2),
            payload: bytes(3),
            size: row.get(4),
        }
    });
    let Drained { batch, published, rejected } = Drained::of(&rows.collect::<Vec<_>>())?;
    let (ids, errors): (Vec<_>, Vec<_>) = rejected.into_iter().unzip();
    let delete = sql!("DELETE FROM thalweg.thalweg_outbox WHERE id = ANY($1)", published);
    let set_aside = sql!(
        "UPDATE thalweg.thalweg_outbox SET error = ($2::text[])[array_position($1, id)] WHERE id = ANY($1::bigint[])",
        ids,
        errors,
    );
    session.run([delete, set_aside]).await?;
    // A page is within every limit, and expects nothing, so the batch is not refused.
    Ok(append(session, &[&batch]).await?.remove(0)?.offsets.end - 1)
}
