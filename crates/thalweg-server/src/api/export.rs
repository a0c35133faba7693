//! Whole exports, and what differs between two states of a source.

use std::io::{self, Write};

use async_trait::async_trait;
use axum::{body::Body, http::header, response::IntoResponse};
use futures::{FutureExt, StreamExt};
use serde::Deserialize;
use thalweg_api::{Action, Code, Problem};
use thalweg_export::{AsOf, Export, Format, Options};
use thalweg_formats::Zone;
use thalweg_ingest::{
    ColumnPage, Error, Pattern, Readings, Report, SeriesInfo, Span, Target, VersionPage, View,
    compare, source_pattern,
};
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
};
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Query},
};

/// About the most that an export holds: a page of each series, and a group of rows.
const EXPORT_BYTES: usize = 8 << 20;
const MAX_DIFFERENCES: usize = 10_000;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(export)).routes(routes!(diff))
}

fn problem(error: thalweg_export::Error) -> Problem {
    match error {
        thalweg_export::Error::Read(error) => error.into(),
        thalweg_export::Error::Invalid(why) => Problem::new(Code::Invalid, why),
        error => Problem::new(Code::Internal, error),
    }
}

/// The series that a caller may read, for as long as they may.
struct Granted(Caller);

#[async_trait]
impl Readings for Granted {
    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        let mut all = self.0.app.target.series(pattern).await?;
        all.retain(|series| self.0.may(&[Action::Read], &series.name));
        Ok(all)
    }

    async fn readings(&self, query: &thalweg_ingest::Query) -> Result<VersionPage, Error> {
        self.0.again().await?.needs(&[Action::Read], &query.series)?;
        self.0.app.target.readings(query).await
    }

    async fn columns(&self, query: &thalweg_ingest::Query) -> Result<ColumnPage, Error> {
        self.0.again().await?.needs(&[Action::Read], &query.series)?;
        self.0.app.target.columns(query).await
    }
}

/// The body of an answer, for a thread that may block.
struct Chunks {
    sender: mpsc::Sender<Vec<u8>>,
    caller: Caller,
}

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sending =
            self.caller.app.stopping.run_until_cancelled(self.sender.send(bytes.to_vec()));
        match futures::executor::block_on(tokio::task::unconstrained(sending)) {
            Some(Ok(())) => Ok(bytes.len()),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Export readings as a file
///
/// Has the series that the caller may `read`. If it fails once it has begun, the connection is cut, so a
/// body that ends properly is whole.
#[utoipa::path(
    get, path = "/v1/export", tag = "ingest",
    params(("format" = Option<String>, Query, description = "csv, json, parquet or xlsx. By default, csv")),
    responses((status = OK, content_type = "application/octet-stream", body = String))
)]
async fn export(caller: Caller, Query(query): Query<Vec<(String, String)>>) -> Answer {
    caller.needs_some(&[Action::Read])?;
    let (mut options, mut format) = (Options::default(), Format::Csv);
    for (name, text) in query {
        match &*name {
            "format" => text.parse().map(|given| format = given),
            _ => options.set(&name.replace('-', "_"), &text),
        }
        .map_err(|cause| Problem::new(Code::Invalid, format!("the query: {name}: {cause}")))?;
    }
    let mut room = caller.app.outbound.charge(&caller.holder, 0);
    if !room.grow(EXPORT_BYTES, 0) {
        let why = "too many exports are under way, in all or with this token";
        return Err(Problem::new(Code::Busy, why).into());
    }
    let (begin, begun) = oneshot::channel();
    let (end, ended) = oneshot::channel();
    let (sender, mut chunks) = mpsc::channel(4);
    let (app, runtime) = (caller.app.clone(), Handle::current());
    let work = async move {
        let _room = room;
        let granted = Granted(caller.clone());
        let target: &dyn Target = &caller.app.target;
        match Export::new(&granted, Some(target), options).await {
            Err(error) => _ = begin.send(Err(problem(error))),
            Ok(export) => {
                _ = begin.send(Ok(()));
                let out = Chunks { sender, caller: caller.clone() };
                match export.write(format, out).await {
                    Ok(_) => _ = end.send(()),
                    Err(error) => tracing::warn!("an export was cut short: {error}"),
                }
            }
        }
    };
    app.at_work.spawn_blocking(move || runtime.block_on(work));
    begun.await.map_err(|error| Problem::new(Code::Internal, error))??;
    // Unless the thread says that it has finished, the body ends in an error, which cuts the connection.
    let last = ended.map(|outcome| outcome.map(|()| Vec::new()));
    let chunks = futures::stream::poll_fn(move |context| chunks.poll_recv(context)).map(Ok);
    let body = Body::from_stream(chunks.chain(last.into_stream()));
    Ok(([(header::CONTENT_TYPE, format.media_type())], body).into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DiffQuery {
    source: String,
    /// The earlier state: a pass's number or name, or a time in UTC. By default, that just before the pass `new`.
    old: Option<String>,
    /// The later one.
    new: String,
    /// How many differences to list in all. 100 by default, and 10,000 at most.
    limit: Option<usize>,
}

/// Compare two states of a source
///
/// Needs `read` on all its series.
#[utoipa::path(get, path = "/v1/diff", tag = "ingest", params(DiffQuery), responses((status = OK, body = Report)))]
async fn diff(caller: Caller, Query(asked): Query<DiffQuery>) -> Answer {
    caller.needs_all(Action::Read, &source_pattern(&asked.source)?)?;
    let report = caller.run_pass(0, async move |caller| {
        let target: &dyn Target = &caller.app.target;
        let view = async |text: &str| {
            text.parse::<AsOf>()?.view(Some(target), &asked.source, Zone::UTC).await
        };
        let new = view(&asked.new).await.map_err(problem)?;
        let old = match (&asked.old, new) {
            (Some(old), _) => view(old).await.map_err(problem)?,
            (None, View::AsOf(..=1)) => View::Before(Span::ALL.from),
            (None, View::AsOf(pass)) => View::AsOf(pass - 1),
            (None, _) => return Err(Problem::new(Code::Invalid, "give old, or a pass for new")),
        };
        let most = asked.limit.unwrap_or(100).min(MAX_DIFFERENCES);
        Ok(compare(target, &asked.source, [old, new], most).await?)
    });
    caller.json(&report.await?)
}
