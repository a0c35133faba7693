//! Transactions, in as few round trips as their decisions allow.
//!
//! Statements that do not depend on each other's answers are sent together, the first of them with
//! `BEGIN` and the last with `COMMIT`. Nothing is set on a connection beyond its transaction, so a
//! pooler may stand in between.

use std::{borrow::Cow, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use deadpool_postgres::{Manager, ManagerConfig, Object, Pool, Runtime};
use futures::{
    FutureExt,
    future::{BoxFuture, OptionFuture, join_all},
};
use thalweg_log::StorageErrorKind;
use thalweg_postgres_connect::{Address, Connector};
use tokio::{runtime::Handle, task::JoinHandle, time::Instant};
use tokio_postgres::{Client, Config, Row, RowStream, Transaction, error::Severity, types::ToSql};

use crate::{
    Options,
    error::{Fault, Result},
};

/// Every statement is written for one index. A plan is kept, and one that was made while a table was
/// empty would otherwise go on reading it whole.
const PLANNING: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
    SET LOCAL enable_sort = off; SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_generic_plan";

/// Has the commit wait for the disk, and keeps any stronger setting. The server's own can be reloaded at
/// any time, so it is fixed for each transaction.
const DURABLE: &str = "SELECT set_config('synchronous_commit', \
    replace(current_setting('synchronous_commit'), 'off', 'on'), true)";

/// SQL that names the schema as `thalweg.`, and its arguments.
pub(crate) struct Statement<'a> {
    pub(crate) sql: &'a str,
    pub(crate) arguments: Vec<Box<dyn ToSql + Send + Sync + 'a>>,
}

macro_rules! sql {
    ($sql:expr $(, $argument:expr)* $(,)?) => {
        $crate::session::Statement { sql: $sql, arguments: vec![$(Box::new($argument)),*] }
    };
}
pub(crate) use sql;

/// The database, without the tasks that run on it.
pub(crate) struct Db {
    pub(crate) schema: String,
    pub(crate) options: Options,
    pub(crate) connector: Connector,
    pub(crate) runtime: Handle,
    pool: Pool,
}

/// How the pool makes its connections.
struct Pooled(Connector);

impl deadpool_postgres::Connect for Pooled {
    fn connect(
        &self,
        _: &Config,
    ) -> BoxFuture<'_, Result<(tokio_postgres::Client, JoinHandle<()>), tokio_postgres::Error>>
    {
        Box::pin(async {
            let (client, wire) = self.0.open().await?;
            Ok((client, tokio::spawn(async { _ = wire.await })))
        })
    }
}

impl Db {
    pub(crate) fn new(
        Address { connector, schema, .. }: Address,
        options: Options,
    ) -> Result<Self> {
        let manager = Manager::from_connect(
            Config::new(),
            Pooled(connector.clone()),
            ManagerConfig::default(),
        );
        let pool = Pool::builder(manager).runtime(Runtime::Tokio1).max_size(options.pool_size);
        let pool = pool
            .wait_timeout(Some(options.lock_timeout))
            .create_timeout(Some(Duration::from_secs(30)));
        let pool =
            pool.build().map_err(|error| Fault::new(StorageErrorKind::Other, error.to_string()))?;
        Ok(Self { schema, options, connector, runtime: Handle::current(), pool })
    }

    /// One snapshot.
    pub(crate) async fn read(&self) -> Result<Session<'_>> {
        self.begin(format!("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {PLANNING}"), false)
            .await
    }

    pub(crate) async fn write(&self) -> Result<Session<'_>> {
        self.write_since(Instant::now()).await
    }

    /// For a write that has been waiting `since`. Each statement sees what committed before it.
    pub(crate) async fn write_since(&self, since: Instant) -> Result<Session<'_>> {
        let wait_ms = self.options.lock_timeout.saturating_sub(since.elapsed()).as_millis().max(1);
        // A node that freezes while it holds the head must not stop the others for good.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {wait_ms}; \
             SET LOCAL idle_in_transaction_session_timeout = 30000; {PLANNING}; {DURABLE}"
        );
        self.begin(begin, true).await
    }

    async fn begin(&self, begin: String, writes: bool) -> Result<Session<'_>> {
        let link = Link::Pooled(Some(self.pool.get().await?));
        Ok(Session { db: self, link, begin: Some(begin), writes, is_open: false })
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
        let link = Link::Joined(client);
        let done =
            work(Session { db: self, link, begin: None, writes: false, is_open: false }).await;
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
            matches!(fault, Fault::Lost(_))
                && lost_at.get_or_insert_with(Instant::now).elapsed() < self.options.patience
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

/// One transaction. Dropping it unfinished rolls it back.
pub(crate) struct Session<'a> {
    pub(crate) db: &'a Db,
    link: Link<'a>,
    /// Goes out with the first statements.
    begin: Option<String>,
    writes: bool,
    is_open: bool,
}

#[allow(clippy::large_enum_variant, reason = "nearly every link is the large one")]
enum Link<'a> {
    Pooled(Option<Object>),
    /// The application ends this one itself.
    Joined(&'a Client),
}

