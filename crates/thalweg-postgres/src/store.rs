use std::{
    fmt,
    sync::{Arc, Once},
};

use async_trait::async_trait;
use thalweg_log::{
    AppendError, Appended, Batch, ConsumerChange, ConsumerInfo, Error, Log, Page, Pattern, Read,
    StorageError, StorageErrorKind, StreamInfo, Tag, Trim, Trimmed,
    engine::{Admission, ConsumerRecord},
};
use thalweg_postgres_connect::Address;
use thalweg_store::{Commit, CommitError, Committed, Partition, Partitions, RowPage, Scan, Store};
use tokio_postgres::Transaction;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    OpenError, Options,
    db::Db,
    error::{Fault, Result},
    log::{self, Writer},
    rows, schema,
    statement::{only, sql},
    waking::{self, Watermarks},
};

/// A [`Log`], a [`Store`] and a [`Queue`](thalweg_feed::Queue) with the key `postgres`, in one schema.
///
/// Clones share a pool of connections.
#[derive(Clone)]
pub struct PostgresStore {
    pub(crate) db: Arc<Db>,
    pub(crate) watermarks: Arc<Watermarks>,
    pub(crate) is_durable: bool,
    shared: Arc<Shared>,
}

struct Shared {
    place: String,
    writer: Writer,
    /// Started when someone first waits.
    watching: Once,
    closed: DropGuard,
}

impl PostgresStore {
    /// Opens the store at a `postgres://` URL with the default [`Options`], creating it if need be.
    pub async fn open(url: &str) -> Result<Self, OpenError> {
        Options::new().open(url).await
    }

    pub(crate) async fn open_with(url: &str, options: Options) -> Result<Self, OpenError> {
        let address = Address::parse(url).map_err(OpenError::Url)?;
        let place = address.place.clone();
        let failed =
            |fault: Fault| OpenError::Storage { place: place.clone(), cause: fault.into_storage() };
        let db = Db::new(address, options).map_err(failed)?;
        let is_durable = schema::check_server(&db).await.map_err(failed)?;
        schema::prepare(&db, &place).await?;

        let db = Arc::new(db);
        let watermarks = Arc::<Watermarks>::default();
        let writer = Writer::start(db.clone(), watermarks.clone());
        let closed = CancellationToken::new().drop_guard();
        // Whoever opens the store then reads all that was committed before, unless its role may not write.
        _ = log::outbox::drain(&db, &watermarks).await;
        let draining = log::outbox::keep_draining(db.clone(), watermarks.clone());
        db.runtime.spawn(closed.token().clone().run_until_cancelled_owned(draining));
        Ok(Self {
            db,
            watermarks,
            is_durable,
            shared: Arc::new(Shared { place, writer, watching: Once::new(), closed }),
        })
    }

    /// Appends inside the application's own transaction on the same database, so that its rows and
    /// the events commit or vanish together. After an error, or if this future is dropped before it
    /// ends, the transaction is as it was.
    ///
    /// **Every other publisher waits for that transaction to end**, each for up to its
    /// [`lock_timeout`](Options::lock_timeout), and is then refused. So call this last, and commit at
    /// once. Followers hear of it at their next poll, or when you [`notify`](Self::notify).
    ///
    /// ```no_run
    /// # use thalweg_log::{Batch, Event};
    /// # async fn example(store: thalweg_postgres::PostgresStore, mut db: tokio_postgres::Client) -> Result<(), Box<dyn std::error::Error>> {
    /// let transaction = db.transaction().await?;
    /// transaction.execute("INSERT INTO orders VALUES ('rope')", &[]).await?;
    /// let mut batch = Batch::new();
    /// batch.push(Event::new("orders", "rope")?)?;
    /// store.append_in(&transaction, &batch).await?;
    /// transaction.commit().await?;
    /// store.notify().await;
    /// # Ok(()) }
    /// ```
    pub async fn append_in(
        &self,
        transaction: &Transaction<'_>,
        batch: &Batch,
    ) -> Result<Appended, Error> {
        let appended = self.db.join(transaction, async |mut session| {
            // A transaction that keeps its snapshot fails on an offset that others have taken since. This
            // has it fail if a trim has removed the evidence.
            session
                .run([sql!(
                    "SELECT FROM thalweg.meta WHERE current_setting('transaction_isolation') NOT LIKE 'read%' FOR SHARE"
                )])
                .await?;
            Ok(log::append(session, &[batch]).await?.remove(0)?)
        });
        Ok(appended.await?)
    }

