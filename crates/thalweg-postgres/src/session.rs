//! Transactions, in as few round trips as their decisions allow.
//!
//! Statements that do not depend on each other's answers are sent together, the first of them with
//! `BEGIN` and the last with `COMMIT`. Nothing is set on a connection beyond its transaction, so a
//! pooler may stand in between.

use std::{pin::Pin, sync::OnceLock};

use deadpool::managed::Object;
use futures::{
    TryStreamExt,
    future::{OptionFuture, join_all},
};
use tokio_postgres::{Client, Row, RowStream, error::Severity};

use crate::{
    connection::Opener,
    db::Db,
    deadline::{self, Backend},
    error::{Fault, Result},
    statement::{Argument, Statement},
};

/// One transaction. Dropping it unfinished rolls it back.
pub(crate) struct Session<'a> {
    pub(crate) db: &'a Db,
    link: Link<'a>,
    /// Goes out with the first statements.
    begin: Option<String>,
    backend: OnceLock<Backend>,
    writes: bool,
    is_open: bool,
}

#[allow(clippy::large_enum_variant, reason = "nearly every link is the large one")]
enum Link<'a> {
    Pooled(Option<Object<Opener>>),
    /// The application ends this one itself, and sets its deadlines.
    Joined(&'a Client),
}

impl<'a> Session<'a> {
    pub(crate) fn begin(
        db: &'a Db,
        connection: Object<Opener>,
        begin: String,
        writes: bool,
    ) -> Self {
        let link = Link::Pooled(Some(connection));
        Self { db, link, begin: Some(begin), backend: OnceLock::new(), writes, is_open: false }
    }

    pub(crate) fn join(db: &'a Db, client: &'a Client) -> Self {
        let link = Link::Joined(client);
        Self { db, link, begin: None, backend: OnceLock::new(), writes: false, is_open: false }
    }

