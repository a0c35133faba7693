//! The pool, and beginning transactions on it.

use std::{borrow::Cow, sync::atomic::AtomicI64, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use deadpool::{Runtime, managed::Pool};
use futures::FutureExt;
use thalweg_log::StorageErrorKind;
use thalweg_postgres_connect::{Address, Connector};
use tokio::{runtime::Handle, time::Instant};
use tokio_postgres::{Client, Transaction};

use crate::{
    Options,
    connection::Opener,
    deadline::Backend,
    error::{Fault, Result},
    queue::{Fronts, KeyFloors},
    session::Session,
};

/// Every statement is written for one index. A plan is kept, and one that was made while a table was
/// empty would otherwise go on reading it whole.
const PLANNING: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
    SET LOCAL enable_sort = off; SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_generic_plan";

/// A process that freezes while it holds the head must not stop the others for long.
const NO_IDLING: &str = "SET LOCAL idle_in_transaction_session_timeout = 10000";

/// Has the commit wait for the disk, and keeps any stronger setting. The server's own can be reloaded at
/// any time, so it is fixed for each transaction.
const DURABLE: &str = "set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)";

/// The database, without the tasks that run on it.
pub(crate) struct Db {
    pub(crate) schema: String,
    pub(crate) options: Options,
    pub(crate) connector: Connector,
    pub(crate) runtime: Handle,
    pub(crate) fronts: Fronts,
    pub(crate) key_floors: KeyFloors,
    /// The idempotency keys from before this second are deleted.
    pub(crate) keys_forgotten_before: AtomicI64,
    pool: Pool<Opener>,
}

impl Db {
    pub(crate) fn new(
        Address { connector, schema, .. }: Address,
        options: Options,
    ) -> Result<Self> {
        let pool = Pool::builder(Opener { connector: connector.clone(), silence: options.silence })
            .runtime(Runtime::Tokio1)
            .max_size(options.pool_size)
            .wait_timeout(Some(options.lock_timeout))
            .build()
            .map_err(|error| Fault::new(StorageErrorKind::Other, error.to_string()))?;
        Ok(Self {
            schema,
            options,
            connector,
            runtime: Handle::current(),
            fronts: Fronts::default(),
            key_floors: KeyFloors::default(),
            keys_forgotten_before: i64::MIN.into(),
            pool,
        })
    }

    /// One snapshot.
    pub(crate) async fn read(&self) -> Result<Session<'_>> {
        let begin = self.beginning("REPEATABLE READ READ ONLY", Instant::now());
        Ok(Session::begin(self, self.pool.get().await?, begin, false))
    }

    pub(crate) async fn write(&self) -> Result<Session<'_>> {
        self.write_since(Instant::now()).await
    }

    /// For a write that has been waiting `since`. Each statement sees what committed before it.
    pub(crate) async fn write_since(&self, since: Instant) -> Result<Session<'_>> {
        let begin = format!("{}, {DURABLE}", self.beginning("READ COMMITTED", since));
        Ok(Session::begin(self, self.pool.get().await?, begin, true))
    }

    /// It ends in a `SELECT`, which may be added to.
    fn beginning(&self, isolation: &str, since: Instant) -> String {
        let wait_ms = self.options.lock_timeout.saturating_sub(since.elapsed()).as_millis().max(1);
        format!(
            "BEGIN ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = {wait_ms}; {NO_IDLING}; {PLANNING}; {}",
            Backend::ASK
        )
    }

    /// For when one has gone silent. The rest have probably too, and each would take as long to find out.
    pub(crate) fn close_idle_connections(&self) {
        self.pool.retain(|_, _| false);
    }

    /// Runs `work` in the application's transaction, and leaves that as it was if `work` fails or this
    /// is cancelled.
    pub(crate) async fn join<T>(
        &self,
        transaction: &Transaction<'_>,
        work: impl AsyncFnOnce(Session<'_>) -> Result<T>,
    ) -> Result<T> {
        let client = transaction.client();
        // Made first, since the statement takes effect even if this is cancelled before its answer.
        let mut savepoint = Savepoint { client, is_kept: false };
        client.batch_execute("SAVEPOINT thalweg").await?;
        let done = work(Session::join(self, client)).await;
        savepoint.is_kept = done.is_ok();
        done
    }

    /// Repeats `attempt` while it finds the server gone, and is known to have done nothing.
    pub(crate) async fn persist<T, F: Future<Output = Result<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(5))
            .with_max_delay(Duration::from_millis(500))
            .without_max_times();
        let mut lost_at = None;
        let may_pass = |fault: &Fault| {
            if !matches!(fault, Fault::Lost(_)) {
                return false;
            }
            // The next server may be one that was behind.
            self.fronts.forget();
            self.key_floors.forget();
            lost_at.get_or_insert_with(Instant::now).elapsed() < self.options.patience
        };
        attempt.retry(pauses).sleep(tokio::time::sleep).when(may_pass).await
    }

    /// What `thalweg.now_ms` takes: nothing, unless a test has its own clock.
    pub(crate) fn clock(&self) -> Option<i64> {
        self.options.clock.as_ref().map(|clock| clock.millis())
    }

    pub(crate) fn in_schema<'s>(&self, sql: &'s str) -> Cow<'s, str> {
        match &*self.schema {
            "thalweg" => sql.into(),
            other => sql.replace("thalweg.", &format!("\"{other}\".")).into(),
        }
    }
}

/// Our part of an application's transaction, which ends when this is dropped.
struct Savepoint<'a> {
    client: &'a Client,
    is_kept: bool,
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        let undo = if self.is_kept { "" } else { "ROLLBACK TO thalweg;" };
        // One poll queues the request ahead of whatever the application sends next. If it fails, so does
        // the transaction, so its answer is not needed.
        _ = self.client.batch_execute(&format!("{undo} RELEASE thalweg")).now_or_never();
    }
}
