use std::{
    cell::Cell,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use futures_channel::oneshot;
use rusqlite::Connection;
use thalweg_log::{AppendError, Error, StorageErrorKind, engine::Clock};
use thalweg_sqlite_file::{retry_while_busy, use_wal};

use super::{
    WakeFile, Watermarks, Workers,
    checkpointer::Checkpointer,
    stopped,
    streak::{Lookout, Streak},
};
use crate::{
    Options,
    error::{Fault, Result},
    log::{Tails, outbox},
    open::{Anchor, check_format, connect},
    transaction::Writes,
};

/// The most writes that share a transaction.
const MAX_GROUP: usize = 4096;
/// How long to look out for the next write, and for a whole group.
const LINGER: (Duration, Duration) = (Duration::from_micros(100), Duration::from_micros(400));

/// How often the outbox is looked at, unless the poll is quicker. An application's insert wakes nobody.
const OUTBOX_POLL: Duration = Duration::from_millis(100);
/// How long moving its rows waits for the lock. The next look tries again.
const OUTBOX_PATIENCE: Duration = Duration::from_secs(1);

/// The one thread that writes. Whatever is waiting when it gets the lock commits as one group.
pub(crate) struct Writer {
    thread: Workers<Box<dyn Job>>,
    lookout: Lookout,
}

impl Writer {
    pub(crate) fn start(
        db: Connection,
        path: &Path,
        options: &Options,
        watermarks: Arc<Watermarks>,
        wake_file: Arc<WakeFile>,
    ) -> Result<Self> {
        db.busy_timeout(Duration::ZERO)?;
        let (clock, lock_timeout) = (options.clock.clone(), options.file.lock_timeout);
        let checkpointer = Checkpointer::start(connect(path, options)?)?;
        let (streak, lookout) = Streak::new();
        let committer = Committer {
            streak,
            tails: Cell::default(),
            anchor: Anchor::at(path)?,
            checkpointer,
            db,
            has_wal: Cell::new(false),
            clock,
            lock_timeout,
            watermarks,
            wake_file,
        };
        // Whoever opens the store then reads all that was committed before.
        while committer.drain_outbox() {}
        let poll = options.poll_interval.min(OUTBOX_POLL);
        let mut workers = Workers::new(crossbeam_channel::unbounded());
        workers.spawn("thalweg-writer", move |jobs| {
            let mut expected = 0;
            let mut look_at = Instant::now() + poll;
            loop {
                match gather(&jobs, expected, look_at) {
                    Ok(group) => expected = committer.commit(group, Some(&jobs), lock_timeout),
                    Err(RecvTimeoutError::Timeout) => expected = 0,
                    Err(RecvTimeoutError::Disconnected) => return,
                }
                if look_at <= Instant::now() && !committer.drain_outbox() {
                    look_at = Instant::now() + poll;
                }
            }
        })?;
        Ok(Self { thread: workers.started(), lookout })
    }

    /// Runs `work` in a transaction, and answers once that has committed.
    ///
    /// `work` may refuse only before it has written. It is run again if a neighbour fails.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Writes<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, AppendError> {
        let (reply, mut answer) = oneshot::channel();
        let job = Call { work, result: Err(stopped()), reply, queued: Instant::now() };
        self.thread.send(Box::new(job)).map_err(|fault| fault.0)?;
        if let Some(outcome) = self.lookout.wait(|| answer.try_recv().ok()?) {
            return outcome;
        }
        answer.await.unwrap_or_else(|_| Err(AppendError::Unknown(stopped().into_storage())))
    }
}

/// The next group, if one comes by the `deadline`.
///
/// Those who were just answered are likely to ask again at once. Looking out for them saves a sleep and
/// a wake, and keeps them from falling into two groups that each pay for a sync.
fn gather(
    jobs: &Receiver<Box<dyn Job>>,
    expected: usize,
    deadline: Instant,
) -> Result<Vec<Box<dyn Job>>, RecvTimeoutError> {
    let (began, mut group) = (Instant::now(), Vec::new());
    let mut last_came = began;
    while group.len() < expected.min(MAX_GROUP)
        && last_came.elapsed() < LINGER.0
        && began.elapsed() < LINGER.1
    {
        match jobs.try_recv() {
            Ok(job) => {
                group.push(job);
                last_came = Instant::now();
            }
            Err(_) => thread::yield_now(),
        }
    }
    if group.is_empty() {
        group.push(jobs.recv_deadline(deadline)?);
    }
    Ok(group)
}

