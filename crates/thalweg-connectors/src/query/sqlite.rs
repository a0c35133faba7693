//! Querying an SQLite file.

use std::{io::Write, path::PathBuf, time::Duration};

use rusqlite::{
    Connection, ErrorCode, InterruptHandle, OpenFlags, params_from_iter, types::ValueRef,
};
use serde_json::Value;
use thalweg_log::locked_files::LockedFiles;
use thalweg_sources::{FetchError, Reply, Request};
use tokio::{sync::mpsc, task::spawn_blocking};

use super::Statement;

const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const BATCH_BYTES: usize = 64 << 10;

/// Ends a query that nobody waits for any more.
struct Interrupt(InterruptHandle);

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}

pub(super) async fn fetch(
    path: PathBuf,
    statement: &Statement,
    request: &Request,
    reply: &mut Reply,
) -> Result<(), FetchError> {
    let connection = spawn_blocking(move || open(path)).await.map_err(FetchError::permanent)??;
    let _interrupt = Interrupt(connection.get_interrupt_handle());
    // With its offset, SQLite's functions read it as the instant that it is, and text compares it as local time.
    let spelt = |is_end: &bool| {
        let time = if *is_end { request.window.to } else { request.window.from };
        request.zone.local(time).to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
    };
    let parameters: Vec<_> = statement.parameters.iter().map(spelt).collect();
    let sql = statement.sql.clone();

    let (batches, mut received) = mpsc::channel(2);
    let reading = spawn_blocking(move || read(&connection, &sql, &parameters, &batches));
    while let Some(batch) = received.recv().await {
        reply.write_all(&batch)?;
    }
    reading.await.map_err(FetchError::permanent)?
}

fn open(path: PathBuf) -> Result<Connection, FetchError> {
    LockedFiles::now().check_not_beside(&path)?;
    // Made absolute, so that SQLite cannot take it for a URI.
    let connection =
        Connection::open_with_flags(std::path::absolute(path)?, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let connection =
        connection.map_err(|error| FetchError::transient(format_args!("SQLite: {error}")))?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(failed)?;
    Ok(connection)
}

fn read(
    connection: &Connection,
    sql: &str,
    parameters: &[String],
    batches: &mpsc::Sender<Vec<u8>>,
) -> Result<(), FetchError> {
    let mut statement = connection.prepare(sql).map_err(failed)?;
    // A connection that only reads can still `VACUUM INTO` or `ATTACH` a file, and neither gives rows.
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(FetchError::permanent("the SQL must be one query, which only reads"));
    }
    let name = |column| statement.column_name(column).map(Value::from);
    let names: Vec<_> = (0..statement.column_count()).flat_map(name).collect();
    let mut rows = statement.query(params_from_iter(parameters)).map_err(failed)?;
    let mut batch = Vec::new();
    while let Some(row) = rows.next().map_err(failed)? {
        for (index, name) in names.iter().enumerate() {
            let value = match row.get_ref(index).map_err(failed)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => number.into(),
                ValueRef::Real(number) if number.is_finite() => number.into(),
                ValueRef::Real(number) => number.to_string().into(),
                ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
                ValueRef::Blob(_) => {
                    return Err(FetchError::permanent(format_args!(
                        "the column {name} holds bytes; leave it out"
                    )));
                }
            };
            write!(batch, "{}{name}:{value}", if index == 0 { '{' } else { ',' })?;
        }
        batch.extend(b"}\n");
        if batch.len() >= BATCH_BYTES {
            batches.blocking_send(std::mem::take(&mut batch)).map_err(FetchError::transient)?;
        }
    }
    batches.blocking_send(batch).map_err(FetchError::transient)
}

fn failed(error: rusqlite::Error) -> FetchError {
    let mut failure = FetchError::permanent(format_args!("SQLite: {error}"));
    failure.is_transient = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
    failure
}
