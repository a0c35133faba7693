//! Idempotency keys. Whoever writes one holds the head, so a look under that lock is final.

use std::{collections::HashMap, ops::Range, sync::atomic::Ordering::Relaxed};

use thalweg_log::{IDEMPOTENCY_WINDOW, engine};
use tokio_postgres::Row;

use crate::{
    db::Db,
    error::Result,
    session::Session,
    statement::{Statement, sql},
};

/// Asks for those of `keys` that still count.
pub(crate) fn recall<'k>(db: &Db, keys: Vec<&'k str>) -> Statement<'k> {
    sql!(
        "SELECT key, first, first + events FROM thalweg.idempotency
         WHERE key = ANY($1) AND used_at >= thalweg.now_ms($2) / 1000 - $3",
        keys,
        db.clock(),
        IDEMPOTENCY_WINDOW.as_secs() as i64,
    )
}

/// The offsets of each key, from the answer to [`recall`].
pub(crate) fn known(rows: &[Row]) -> HashMap<&str, Range<i64>> {
    rows.iter().map(|row| (row.get(0), row.get(1)..row.get(2))).collect()
}

/// Each new key clears a few expired ones, so the table shrinks without any long pause.
pub(crate) async fn remember(
    session: &mut Session<'_>,
    used: &[(&str, Range<i64>)],
    now: i64,
) -> Result<()> {
    let keys: Vec<_> = used.iter().map(|(key, _)| *key).collect();
    let firsts: Vec<_> = used.iter().map(|(_, offsets)| offsets.start).collect();
    let counts: Vec<_> = used.iter().map(|(_, offsets)| offsets.end - offsets.start).collect();
    // It goes on from where it ended, since under an old snapshot deleted keys stay in the index. If this
    // transaction fails, those few are left to the next process.
    let (forgotten_before, expired_before) =
        (&session.db.keys_forgotten_before, engine::remembered_since(now));
    let forget = sql!(
        "DELETE FROM thalweg.idempotency WHERE key = ANY(ARRAY(
            SELECT key FROM thalweg.idempotency WHERE used_at >= $1 AND used_at < $2 ORDER BY used_at LIMIT $3))
         RETURNING used_at",
        forgotten_before.load(Relaxed),
        expired_before,
        8 * used.len() as i64,
    );
    let insert = sql!(
        "INSERT INTO thalweg.idempotency SELECT *, $4 FROM unnest($1::text[], $2::bigint[], $3::bigint[])
         ON CONFLICT (key) DO UPDATE
         SET first = excluded.first, events = excluded.events, used_at = excluded.used_at",
        keys, firsts, counts, now,
    );
    let [forgotten, _] = session.run([forget, insert]).await?;
    forgotten_before
        .store(forgotten.iter().map(|row| row.get(0)).max().unwrap_or(expired_before), Relaxed);
    Ok(())
}
