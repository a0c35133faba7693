//! Whole stores: dumping, loading, checking and backing up. Each has a connection and a thread of its
//! own, so that it holds up no other call.

mod backup;
mod check;
mod dump;
mod load;

use async_trait::async_trait;
use futures::executor::block_on;
use rusqlite::TransactionBehavior;
use thalweg_dump::{Dump, Sink, Source};

use crate::{SqliteStore, error::Fault};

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