    pub(crate) async fn run<const N: usize>(
        &mut self,
        statements: [Statement<'_>; N],
    ) -> Result<[Vec<Row>; N]> {
        self.send(statements, false, None).await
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
        let is_ours = matches!(self.link, Link::Pooled(_));
        self.send(statements, is_ours, notice.filter(|_| is_ours)).await
    }

    /// SQL without arguments, which may be several statements.
    pub(crate) async fn script(&mut self, sql: &str) -> Result<()> {
        self.run([]).await?;
        Ok(self.in_time(self.client().batch_execute(&self.db.in_schema(sql))).await??)
    }

    /// Rows as they come, however many. They are for [`next_row`](Self::next_row).
    pub(crate) async fn stream(&mut self, sql: &str) -> Result<Pin<Box<RowStream>>> {
        self.run([]).await?;
        let (sql, no_arguments) = (self.db.in_schema(sql), Vec::<(i64, _)>::new());
        Ok(Box::pin(self.in_time(self.client().query_typed_raw(&sql, no_arguments)).await??))
    }

    pub(crate) async fn next_row(&self, rows: &mut Pin<Box<RowStream>>) -> Result<Option<Row>> {
        Ok(self.in_time(rows.try_next()).await??)
    }

    async fn send<const N: usize>(
        &mut self,
        statements: [Statement<'_>; N],
        commits: bool,
        notice: Option<Statement<'_>>,
    ) -> Result<[Vec<Row>; N]> {
        let mut requests = Vec::new();
        for statement in statements.iter().chain(&notice) {
            requests.push((statement, self.prepare(statement).await?));
        }
        let begin = self.begin.take();
        self.is_open |= begin.is_some();

        // Each request goes out when it is first polled, which is in this order.
        let mut queries =
            requests.iter().map(|(statement, prepared)| self.query(statement, prepared.as_ref()));
        let exchange = async {
            futures::join!(
                OptionFuture::from(begin.as_deref().map(|begin| self.send_begin(begin))),
                join_all(queries.by_ref().take(N).collect::<Vec<_>>()),
                OptionFuture::from(commits.then(|| self.client().batch_execute("COMMIT"))),
                OptionFuture::from(queries.next()),
            )
        };
        let (mut fault, is_rolled_back) = match self.in_time(exchange).await {
            Err(silence) => (silence, false),
            Ok((begun, answers, committed, _)) => {
                // After a failed statement, COMMIT rolls back and reports no error.
                let answers =
                    begun.transpose().and(answers.into_iter().collect::<Result<Vec<_>, _>>());
                match (answers, committed) {
                    (Ok(answers), None | Some(Ok(()))) => {
                        self.is_open &= !commits;
                        return answers
                            .try_into()
                            .map_err(|_| Fault::damaged("a statement had no answer"));
                    }
                    (Err(error), _) => {
                        let is_rolled_back = server_severity(&error).is_some();
                        (error.into(), is_rolled_back)
                    }
                    // A server that ends the session during COMMIT may have committed first.
                    (Ok(_), Some(Err(error))) => {
                        let is_rolled_back = server_severity(&error) == Some(Severity::Error);
                        (error.into(), is_rolled_back)
                    }
                }
            }
        };
        // Once COMMIT has gone out, only the server's own word shows that nothing was stored.
        if self.writes && commits && !is_rolled_back {
            fault = fault.into_unknown();
        }
        if let (Fault::Lost(_) | Fault::Unknown(_), Link::Pooled(connection)) =
            (&fault, &mut self.link)
        {
            drop(connection.take().map(Object::take));
        }
        Err(fault)
    }

    async fn send_begin(&self, begin: &str) -> Result<(), tokio_postgres::Error> {
        if let Some(backend) = Backend::of(&self.client().simple_query(begin).await?) {
            _ = self.backend.set(backend);
        }
        Ok(())
    }

    /// It gives `None` if statements cannot be kept on this connection.
    async fn prepare(
        &mut self,
        statement: &Statement<'_>,
    ) -> Result<Option<tokio_postgres::Statement>> {
        let Link::Pooled(Some(connection)) = &self.link else { return Ok(None) };
        let sql = self.db.in_schema(statement.sql);
        let known = connection.prepared(&sql);
        if known.is_some() || !connection.can_prepare() {
            return Ok(known);
        }
        // Preparing can wait for a table's lock, so it needs the transaction's limits.
        if let Some(begin) = self.begin.take() {
            self.is_open = true;
            self.in_time(self.send_begin(&begin)).await??;
        }
        self.in_time(connection.prepare(&sql, &statement.arguments)).await?.map(Some)
    }

    async fn query(
        &self,
        Statement { sql, arguments }: &Statement<'_>,
        prepared: Option<&tokio_postgres::Statement>,
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        if let Some(prepared) = prepared {
            let values: Vec<_> = arguments.iter().map(Argument::value).collect();
            return self.client().query(prepared, &values).await;
        }
        let typed: Vec<_> = arguments.iter().map(|one| (one.value(), one.kind.clone())).collect();
        self.client().query_typed(&self.db.in_schema(sql), &typed).await
    }

    /// Waits for an answer from the server, unless its deadline passes first.
    async fn in_time<T>(&self, answer: impl Future<Output = T>) -> Result<T> {
        let Link::Pooled(Some(connection)) = &self.link else { return Ok(answer.await) };
        // Boxed, since it is large and seldom needed.
        let missed = async { Box::pin(deadline::missed(self.db, connection, &self.backend)).await };
        tokio::select! {
            biased;
            answer = answer => Ok(answer),
            fault = missed => Err(fault),
        }
    }

    fn client(&self) -> &Client {
        match &self.link {
            Link::Pooled(connection) => {
                &connection.as_ref().expect("no session goes on after a fault").client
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
            let silence = self.db.options.silence;
            self.db.runtime.spawn(async move {
                if deadline::briefly(silence, connection.client.batch_execute("ROLLBACK"))
                    .await
                    .is_err()
                {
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
