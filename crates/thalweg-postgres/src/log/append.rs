use std::{collections::HashMap, ops::Range};

use thalweg_log::{
    Appended, Batch, Error,
    engine::{self, Admission},
};

use super::Tail;
use crate::{
    error::Result,
    session::{Session, sql},
};

/// Appends batches in one transaction. Each is stored or refused by itself.
pub(crate) async fn append(
    mut session: Session<'_>,
    batches: &[&Batch],
) -> Result<Vec<Result<Appended, Error>>> {
    let mut streams = Vec::new();
    for batch in batches {
        streams.extend(
            batch
                .events()
                .map(|event| event.stream)
                .chain(batch.expectations().map(|(stream, _)| stream)),
        );
    }
    let [head, ends] = Tail::lock(session.db, streams.into_iter());
    let keys: Vec<_> = batches.iter().filter_map(|batch| batch.get_idempotency_key()).collect();
    let recall = sql!(
        "SELECT key, first, first + events, used_at FROM thalweg.idempotency WHERE key = ANY($1)",
        keys
    );
    let [head, ends, recalled] = session.run([head, ends, recall]).await?;

    let mut tail = Tail::new(&head, &ends)?;
    let since = engine::remembered_since(tail.now);
    let recalled = recalled.iter().filter(|row| row.get::<_, i64>(3) >= since);
    let mut known: HashMap<&str, Range<i64>> =
        recalled.map(|row| (row.get(0), row.get(1)..row.get(2))).collect();
    let (mut outcomes, mut new_keys) = (Vec::new(), <(Vec<_>, Vec<_>, Vec<_>)>::default());
    for &batch in batches {
        outcomes.push(Admission::of(batch).and_then(|admission| {
            if let Some(offsets) = admission.idempotency_key.and_then(|key| known.get(key)) {
                return Ok(Appended::repeated(offsets.clone()));
            }
            admission.check(admission.streams().map(|stream| tail.last_offset(stream)))?;
            let first = tail.head + 1;
            batch.events().for_each(|event| tail.push(event));
            if let Some(key) = admission.idempotency_key {
                known.insert(key, first..tail.head + 1);
                new_keys.extend([(key, first, batch.len() as i64)]);
            }
            Ok(Appended::stored(first..tail.head + 1))
        }));
    }

    if let (keys @ [_, ..], firsts, counts) = (&new_keys.0[..], &new_keys.1, &new_keys.2) {
        // Each new key clears a few expired ones, so the table shrinks without any long pause.
        let forget = sql!(
            "DELETE FROM thalweg.idempotency WHERE key = ANY(ARRAY(
                SELECT key FROM thalweg.idempotency WHERE used_at < $1 ORDER BY used_at LIMIT $2))",
            since,
            8 * keys.len() as i64,
        );
        let remember = sql!(
            "INSERT INTO thalweg.idempotency SELECT *, $4 FROM unnest($1::text[], $2::bigint[], $3::bigint[])
             ON CONFLICT (key) DO UPDATE
             SET first = excluded.first, events = excluded.events, used_at = excluded.used_at",
            keys, firsts, counts, tail.now,
        );
        session.run([forget, remember]).await?;
    }
    tail.finish(session).await.map(|()| outcomes)
}
