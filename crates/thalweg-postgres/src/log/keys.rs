//! Idempotency keys. Whoever writes one holds the head, so a look under that lock is final.

use std::{collections::HashMap, ops::Range};

use thalweg_log::{IDEMPOTENCY_WINDOW, engine};
use tokio_postgres::Row;

use crate::session::{Db, Statement, sql};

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
pub(crate) fn remember<'k>(used: &[(&'k str, Range<i64>)], now: i64) -> [Statement<'k>; 2] {
    let keys: Vec<_> = used.iter().map(|(key, _)| *key).collect();
    let firsts: Vec<_> = used.iter().map(|(_, offsets)| offsets.start).collect();
    let counts: Vec<_> = used.iter().map(|(_, offsets)| offsets.end - offsets.start).collect();
    let forget = sql!(
        "DELETE FROM thalweg.idempotency WHERE key = ANY(ARRAY(
            SELECT key FROM thalweg.idempotency WHERE used_at < $1 ORDER BY used_at LIMIT $2))",
        engine::remembered_since(now),
        8 * used.len() as i64,
    );
    let insert = sql!(
        "INSERT INTO thalweg.idempotency SELECT *, $4 FROM unnest($1::text[], $2::bigint[], $3::bigint[])
         ON CONFLICT (key) DO UPDATE
         SET first = excluded.first, events = excluded.events, used_at = excluded.used_at",
        keys, firsts, counts, now,
    );
    [forget, insert]
}
