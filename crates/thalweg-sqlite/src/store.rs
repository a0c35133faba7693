use std::{
    fmt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use rusqlite::Transaction;
use thalweg_log::{
    AppendError, Appended, Batch, ConsumerChange, ConsumerInfo, Error, Follow, Log, Page, Pattern,
    Read, Start, StreamInfo, Tag, Trim, Trimmed,
    engine::{Admission, ConsumerRecord, PageBuilder},
    locked_files::Registration,
};
use thalweg_store::{
    Commit, CommitError, Committed, Partition, Partitions, ReadingRows, RowPage, Scan, Store,
};

use crate::{
    OpenError, Options,
    error::{Fault, Result},
    log,
    meta::Meta,
    open, rows,
    threads::{Readers, WakeFile, Watcher, Watermarks, Writer},
    transaction::Writes,
};

/// A [`Log`], a [`Store`] and a [`Queue`](thalweg_feed::Queue) with the key `sqlite`, in one file.
///
/// Clones share the file's connections and threads. Dropping the last one finishes the writes that
/// were begun and closes the file.
#[derive(Clone)]
pub struct SqliteStore(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) path: PathBuf,
    pub(crate) options: Options,
    pub(crate) watermarks: Arc<Watermarks>,
    wake_file: Arc<WakeFile>,
    /// Started when someone first waits.
    watcher: OnceLock<Result<Watcher>>,
    pub(crate) readers: Readers,
    /// Dropped after the others, since the last connection to close empties the write-ahead log.
    pub(crate) writer: Writer,
    /// Outlasts every connection.
    _listed: Registration,
}

impl SqliteStore {
    /// Opens the store at `path` with the default [`Options`], creating it if need be.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Options::new().open(path)
    }

    pub(crate) fn open_with(given: &Path, options: Options) -> Result<Self, OpenError> {
        let _listed = Registration::new(given);
        let (db, path) = thalweg_sqlite_file::open(given, &open::SCHEMA, &options.file)
            .map_err(|error| OpenError::new(given, error))?;
        let start = || {
            let watermarks = Arc::<Watermarks>::default();
            let wake_file = Arc::new(WakeFile::beside(&path));
            let readers = Readers::start(&path, &options)?;
            let writer = Writer::start(db, &path, &options, watermarks.clone(), wake_file.clone())?;
            let watcher = OnceLock::new();
            let shared =
                Shared { path, options, watermarks, wake_file, watcher, readers, writer, _listed };
            Ok(Self(Arc::new(shared)))
        };
        start().map_err(|fault: Fault| OpenError::Storage {
            path: given.into(),
            cause: fault.into_storage(),
        })
    }

    /// Appends inside the application's own transaction on the same file, so that its rows and the
    /// events commit or vanish together.
    ///
    /// The offsets hold only if the transaction commits, and durability is that of its connection.
    /// After an error the transaction is as it was. Begin it as `Immediate`, and keep it short:
    /// every other write waits for it, so awaiting one on this store meanwhile cannot succeed.
    ///
    /// ```
    /// use thalweg_log::{Batch, Event};
    /// use thalweg_sqlite::{Options, rusqlite::{Connection, TransactionBehavior}};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("shop.db");
    /// let mut db = Connection::open(&path)?;
    /// db.execute("CREATE TABLE orders (item TEXT)", [])?;
    /// let store = Options::new().share(true).open(&path)?;
    ///
    /// let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    /// transaction.execute("INSERT INTO orders VALUES ('rope')", [])?;
    /// let mut batch = Batch::new();
    /// batch.push(Event::new("orders", "rope")?)?;
    /// store.append_in(&transaction, &batch)?;
    /// transaction.commit()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn append_in(
        &self,
        transaction: &Transaction<'_>,
        batch: &Batch,
    ) -> Result<Appended, Error> {
        self.write_in(transaction, |writes| log::append(writes, batch)).map_err(|fault| fault.0)
    }

    pub(crate) fn write_in<T>(
        &self,
        db: &Transaction<'_>,
        work: impl FnOnce(&mut Writes<'_>) -> Result<T>,
    ) -> Result<T> {
        // SQLite ends a transaction by itself after some errors. A savepoint would then commit.
        if db.is_autocommit() {
            return Err(Fault::other("the transaction has already ended"));
        }
        let on_this_file = db.path().and_then(|path| Path::new(path).canonicalize().ok());
        if on_this_file.as_ref() != Some(&self.0.path) {
            return Err(Fault::other(format!(
                "the transaction is not on {}",
                self.0.path.display()
            )));
        }
        let attempt = || {
            // Write before reading, so that a deferred transaction can still wait for the lock.
            db.prepare_cached("UPDATE thalweg_meta SET head = head")?.execute([])?;
            let mut writes = Writes::new(db, &self.0.options.clock);
            let done = work(&mut writes)?;
            writes.flush()?;
            db.execute_batch("RELEASE thalweg")?;
            Ok(done)
        };
        db.execute_batch("SAVEPOINT thalweg")?;
        let result = attempt();
        match result {
            Ok(_) => self.0.wake_file.touch(),
            Err(_) => _ = db.execute_batch("ROLLBACK TO thalweg; RELEASE thalweg"),
        }
        result
    }

    pub(crate) fn watch(&self) -> Result<&Watermarks, Error> {
        let Shared { path, options, watermarks, wake_file, watcher, .. } = &*self.0;
        match watcher.get_or_init(|| Watcher::start(path, options, watermarks.clone(), wake_file)) {
            Ok(_) => Ok(watermarks),
            Err(fault) => Err(fault.0.clone()),
        }
    }

    /// A write that is safe to repeat, so that its caller need not tell refused from unknown.
    async fn repeatable_write<T: Send + 'static>(
        &self,
        work: impl FnMut(&mut Writes<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        self.0.writer.write(work).await.map_err(|error| match error {
            AppendError::Refused(error) => error,
            AppendError::Unknown(error) => error.into(),
        })
    }

    async fn read_packed(&self, read: Read) -> Result<PageBuilder, Error> {
        self.0.readers.read(move |db| log::read(db, &read)).await
    }
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.0.path).finish_non_exhaustive()
    }
}

