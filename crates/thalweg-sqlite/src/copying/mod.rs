//! Whole stores: dumping, loading, checking and backing up. Each has a connection and a thread of its
//! own, so that it holds up no other call.

mod backup;
mod check;
mod dump;
mod load;

use std::thread;

use async_trait::async_trait;
use futures::{channel::oneshot, executor::block_on};
use rusqlite::{Connection, TransactionBehavior};
use thalweg_dump::{Dump, Sink, Source};

use crate::{SqliteStore, error::Fault, open::connect};

/// A copy's error that `?` can make from the engine's.
struct Failed(thalweg_dump::Error);

impl From<thalweg_dump::Error> for Failed {
    fn from(error: thalweg_dump::Error) -> Self {
        Self(error)
    }
}

impl<E: Into<Fault>> From<E> for Failed {
    fn from(error: E) -> Self {
        Self(error.into().into_storage().into())
    }
}

impl SqliteStore {
    pub(crate) async fn apart<T: Send + 'static, E: From<Fault> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (path, options) = (self.0.path.clone(), self.0.options.clone());
        let (reply, answer) = oneshot::channel();
        let run = move || {
            reply
                .send(
                    connect(&path, &options)
                        .map_err(|error| Fault::from(error).into())
                        .and_then(|mut db| work(&mut db)),
                )
                .is_ok()
        };
        thread::Builder::new().name("thalweg-copier".into()).spawn(run).map_err(Fault::from)?;
        answer.await.map_err(|_| Fault::other("the copying thread has stopped"))?
    }
}

#[async_trait]
impl Dump for SqliteStore {
    async fn dump(&self, mut sink: Sink) -> Result<Sink, thalweg_dump::Error> {
        let dumped = self.apart(move |db| {
            dump::dump(&*db.transaction()?, &mut |record| Ok(block_on(sink.push(record))?))?;
            Ok(sink)
        });
        dumped.await.map_err(|Failed(error)| error)
    }

    async fn load(&self, mut source: Source) -> Result<(), thalweg_dump::Error> {
        let loaded = self.apart(move |db| {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut loader = load::Loader::new(&transaction)?;
            while let Some(records) = block_on(source.next())? {
                records.into_iter().try_for_each(|record| loader.add(record))?;
            }
            loader.finish()?;
            Ok(transaction.commit()?)
        });
        loaded.await.map_err(|Failed(error)| error)
    }

    async fn check_storage(&self) -> Result<(), thalweg_dump::Error> {
        let checked = self.apart(|db| Ok(check::check(&*db.transaction()?)?));
        checked.await.map_err(|Failed(error)| error)
    }
}
