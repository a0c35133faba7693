use std::{sync::Arc, time::Duration};

use thalweg_log::{AppendError, Appended, Batch, StorageError, StorageErrorKind};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::append;
use crate::{db::Db, waking::Watermarks};

/// A group takes no more batches once it has this many, or this many bytes.
const MAX_GROUP: (usize, usize) = (4096, 16 << 20);

/// How long a group waits for its usual members. The count bounds it where time is paused.
const GATHER: Duration = Duration::from_micros(200);
const MAX_YIELDS: usize = 200;

/// The one task that appends. Whatever is waiting when it is free commits as one group.
pub(crate) struct Writer(mpsc::UnboundedSender<Job>);

struct Job {
    batch: Batch,
    queued: Instant,
    reply: oneshot::Sender<Result<Appended, AppendError>>,
}

impl Writer {
    pub(crate) fn start(db: Arc<Db>, watermarks: Arc<Watermarks>) -> Self {
        let (sender, mut jobs) = mpsc::unbounded_channel::<Job>();
        db.runtime.clone().spawn(async move {
            let mut expected = 0;
            while let Some(first) = jobs.recv().await {
                // Those who were answered along with its sender are likely to ask again at once.
                let began = Instant::now();
                for _ in (0..MAX_YIELDS)
                    .take_while(|_| jobs.len() + 1 < expected && began.elapsed() < GATHER)
                {
                    tokio::task::yield_now().await;
                }
                let (mut bytes, mut group) = (first.batch.bytes(), vec![first]);
                while group.len() < MAX_GROUP.0
                    && bytes < MAX_GROUP.1
                    && let Ok(job) = jobs.try_recv()
                {
                    bytes += job.batch.bytes();
                    group.push(job);
                }
                let answered = group.len();
                expected = answered + commit(&db, &watermarks, group, || jobs.len()).await;
            }
        });
        Self(sender)
    }

    pub(crate) async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        let (reply, answer) = oneshot::channel();
        let stopped = || {
            StorageError::new(
                StorageErrorKind::Other,
                "the runtime that opened the store has stopped",
            )
        };
        self.0
            .send(Job { batch, queued: Instant::now(), reply })
            .map_err(|_| AppendError::Refused(stopped().into()))?;
        answer.await.map_err(|_| AppendError::Unknown(stopped()))?
    }
}

/// Returns how many were `waiting` just before the group was answered.
async fn commit(
    db: &Db,
    watermarks: &Watermarks,
    group: Vec<Job>,
    waiting: impl Fn() -> usize,
) -> usize {
    let batches: Vec<_> = group.iter().map(|job| &job.batch).collect();
    let attempt = || async { append(db.write_since(group[0].queued).await?, &batches).await };
    let outcomes: Vec<_> = match db.persist(attempt).await {
        Ok(outcomes) => outcomes.into_iter().map(|outcome| Ok(outcome?)).collect(),
        Err(fault) => vec![Err(AppendError::from(fault)); group.len()],
    };
    watermarks.head.raise(
        outcomes.iter().flatten().map(|appended| appended.offsets.end - 1).max().unwrap_or(0),
    );
    let waiting = waiting();
    for (job, outcome) in group.into_iter().zip(outcomes) {
        _ = job.reply.send(outcome);
    }
    waiting
}
