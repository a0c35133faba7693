//! One connection of the pool.

use std::{collections::HashMap, future::poll_fn, sync::Arc};

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use futures::FutureExt;
use parking_lot::Mutex;
use thalweg_postgres_connect::{Connector, Wire};
use tokio::{
    task::JoinHandle,
    time::{Instant, timeout},
};
use tokio_postgres::{Client, types::Type};

use crate::{
    error::{Fault, Result},
    statement::Argument,
};

/// Gives a row if our own start-up message began the server's process. A pooler sets the name afterwards.
const IS_DIRECT: &str = "SELECT FROM pg_settings
    WHERE name = 'application_name' AND source = 'client' AND setting = $1";

pub(crate) struct Connection {
    pub(crate) client: Client,
    wire: JoinHandle<()>,
    /// When bytes last went either way.
    last_traffic: Arc<Mutex<Instant>>,
    /// By their SQL. There are none behind a pooler, which may give each transaction another process of the
    /// server. There the same name could stand for another client's statement.
    prepared: Option<Mutex<HashMap<String, tokio_postgres::Statement>>>,
}

impl Connection {
    pub(crate) fn new((client, mut wire): (Client, Wire)) -> Self {
        let last_traffic = Arc::new(Mutex::new(Instant::now()));
        let traffic = last_traffic.clone();
        // Only the socket and new requests wake this task.
        let wire = tokio::spawn(poll_fn(move |context| {
            *traffic.lock() = Instant::now();
            wire.poll_unpin(context).map(drop)
        }));
        Self { client, wire, last_traffic, prepared: None }
    }

    pub(crate) fn last_traffic(&self) -> Instant {
        *self.last_traffic.lock()
    }

    pub(crate) fn can_prepare(&self) -> bool {
        self.prepared.is_some()
    }

    pub(crate) fn prepared(&self, sql: &str) -> Option<tokio_postgres::Statement> {
        self.prepared.as_ref()?.lock().get(sql).cloned()
    }

    pub(crate) async fn prepare(
        &self,
        sql: &str,
        arguments: &[Argument<'_>],
    ) -> Result<tokio_postgres::Statement> {
        let types: Vec<_> = arguments.iter().map(|argument| argument.kind.clone()).collect();
        let statement = self.client.prepare_typed(sql, &types).await?;
        if let Some(prepared) = &self.prepared {
            prepared.lock().insert(sql.to_owned(), statement.clone());
        }
        Ok(statement)
    }

    /// Closes the socket, without waiting for any answer.
    pub(crate) fn close(&self) {
        self.wire.abort();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

/// Whether no pooler stands between `client` and the server.
pub(crate) async fn is_direct(
    client: &Client,
    connector: &Connector,
    silence: std::time::Duration,
) -> Result<bool> {
    let name = connector.application_name();
    // Only a pooler with no connection to spare is slow to answer this.
    let answer = timeout(silence, client.query_typed(IS_DIRECT, &[(&name, Type::TEXT)])).await;
    Ok(!answer.unwrap_or(Ok(Vec::new()))?.is_empty())
}

/// How the pool makes its connections.
pub(crate) struct Opener {
    pub(crate) connector: Connector,
    pub(crate) silence: std::time::Duration,
}

impl Manager for Opener {
    type Type = Connection;
    type Error = Fault;

    async fn create(&self) -> Result<Connection> {
        let mut connection = Connection::new(self.connector.open().await?);
        let is_direct = is_direct(&connection.client, &self.connector, self.silence).await?;
        connection.prepared = is_direct.then(Mutex::default);
        Ok(connection)
    }

    async fn recycle(&self, connection: &mut Connection, _: &Metrics) -> RecycleResult<Fault> {
        if connection.client.is_closed() { Err(RecycleError::message("closed")) } else { Ok(()) }
    }
}
