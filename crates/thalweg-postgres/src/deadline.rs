//! Telling a connection that has gone silent from a statement that is slow.
//!
//! No one limit can do that: a lock may rightly take a minute, and a failover should take seconds. So once
//! a connection has been quiet for a while, the server is asked on a new one what it is doing for us.

use std::{sync::OnceLock, time::Duration};

use thalweg_postgres_connect::ConnectError;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_postgres::{SimpleQueryMessage, error::SqlState};

use crate::{
    connection::Connection,
    db::Db,
    error::{Fault, Result},
};

/// How long a statement may give no answer, even though the server is at work on it.
const LONGEST: Duration = Duration::from_mins(15);

/// A transaction, as the server lists it.
pub(crate) struct Backend {
    process: i32,
    began_us: i64,
}

impl Backend {
    pub(crate) const ASK: &str =
        "SELECT pg_backend_pid(), (extract(epoch FROM now()) * 1e6)::bigint";

    /// From the answer to a script that ends in [`ASK`](Self::ASK).
    pub(crate) fn of(answer: &[SimpleQueryMessage]) -> Option<Self> {
        let row = last_row(answer)?;
        Some(Self { process: row.get(0)?.parse().ok()?, began_us: row.get(1)?.parse().ok()? })
    }

    /// Asks what it waits for. If that is us, it is ended, since whatever hangs between us may never pass on
    /// that we have gone, and it may hold locks.
    fn question(&self) -> String {
        let Self { process, began_us } = self;
        // A process is shown only to the role that logged in. With `track_activities` off, it has no times.
        format!(
            "SET LOCAL ROLE NONE;
             SELECT coalesce(wait_event, 'nothing'),
                CASE WHEN wait_event_type = 'Client' AND xact_start IS NOT NULL THEN pg_terminate_backend(pid) END
             FROM pg_stat_activity
             WHERE pid = {process} AND (extract(epoch FROM xact_start) * 1e6 = {began_us} OR state = 'disabled')"
        )
    }
}

/// What a new connection shows of a quiet one.
enum Finding {
    AtWork,
    WaitsForStandby,
    /// The server, or its pooler, has no room for the question. That may be why our statement waits too.
    Crowded,
    /// No server can be reached, or none is working for us.
    Abandoned,
}

/// With no `backend`, not even `BEGIN` has been answered.
async fn look_in(db: &Db, backend: Option<&Backend>) -> Finding {
    let silence = db.options.silence;
    let connection = match timeout(silence, db.connector.open_latest()).await {
        Ok(Ok(opened)) => Connection::new(opened),
        Ok(Err(ConnectError::Postgres(error)))
            if error.code() == Some(&SqlState::TOO_MANY_CONNECTIONS) =>
        {
            return Finding::Crowded;
        }
        _ => return Finding::Abandoned,
    };
    let question = backend.map_or_else(|| "SELECT WHERE false".to_owned(), Backend::question);
    match timeout(silence, connection.client.simple_query(&question)).await {
        Err(_) => Finding::Crowded,
        Ok(Err(_)) => Finding::Abandoned,
        Ok(Ok(answer)) => match last_row(&answer).and_then(|row| row.get(0)) {
            None | Some("ClientRead" | "ClientWrite") => Finding::Abandoned,
            Some("SyncRep") => Finding::WaitsForStandby,
            Some(_) => Finding::AtWork,
        },
    }
}

fn last_row(answer: &[SimpleQueryMessage]) -> Option<&tokio_postgres::SimpleQueryRow> {
    answer.iter().rev().find_map(|part| match part {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    })
}

/// Ends when the answer that `connection` owes is no longer worth waiting for, and closes it.
/// `backend` is set once `BEGIN` has been answered.
pub(crate) async fn missed(db: &Db, connection: &Connection, backend: &OnceLock<Backend>) -> Fault {
    let (silence, asked) = (db.options.silence, Instant::now());
    let mut last_sign = asked;
    let fault = loop {
        sleep_until(last_sign + silence).await;
        if connection.last_traffic() > last_sign {
            last_sign = connection.last_traffic();
            continue;
        }
        let finding = look_in(db, backend.get()).await;
        let waited = asked.max(connection.last_traffic()).elapsed();
        match finding {
            // An answer may have come while the server was being asked.
            _ if connection.last_traffic() > last_sign => {}
            Finding::Abandoned => break silent(silence),
            Finding::WaitsForStandby if waited > db.options.lock_timeout => {
                break Fault::lost("PostgreSQL: no synchronous standby has confirmed the commit");
            }
            Finding::Crowded if waited > db.options.lock_timeout + silence => {
                break silent(db.options.lock_timeout);
            }
            Finding::AtWork if waited > LONGEST => break silent(LONGEST),
            _ => {}
        }
        last_sign = Instant::now();
    };
    connection.close();
    db.close_idle_connections();
    fault
}

/// For a statement that has nothing to wait for.
pub(crate) async fn briefly<T>(
    silence: Duration,
    asking: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    Ok(timeout(silence, asking).await.map_err(|_| silent(silence))??)
}

fn silent(limit: Duration) -> Fault {
    Fault::lost(format!("PostgreSQL did not answer within {} s", limit.as_secs_f32()))
}
