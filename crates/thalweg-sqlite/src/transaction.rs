use rusqlite::Connection;
use thalweg_log::engine::Clock;

use crate::{
    error::Result,
    log::{Appender, Tails},
};

/// The writes of one open transaction, which may serve many callers.
///
/// A caller's work first checks and then writes. A refusal therefore leaves nothing to undo, and
/// callers need no savepoint each.
pub(crate) struct Writes<'db> {
    pub(crate) db: &'db Connection,
    /// Unix milliseconds, read once the write lock was held.
    pub(crate) now_ms: i64,
    /// What an earlier transaction knew of the streams' ends, until there is an appender.
    pub(crate) tails: Tails,
    appender: Option<Appender<'db>>,
}

impl<'db> Writes<'db> {
    /// `db` must hold the write lock.
    pub(crate) fn new(db: &'db Connection, clock: &Clock) -> Self {
        Self { db, now_ms: clock.millis(), tails: Tails::default(), appender: None }
    }

    pub(crate) fn now_seconds(&self) -> i64 {
        self.now_ms / 1000
    }

    /// The end of the log. All callers share it, so that their events share chunks.
    pub(crate) fn appender(&mut self) -> Result<&mut Appender<'db>> {
        let appender = match self.appender.take() {
            Some(appender) => appender,
            None => Appender::new(self.db, self.now_seconds(), std::mem::take(&mut self.tails))?,
        };
        Ok(self.appender.insert(appender))
    }

    /// Brings the tables up to date. Returns the head if the transaction has appended.
    pub(crate) fn flush(&mut self) -> Result<Option<i64>> {
        self.appender.as_mut().map(Appender::flush).transpose()
    }

    /// For the next transaction, if this one is flushed and commits.
    pub(crate) fn into_tails(self) -> Tails {
        self.appender.map_or(self.tails, Appender::into_tails)
    }
}
