//! Querying PostgreSQL.

use std::{error::Error, io::Write, pin::pin};

use bytes::BytesMut;
use chrono::{DateTime, FixedOffset};
use futures::TryStreamExt;
use thalweg_formats::Zone;
use thalweg_postgres_connect::{Address, ConnectError};
use thalweg_sources::{FetchError, Reply, Request};
use tokio_postgres::{
    Client,
    types::{Format, IsNull, ToSql, Type, to_sql_checked},
};

use super::Statement;
use crate::with_causes;

pub(super) async fn fetch(
    url: &str,
    statement: &Statement,
    request: &Request,
    reply: &mut Reply,
) -> Result<(), FetchError> {
    let address = Address::parse_alone(url)
        .map_err(|error| FetchError::permanent(format_args!("the PostgreSQL URL: {error}")))?;
    let (client, connection) = address.connector.open().await.map_err(|error| match error {
        ConnectError::Postgres(error) => failed(error),
        ConnectError::Unfit(how) => FetchError::transient(format_args!("PostgreSQL: {how}")),
        ConnectError::PasswordFile(cause) => FetchError::permanent(cause),
    })?;
    // The client is dropped when the rows are read, which ends the connection and with it the transaction.
    let (outcome, _) = tokio::join!(read(client, statement, request, reply), connection);
    outcome
}

async fn read(
    client: Client,
    statement: &Statement,
    request: &Request,
    reply: &mut Reply,
) -> Result<(), FetchError> {
    // The server goes on with a query whose client has gone, so it needs the limit too.
    let begin = format!(
        "BEGIN READ ONLY; SET LOCAL statement_timeout = {}; SET LOCAL extra_float_digits = 3; SET LOCAL TIME ZONE {}",
        request.timeout.as_millis().min(i32::MAX as u128),
        time_zone(request.zone),
    );
    client.batch_execute(&begin).await.map_err(failed)?;
    // The server spells each type, so none has to be decoded here. Nor can a subquery be more than one statement.
    let sql =
        format!("SELECT row_to_json(thalweg_row)::text FROM ({}\n) AS thalweg_row", statement.sql);
    let bound = |is_end: &bool| {
        Bound(request.zone.local(if *is_end { request.window.to } else { request.window.from }))
    };
    let parameters: Vec<_> = statement.parameters.iter().map(bound).collect();
    let mut rows = pin!(client.query_raw(&sql, parameters).await.map_err(failed)?);
    while let Some(row) = rows.try_next().await.map_err(failed)? {
        // A column of the type `json` keeps its own line breaks.
        writeln!(
            reply,
            "{}",
            row.try_get::<_, &str>(0).map_err(failed)?.replace(['\n', '\r'], " ")
        )?;
    }
    Ok(())
}

/// A zone is a name from the tz database or an offset, and neither holds a quote.
fn time_zone(zone: Zone) -> String {
    match zone.to_string() {
        // As a name, an offset would count westwards.
        offset if offset.starts_with(['+', '-']) => format!("INTERVAL '{offset}' HOUR TO MINUTE"),
        name => format!("'{name}'"),
    }
}

/// One end of the window, as text that suits whichever type the server takes the parameter for.
#[derive(Debug)]
struct Bound(DateTime<FixedOffset>);

impl ToSql for Bound {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let text = match *kind {
            Type::INT4 | Type::INT8 | Type::FLOAT8 | Type::NUMERIC => {
                self.0.timestamp().to_string()
            }
            _ => self.0.to_rfc3339(),
        };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn failed(error: tokio_postgres::Error) -> FetchError {
    let Some(refusal) = error.as_db_error() else {
        return FetchError::transient(format_args!("PostgreSQL: {}", with_causes(&error)));
    };
    let mut failure = FetchError::permanent(format_args!("PostgreSQL: {}", refusal.message()));
    // A lost connection, a conflict, a lack of resources, or a server that is stopping or starting.
    failure.is_transient =
        ["08", "40", "53", "57"].iter().any(|class| refusal.code().code().starts_with(class));
    failure
}
