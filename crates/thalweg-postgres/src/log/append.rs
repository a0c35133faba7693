use thalweg_log::{Appended, Batch, Error, engine::Admission};

use super::{Tail, keys};
use crate::{error::Result, session::Session};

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
    let [lock, head, ends] = Tail::lock(session.db, streams.into_iter());
    let given_keys = batches.iter().filter_map(|batch| batch.get_idempotency_key()).collect();
    let recall = keys::recall(session.db, given_keys);
    let [lock, head, ends, recalled] = session.run([lock, head, ends, recall]).await?;

    let mut tail = Tail::new(&[lock, head, ends])?;
    let mut known = keys::known(&recalled);
    let mut outcomes = Vec::new();
    let mut new_keys = Vec::new();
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
                new_keys.push((key, first..tail.head + 1));
            }
            Ok(Appended::stored(first..tail.head + 1))
        }));
    }

    if !new_keys.is_empty() {
        keys::remember(&mut session, &new_keys, tail.now).await?;
    }
    tail.finish(session).await.map(|()| outcomes)
}