    /// Empties the outbox, and tells followers and workers to look now. It only saves the wait for the next poll.
    pub async fn notify(&self) {
        _ = log::outbox::drain(&self.db, &self.watermarks).await;
        if let Ok(session) = self.db.write().await {
            _ = session.finish([waking::log_notice(&self.db), waking::feed_notice(&self.db)]).await;
        }
    }

    pub(crate) fn watch(&self) -> &Watermarks {
        self.shared.watching.call_once(|| {
            let (watch, closed) = (
                waking::watch(self.db.clone(), self.watermarks.clone()),
                self.shared.closed.token(),
            );
            self.db.runtime.spawn(closed.clone().run_until_cancelled_owned(watch));
        });
        &self.watermarks
    }

    /// Runs a call in a task of its own, which goes on whatever becomes of the caller's future.
    pub(crate) async fn detach<
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    >(
        &self,
        call: impl FnOnce(Arc<Db>) -> F,
    ) -> Result<T> {
        let stopped = |error: tokio::task::JoinError| {
            Fault::Unknown(StorageError::new(StorageErrorKind::Other, error.to_string()))
        };
        self.db.runtime.spawn(call(self.db.clone())).await.map_err(stopped)?
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("place", &self.shared.place).finish_non_exhaustive()
    }
}

#[async_trait]
impl Log for PostgresStore {
    async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        // Refuse a batch that is too large without waiting for the lock.
        Admission::of(&batch)?;
        self.shared.writer.append(batch).await
    }

    async fn read(&self, read: Read) -> Result<Page, Error> {
        // A follower reads ahead, and would otherwise hold a connection for as long as it dawdles.
        let reading = self.detach(|db| async move { db.persist(|| log::read(&db, &read)).await });
        Ok(reading.await?.finish())
    }

    async fn head(&self) -> Result<i64, Error> {
        let read = || async {
            self.db.read().await?.finish([sql!("SELECT head FROM thalweg.head()")]).await
        };
        let [head] = self.db.persist(read).await?;
        Ok(only(&head)?.get(0))
    }

    async fn wait_past(&self, offset: i64) -> Result<(), Error> {
        self.watch().head.wait_past(offset).await;
        Ok(())
    }

    async fn streams(&self, pattern: &Pattern) -> Result<Vec<StreamInfo>, Error> {
        Ok(self.db.persist(|| log::streams(&self.db, pattern)).await?)
    }

    async fn tag_at(&self, stream: &str, offset: i64) -> Result<Tag, Error> {
        Ok(self.db.persist(|| log::tag_at(&self.db, stream, offset)).await?)
    }

    async fn consumers(&self, names: &Pattern) -> Result<Vec<ConsumerInfo>, Error> {
        Ok(self.db.persist(|| log::consumers(&self.db, names)).await?)
    }

    async fn consumer_records(&self, names: &Pattern) -> Result<Vec<ConsumerRecord>, Error> {
        Ok(self.db.persist(|| log::consumer_records(&self.db, names)).await?)
    }

    async fn update_consumer(&self, name: &str, change: ConsumerChange) -> Result<(), Error> {
        let name = name.to_owned();
        let updating = self.detach(|db| async move {
            db.persist(|| log::update_consumer(&db, &name, &change)).await
        });
        Ok(updating.await?)
    }

    async fn trim(&self, trim: Trim) -> Result<Trimmed, Error> {
        Ok(log::trim(&self.db, &trim).await?)
    }
}

#[async_trait]
impl Store for PostgresStore {
    async fn commit(&self, commit: Commit) -> Result<Committed, CommitError> {
        let committing =
            self.detach(|db| async move { db.persist(|| rows::commit(&db, &commit)).await });
        let committed = committing.await.map_err(AppendError::from)??;
        self.watermarks.head.raise(committed.offsets.end - 1);
        Ok(committed)
    }

    async fn scan(&self, scan: Scan) -> Result<RowPage, Error> {
        Ok(self.db.persist(|| rows::scan(&self.db, &scan)).await?)
    }

    async fn partitions(&self, request: Partitions) -> Result<Vec<Partition>, Error> {
        Ok(self.db.persist(|| rows::partitions(&self.db, &request)).await?)
    }
}