impl Session<'_> {
    pub(crate) async fn run<const N: usize>(
        &mut self,
        statements: [Statement<'_>; N],
    ) -> Result<[Vec<Row>; N]> {
        self.send(statements, None).await
    }

    /// Runs the last statements, and commits.
    pub(crate) async fn finish<const N: usize>(
        self,
        statements: [Statement<'_>; N],
    ) -> Result<[Vec<Row>; N]> {
        self.finish_and(statements, None).await
    }

    /// The same, and then runs `notice`, whose failure is of no account. `NOTIFY` holds a lock on the
    /// whole server through its commit, so it must not be part of one that waits for the disk.
    pub(crate) async fn finish_and<const N: usize>(
        mut self,
        statements: [Statement<'_>; N],
        notice: Option<Statement<'_>>,
    ) -> Result<[Vec<Row>; N]> {
        let ending = matches!(self.link, Link::Pooled(_)).then_some(notice);
        self.send(statements, ending).await
    }

    /// SQL without arguments, which may be several statements.
    pub(crate) async fn script(&mut self, sql: &str) -> Result<()> {
        self.run([]).await?;
        Ok(self.client().batch_execute(&self.db.in_schema(sql)).await?)
    }

    /// Rows as they come, however many.
    pub(crate) async fn stream(&mut self, sql: &str) -> Result<RowStream> {
        self.run([]).await?;
        Ok(self.client().query_raw(&self.prepare(sql).await?, [0_i64; 0]).await?)
    }

    async fn send<const N: usize>(
        &mut self,
        statements: [Statement<'_>; N],
        ending: Option<Option<Statement<'_>>>,
    ) -> Result<[Vec<Row>; N]> {
        let mut prepared = Vec::new();
        for Statement { sql, arguments } in statements.iter().chain(ending.iter().flatten()) {
            let arguments: Vec<_> =
                arguments.iter().map(|argument| &**argument as &(dyn ToSql + Sync)).collect();
            prepared.push((self.prepare(sql).await?, arguments));
        }
        let begin = self.begin.take();
        self.is_open |= begin.is_some();

        // Each request goes out when it is first polled, which is in this order.
        let client = self.client();
        let mut queries =
            prepared.iter().map(|(statement, arguments)| client.query(statement, arguments));
        let (begun, answers, committed, _) = futures::join!(
            OptionFuture::from(begin.as_ref().map(|begin| client.batch_execute(begin))),
            join_all(queries.by_ref().take(N).collect::<Vec<_>>()),
            OptionFuture::from(ending.is_some().then(|| client.batch_execute("COMMIT"))),
            OptionFuture::from(queries.next()),
        );
        // After a failed statement, COMMIT rolls back and reports no error.
        let answers = begun.transpose().and(answers.into_iter().collect::<Result<Vec<_>, _>>());
        let (error, is_rolled_back) = match (answers, committed) {
            (Ok(answers), None | Some(Ok(()))) => {
                self.is_open &= ending.is_none();
                return answers.try_into().map_err(|_| Fault::damaged("a statement had no answer"));
            }
            (Err(error), _) => {
                let is_rolled_back = server_severity(&error).is_some();
                (error, is_rolled_back)
            }
            // A server that ends the session during COMMIT may have committed first.
            (Ok(_), Some(Err(error))) => {
                let is_rolled_back = server_severity(&error) == Some(Severity::Error);
                (error, is_rolled_back)
            }
        };
        // Once COMMIT has gone out, only the server's own word shows that nothing was stored.
        let mut fault = Fault::from(error);
        if self.writes && ending.is_some() && !is_rolled_back {
            fault = fault.into_unknown();
        }
        if let (Fault::Lost(_) | Fault::Unknown(_), Link::Pooled(connection)) =
            (&fault, &mut self.link)
        {
            drop(connection.take().map(Object::take));
        }
        Err(fault)
    }

    async fn prepare(&self, sql: &str) -> Result<tokio_postgres::Statement> {
        let sql = self.db.in_schema(sql);
        Ok(match &self.link {
            Link::Pooled(Some(connection)) => connection.prepare_cached(&sql).await?,
            _ => self.client().prepare(&sql).await?,
        })
    }

    fn client(&self) -> &Client {
        match &self.link {
            Link::Pooled(connection) => {
                connection.as_ref().expect("no session goes on after a fault")
            }
            Link::Joined(client) => client,
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Link::Pooled(connection) = &mut self.link
            && let Some(connection) = connection.take_if(|_| self.is_open)
        {
            self.db.runtime.spawn(async move {
                if connection.batch_execute("ROLLBACK").await.is_err() {
                    drop(Object::take(connection));
                }
            });
        }
    }
}

/// How grave an error is, if PostgreSQL itself raised it. A pooler that loses its server makes up an
/// error in place of whichever answer was next, with a code of its choosing, however far the server got.
/// Only PostgreSQL names the routine that an error came from.
fn server_severity(error: &tokio_postgres::Error) -> Option<Severity> {
    error.as_db_error().filter(|error| error.routine().is_some())?.parsed_severity()
}

/// The row of a statement that gives exactly one.
pub(crate) fn only(rows: &[Row]) -> Result<&Row> {
    rows.first().ok_or_else(|| Fault::damaged("a row that is always there is missing"))
}
