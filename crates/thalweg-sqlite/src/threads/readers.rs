use std::{num::NonZero, path::Path, thread};

use futures_channel::oneshot;
use rusqlite::Connection;
use thalweg_log::Error;

use super::{Workers, stopped};
use crate::{
    Options,
    error::Result,
    open::{Anchor, connect},
};

type Query = Box<dyn FnOnce(Result<&Connection>) + Send>;

/// Runs each query in a snapshot of its own. No snapshot outlives its query, so a slow caller
/// cannot hold up a checkpoint.
pub(crate) struct Readers(Workers<Query>);

impl Readers {
    pub(crate) fn start(path: &Path, options: &Options) -> Result<Self> {
        let mut workers = Workers::<Query>::new(crossbeam_channel::unbounded());
        for _ in 0..thread::available_parallelism().map_or(2, NonZero::get).clamp(2, 4) {
            let (db, anchor) = (connect(path, options)?, Anchor::at(path)?);
            workers.spawn("thalweg-reader", move |queries| {
                queries.into_iter().for_each(|query| query(anchor.check().map(|()| &db)));
            })?;
        }
        Ok(Self(workers.started()))
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        let sent = self.0.send(Box::new(move |db| {
            if !reply.is_canceled() {
                _ = reply.send(db.and_then(|db| in_snapshot(db, query)));
            }
        }));
        sent.map_err(|fault| fault.0)?;
        answer.await.unwrap_or_else(|_| Err(stopped())).map_err(|fault| fault.0)
    }
}

fn in_snapshot<T>(db: &Connection, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    db.prepare_cached("BEGIN")?.execute([])?;
    let result = query(db);
    // After an I/O error SQLite may have ended the transaction itself.
    if !db.is_autocommit() {
        db.prepare_cached("ROLLBACK")?.execute([])?;
    }
    result
}