trait Job: Send {
    fn queued(&self) -> Instant;
    /// Fails only if the transaction must be rolled back.
    fn run(&mut self, writes: &mut Writes<'_>) -> Result<()>;
    fn finish(self: Box<Self>, transaction: Result<(), AppendError>);
}

struct Call<F, T> {
    work: F,
    result: Result<T>,
    reply: oneshot::Sender<Result<T, AppendError>>,
    queued: Instant,
}

impl<F: FnMut(&mut Writes<'_>) -> Result<T> + Send, T: Send> Job for Call<F, T> {
    fn queued(&self) -> Instant {
        self.queued
    }

    fn run(&mut self, writes: &mut Writes<'_>) -> Result<()> {
        self.result = (self.work)(writes);
        match &self.result {
            Err(fault @ Fault(Error::Storage(_))) => Err(fault.clone()),
            _ => Ok(()),
        }
    }

    fn finish(self: Box<Self>, transaction: Result<(), AppendError>) {
        _ = self.reply.send(transaction.and(self.result.map_err(|fault| fault.0.into())));
    }
}

struct Committer {
    streak: Streak,
    /// As the last commit left them. A transaction that fails does not put them back.
    tails: Cell<Tails>,
    anchor: Anchor,
    checkpointer: Checkpointer,
    db: Connection,
    has_wal: Cell<bool>,
    clock: Clock,
    lock_timeout: Duration,
    watermarks: Arc<Watermarks>,
    wake_file: Arc<WakeFile>,
}

impl Committer {
    /// Moves a page of the outbox to the log, and returns whether it did. Whatever keeps it from that also shows
    /// in the store's own calls, and the rows wait.
    fn drain_outbox(&self) -> bool {
        if !outbox::is_waiting(&self.db).unwrap_or(false) {
            return false;
        }
        let (reply, mut answer) = oneshot::channel();
        let job =
            Call { work: outbox::drain, result: Err(stopped()), reply, queued: Instant::now() };
        self.commit(vec![Box::new(job)], None, self.lock_timeout.min(OUTBOX_PATIENCE));
        matches!(answer.try_recv(), Ok(Some(Ok(()))))
    }

    /// Commits `group`, joined by any of `waiting` that are there once the lock is held. Returns
    /// how many writers are at work: those answered, and those that came meanwhile.
    fn commit(
        &self,
        mut group: Vec<Box<dyn Job>>,
        waiting: Option<&Receiver<Box<dyn Job>>>,
        patience: Duration,
    ) -> usize {
        let changes_before = self.db.total_changes();
        let outcome = self.transact(&mut group, waiting, patience);
        let writers = group.len() + waiting.map_or(0, Receiver::len);
        if outcome.is_err() && !self.db.is_autocommit() {
            _ = self.db.execute_batch("ROLLBACK");
        }
        self.streak.answering(writers);
        match outcome {
            // One write too large for the disk must not fail those that shared its transaction.
            Err(AppendError::Refused(_)) if group.len() > 1 => {
                group.into_iter().for_each(|job| _ = self.commit(vec![job], None, patience));
            }
            _ => group.into_iter().for_each(|job| job.finish(outcome.clone())),
        }
        // Nobody need wait for these.
        if outcome.is_ok() && self.db.total_changes() != changes_before {
            self.wake_file.touch();
            self.checkpointer.committed(&self.db);
        }
        writers
    }

    fn transact(
        &self,
        group: &mut Vec<Box<dyn Job>>,
        waiting: Option<&Receiver<Box<dyn Job>>>,
        patience: Duration,
    ) -> Result<(), AppendError> {
        let (head, tails) = self.run(group, waiting, patience).map_err(|fault| fault.0)?;
        if let Err(error) = self.execute("COMMIT") {
            let error = Fault::from(error).into_storage();
            return Err(match error.kind {
                // The commit record cannot have been written. After a failed sync it may have been.
                StorageErrorKind::Full => AppendError::Refused(error.into()),
                _ => AppendError::Unknown(error),
            });
        }
        self.tails.set(tails);
        self.watermarks.head.raise(head.unwrap_or(0));
        Ok(())
    }

    fn run(
        &self,
        group: &mut Vec<Box<dyn Job>>,
        waiting: Option<&Receiver<Box<dyn Job>>>,
        patience: Duration,
    ) -> Result<(Option<i64>, Tails)> {
        if !self.has_wal.get() {
            use_wal(&self.db, group[0].queued(), patience)?;
            self.has_wal.set(true);
        }
        // IMMEDIATE, because SQLite does not wait when a transaction that has read wants to write.
        retry_while_busy(group[0].queued(), patience, || self.execute("BEGIN IMMEDIATE"))?;
        self.anchor.check()?;
        check_format(&self.db)?;
        group
            .extend(waiting.into_iter().flat_map(Receiver::try_iter).take(MAX_GROUP - group.len()));
        let mut writes = Writes::new(&self.db, &self.clock);
        writes.tails = self.tails.take();
        group.iter_mut().try_for_each(|job| job.run(&mut writes))?;
        Ok((writes.flush()?, writes.into_tails()))
    }

    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.db.prepare_cached(sql)?.execute([]).map(drop)
    }
}
