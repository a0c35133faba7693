use std::sync::Arc;

use thalweg_log::{AppendError, Appended, Batch, StorageError, StorageErrorKind};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::append;
use crate::{session::Db, waking::News};

/// A group takes no more batches once it has this many, or this many bytes.
const MAX_GROUP: (usize, usize) = (4096, 16 << 20);

/// The one task that appends. Whatever is waiting when it is free commits as one group.
pub(crate) struct Writer(mpsc::UnboundedSender<Job>);

struct Job {
    batch: Batch,
    queued: Instant,
    reply: oneshot::Sender<Result<Appended, AppendError>>,
}

impl Writer {
    pub(crate) fn start(db: Arc<Db>, news: Arc<News>) -> Self {
        let (sender, mut jobs) = mpsc::unbounded_channel::<Job>();
        db.runtime.clone().spawn(async move {
            while let Some(first) = jobs.recv().await {
                // Those who were answered along with its sender are about to ask again too.
                tokio::task::yield_now().await;
                let (mut bytes, mut group) = (first.batch.bytes(), vec![first]);
                while group.len() < MAX_GROUP.0
                    && bytes < MAX_GROUP.1
                    && let Ok(job) = jobs.try_recv()
                {
                    bytes += job.batch.bytes();
                    group.push(job);
                }
                commit(&db, &news, group).await;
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

async fn commit(db: &Db, news: &News, group: Vec<Job>) {
    let batches: Vec<_> = group.iter().map(|job| &job.batch).collect();
    let attempt = || async { append(db.write_since(group[0].queued).await?, &batches).await };
    let outcomes: Vec<_> = match db.persist(attempt).await {
        Ok(outcomes) => outcomes.into_iter().map(|outcome| Ok(outcome?)).collect(),
        Err(fault) => vec![Err(AppendError::from(fault)); group.len()],
    };
    news.head.raise(
        outcomes.iter().flatten().map(|appended| appended.offsets.end - 1).max().unwrap_or(0),
    );
    for (job, outcome) in group.into_iter().zip(outcomes) {
        _ = job.reply.send(outcome);
    }
}