#[async_trait]
impl Log for SqliteStore {
    async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        // Refuse a batch that is too large without waiting for the lock.
        Admission::of(&batch)?;
        self.0.writer.write(move |writes| log::append(writes, &batch)).await
    }

    async fn read(&self, read: Read) -> Result<Page, Error> {
        Ok(self.read_packed(read).await?.finish())
    }

    fn follower(&self, pattern: &Pattern, start: Start) -> Option<Follow> {
        let read = |store: Arc<Self>, read| async move { store.read_packed(read).await };
        Some(Follow::of_packed_pages(self.clone(), pattern.clone(), start, read))
    }

    async fn head(&self) -> Result<i64, Error> {
        self.0.readers.read(|db| Ok(Meta::load(db)?.head)).await
    }

    async fn wait_past(&self, offset: i64) -> Result<(), Error> {
        self.watch()?.head.wait_past(offset).await;
        Ok(())
    }

    async fn streams(&self, pattern: &Pattern) -> Result<Vec<StreamInfo>, Error> {
        let pattern = pattern.clone();
        self.0.readers.read(move |db| log::streams(db, &pattern)).await
    }

    async fn tag_at(&self, stream: &str, offset: i64) -> Result<Tag, Error> {
        let stream = stream.to_owned();
        self.0.readers.read(move |db| log::tag_at(db, &stream, offset)).await
    }

    async fn consumers(&self, names: &Pattern) -> Result<Vec<ConsumerInfo>, Error> {
        let names = names.clone();
        self.0.readers.read(move |db| log::consumers(db, &names)).await
    }

    async fn consumer_records(&self, names: &Pattern) -> Result<Vec<ConsumerRecord>, Error> {
        let names = names.clone();
        self.0.readers.read(move |db| log::consumer_records(db, &names)).await
    }

    async fn update_consumer(&self, name: &str, change: ConsumerChange) -> Result<(), Error> {
        let name = name.to_owned();
        self.repeatable_write(move |writes| log::update_consumer(writes, &name, &change)).await
    }

    async fn trim(&self, trim: Trim) -> Result<Trimmed, Error> {
        self.repeatable_write(move |writes| log::trim(writes, &trim)).await
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn commit(&self, commit: Commit) -> Result<Committed, CommitError> {
        self.0.writer.write(move |writes| rows::commit(writes, &commit)).await?
    }

    async fn scan(&self, scan: Scan) -> Result<RowPage, Error> {
        self.0.readers.read(move |db| rows::scan(db, &scan)).await
    }

    async fn scan_readings(&self, scan: Scan) -> Result<RowPage<ReadingRows>, Error> {
        self.0.readers.read(move |db| rows::scan_readings(db, &scan)).await
    }

    async fn partitions(&self, request: Partitions) -> Result<Vec<Partition>, Error> {
        self.0.readers.read(move |db| rows::partitions(db, &request)).await
    }

    /// Writes the file anew, which holds up other writers, if a fiftieth of it is free.
    async fn reclaim(&self) -> Result<(), Error> {
        let shrink = |db: &mut rusqlite::Connection| {
            let is_worth_it = "SELECT freelist_count * 50 >= page_count FROM pragma_freelist_count, pragma_page_count";
            if db.query_row(is_worth_it, [], |row| row.get(0))? {
                db.execute_batch("VACUUM")?;
                db.pragma_update_and_check(None, "wal_checkpoint", "TRUNCATE", |_| Ok(()))?;
            }
            Ok::<_, crate::error::Fault>(())
        };
        Ok(self.apart(shrink).await.map_err(crate::error::Fault::into_storage)?)
    }
}
