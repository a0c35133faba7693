use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use rusqlite::Connection;

use super::Workers;
use crate::error::Result;

/// The write-ahead log is looked at no more often than this.
const PAUSE: Duration = Duration::from_millis(10);
/// Fewer pages than this are not worth a checkpoint's syncs.
const MIN_PAGES: i64 = 1000;
/// The log starts again after this many commits, however small. Syncing a file that is written over is
/// nearly twice as quick as syncing one that grows.
const COMMITS_PER_LAP: u32 = 200;

/// Copies the write-ahead log into the database while the writer goes on.
///
/// The writer still checkpoints when the log is long, since only it can let the log start again.
/// By then little is left to copy, so no publisher waits for megabytes of it.
pub(super) struct Checkpointer {
    thread: Workers<()>,
    last_nudge: Cell<Instant>,
    commits: Cell<u32>,
}

impl Checkpointer {
    pub(super) fn start(db: Connection) -> Result<Self> {
        let mut thread = Workers::new(crossbeam_channel::unbounded());
        thread.spawn("thalweg-checkpointer", move |nudges| {
            while nudges.recv().is_ok() {
                // Whatever fails here is tried again by the writer, which reports it.
                _ = checkpoint_if_due(&db);
                nudges.try_iter().for_each(drop);
            }
        })?;
        Ok(Self {
            thread: thread.started(),
            last_nudge: Cell::new(Instant::now()),
            commits: Cell::new(0),
        })
    }

    /// To be called after each commit, with the writer's connection.
    pub(super) fn committed(&self, writer: &Connection) {
        self.commits.update(|commits| (commits + 1) % COMMITS_PER_LAP);
        if self.commits.get() == 0 {
            _ = writer.query_one("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()));
        } else if self.last_nudge.get().elapsed() >= PAUSE {
            self.last_nudge.set(Instant::now());
            _ = self.thread.send(());
        }
    }
}

fn checkpoint_if_due(db: &Connection) -> rusqlite::Result<()> {
    let uncopied = |row: &rusqlite::Row<'_>| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?);
    if db.query_one("PRAGMA wal_checkpoint(NOOP)", [], uncopied)? >= MIN_PAGES {
        db.query_one("PRAGMA wal_checkpoint(PASSIVE)", [], uncopied)?;
    }
    Ok(())
}
