//! Whole stores: dumping, loading, checking and backing up. Each has a connection and a thread of its
//! own, so that it holds up no other call.

mod check;

mod dump;
mod load;

use std::{path::Path, thread};

use async_trait::async_trait;
use futures::{channel::oneshot, executor::block_on};
use rusqlite::{Connection, TransactionBehavior};
use thalweg_dump::{Dump, Sink, Source};
use thalweg_log::StorageError;

use crate::{
    SqliteStore,
    error::Fault,
    open::{beside, connect},
};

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
    /// Writes one snapshot of the store to a new file, while others go on writing. The file appears
    /// only once it is whole and synced, and never in place of another.
    pub async fn backup(&self, path: impl AsRef<Path>) -> Result<(), StorageError> {
        let path = path.as_ref().to_owned();
        self.apart(move |db| write_backup(db, &path)).await.map_err(Fault::into_storage)
    }

    async fn apart<T: Send + 'static, E: From<Fault> + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let (path, options) = (self.0.path.clone(), self.0.options.clone());
        let (reply, answer) = oneshot::channel();
        let run = move || {
            reply
                .send(
                    connect(&path, &options, false)
                        .map_err(E::from)
                        .and_then(|mut db| work(&mut db)),
                )
                .is_ok()
        };
        thread::Builder::new().name("thalweg-copier".into()).spawn(run).map_err(Fault::from)?;
        answer.await.map_err(|_| Fault::other("the copying thread has stopped"))?
    }
}

fn write_backup(db: &Connection, path: &Path) -> Result<(), Fault> {
    let path = std::path::absolute(path)?;
    // SQLite would play an old store's log into the new file.
    let is_taken = |suffix| beside(&path, suffix).symlink_metadata().is_ok();
    let Some(folder) = path.parent().filter(|_| !["", "-wal"].into_iter().any(is_taken)) else {
        return Err(Fault::other("it or its write-ahead log exists; a backup replaces no file"));
    };
    if !folder.is_dir() {
        return Err(Fault::other("its folder does not exist"));
    }
    let partial = tempfile::Builder::new().prefix(".thalweg-backup-").tempfile_in(folder)?;
    db.execute("VACUUM INTO CAST(? AS TEXT)", [partial.path().as_os_str().as_encoded_bytes()])?;
    partial.as_file().sync_all()?;
    partial.persist_noclobber(&path).map_err(|failed| failed.error)?;
    if cfg!(unix) {
        std::fs::File::open(folder)?.sync_all()?;
    }
    Ok(())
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
