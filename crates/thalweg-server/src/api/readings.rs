//! Sources, their passes, and their series.

use thalweg_api::{
    Action,
    body::{Matching, PassesQuery, ReadingsQuery},
};
use thalweg_ingest::{PassRecord, SeriesInfo, SourceInfo, Target, VersionPage, View, source_of};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    chores::Trouble,
    http::{Answer, NoQuery, Query},
};

/// Those who send or approve a source's passes see how it stands, though not its readings.
const TENDING: [Action; 2] = [Action::Ingest, Action::Approve];
const ANY: [Action; 3] = [Action::Read, Action::Ingest, Action::Approve];
/// About what a version takes as JSON.
const VERSION_BYTES: usize = 64;

pub(super) fn routes() -> Routes {
    let sources =
        Routes::new().routes(routes!(sources)).routes(routes!(passes)).routes(routes!(unreadable));
    sources.routes(routes!(series)).routes(routes!(readings)).routes(routes!(history))
}

fn sees(caller: &Caller, source: &str) -> bool {
    caller.may(&TENDING, source) || caller.reads_source(source)
}

/// List sources with their last passes
///
/// Needs `ingest` or `approve` on a source, or `read` on all its series.
#[utoipa::path(get, path = "/v1/sources", tag = "ingest", params(Matching), responses((status = OK, body = Vec<SourceInfo>)))]
async fn sources(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_some(&ANY)?;
    let mut sources = caller.app.target.sources(&pattern).await?;
    sources.retain(|source| sees(&caller, &source.name));
    caller.app.json(&sources)
}

/// List a source's passes, oldest first
///
/// Needs what listing the source does.
#[utoipa::path(get, path = "/v1/passes", tag = "ingest", params(PassesQuery), responses((status = OK, body = Vec<PassRecord>)))]
async fn passes(
    caller: Caller,
    Query(PassesQuery { source, after, limit }): Query<PassesQuery>,
) -> Answer {
    if !caller.reads_source(&source) {
        caller.needs(&TENDING, &source)?;
    }
    let limit = limit.unwrap_or(1000).min(1000);
    caller.app.json(&caller.app.target.passes(&source, after.unwrap_or(0), limit).await?)
}

/// List the watched files that this server could not ingest
///
/// Needs what listing their sources does.
#[utoipa::path(get, path = "/v1/unreadable", tag = "ingest", responses((status = OK, body = Vec<Trouble>)))]
async fn unreadable(caller: Caller, _: NoQuery) -> Answer {
    caller.needs_some(&ANY)?;
    let mut troubles = caller.app.troubles.list();
    troubles.retain(|trouble| sees(&caller, &trouble.source));
    caller.app.json(&troubles)
}

/// List series with their sizes and digests
///
/// Needs `read` on a series, or `ingest` or `approve` on its source.
#[utoipa::path(get, path = "/v1/series", tag = "ingest", params(Matching), responses((status = OK, body = Vec<SeriesInfo>)))]
async fn series(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_some(&ANY)?;
    let mut series = caller.app.target.series(&pattern).await?;
    series.retain(|one| {
        caller.may(&[Action::Read], &one.name) || caller.may(&TENDING, source_of(&one.name))
    });
    caller.app.json(&series)
}

/// Read a page of a series, as it is or as it was
///
/// Needs `read` on the series.
#[utoipa::path(get, path = "/v1/readings", tag = "ingest", params(ReadingsQuery), responses((status = OK, body = VersionPage)))]
async fn readings(caller: Caller, Query(query): Query<ReadingsQuery>) -> Answer {
    page(&caller, query, View::Current).await
}

/// Read a page of every value that a series has had
///
/// Needs `read` on the series.
#[utoipa::path(get, path = "/v1/history", tag = "ingest", params(ReadingsQuery), responses((status = OK, body = VersionPage)))]
async fn history(caller: Caller, Query(query): Query<ReadingsQuery>) -> Answer {
    page(&caller, query, View::History).await
}

async fn page(caller: &Caller, query: ReadingsQuery, view: View) -> Answer {
    caller.needs(&[Action::Read], &query.series)?;
    let query = query.into_query(view)?;
    let room = caller.app.outbound.page(query.limit.saturating_mul(VERSION_BYTES));
    caller.app.json(&caller.app.target.readings(&query.limit(room.bytes / VERSION_BYTES)).await?)
}
