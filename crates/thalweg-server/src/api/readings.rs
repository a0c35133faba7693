//! Sources, their passes, and their series.

use chrono::Utc;
use thalweg_api::{
    Action, Problem,
    body::{Matching, PassesQuery, ReadingsQuery},
};
use thalweg_ingest::{
    Health, PassRecord, Readings, SeriesInfo, SourceInfo, Target, UnreadableFile, VersionPage,
    View, source_of,
};
use thalweg_sources::health;
use thalweg_wire::Pattern;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, NoQuery, Query},
};

const ANY: [Action; 4] = [Action::Read, Action::Ingest, Action::Approve, Action::Correct];
/// About what a version takes as JSON.
const VERSION_BYTES: usize = 64;

pub(super) fn routes() -> Routes {
    let sources =
        Routes::new().routes(routes!(sources)).routes(routes!(passes)).routes(routes!(unreadable));
    sources
        .routes(routes!(status))
        .routes(routes!(series))
        .routes(routes!(readings))
        .routes(routes!(history))
}

/// List sources with their last passes
///
/// Needs `approve` on a source, or `read` on all its series. With only `ingest` or `correct`, its
/// passes are withheld.
#[utoipa::path(get, path = "/v1/sources", tag = "ingest", params(Matching), responses((status = OK, body = Vec<SourceInfo>)))]
async fn sources(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_some(&ANY)?;
    let mut shown = Vec::new();
    for source in caller.app.target.sources(&pattern).await? {
        if caller.sees_reports(&source.name) {
            shown.push(source);
        } else if caller.may(&[Action::Ingest], &source.name) || caller.corrects_some(&source.name)
        {
            shown.push(source.withhold());
        }
    }
    caller.json(&shown)
}

/// List a source's passes, oldest first
///
/// Needs `approve` on the source, or `read` on all its series.
#[utoipa::path(get, path = "/v1/passes", tag = "ingest", params(PassesQuery), responses((status = OK, body = Vec<PassRecord>)))]
async fn passes(
    caller: Caller,
    Query(PassesQuery { source, after, limit }): Query<PassesQuery>,
) -> Answer {
    caller.needs_reports(&source)?;
    let limit = limit.unwrap_or(1000).min(1000);
    caller.json(&caller.app.target.passes(&source, after.unwrap_or(0), limit).await?)
}

/// List the watched files that could not be ingested
///
/// Shows those of the sources whose passes the caller may list.
#[utoipa::path(get, path = "/v1/unreadable", tag = "ingest", responses((status = OK, body = Vec<UnreadableFile>)))]
async fn unreadable(caller: Caller, _: NoQuery) -> Answer {
    let all = visible_health(&caller, &Pattern::all()).await?;
    caller.json(&all.into_iter().flat_map(|source| source.unreadable).collect::<Vec<_>>())
}

/// List how each source is doing
///
/// Shows the sources whose passes the caller may list.
#[utoipa::path(get, path = "/v1/status", tag = "ingest", params(Matching), responses((status = OK, body = Vec<Health>)))]
async fn status(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.json(&visible_health(&caller, &pattern).await?)
}

async fn visible_health(caller: &Caller, names: &Pattern) -> Result<Vec<Health>, Problem> {
    caller.needs_some(&ANY)?;
    let mut all = health(caller.app.store.clone(), names, Utc::now()).await?;
    // An error can quote the cells of its file.
    all.retain(|health| caller.sees_reports(&health.source));
    Ok(all)
}

/// List series with their sizes, metadata and digests
///
/// Needs `read` on a series, or `approve` on its source. With only `ingest` or `correct`, all but its
/// names is withheld.
#[utoipa::path(get, path = "/v1/series", tag = "ingest", params(Matching), responses((status = OK, body = Vec<SeriesInfo>)))]
async fn series(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_some(&ANY)?;
    let mut shown = Vec::new();
    for series in caller.app.target.series(&pattern).await? {
        let source = source_of(&series.name);
        if caller.may(&[Action::Read], &series.name) || caller.may(&[Action::Approve], source) {
            shown.push(series);
        } else if caller.may(&[Action::Ingest], source) || caller.may_correct(&series.name) {
            shown.push(series.withhold());
        }
    }
    caller.json(&shown)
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
    let room = caller.page(query.limit.saturating_mul(VERSION_BYTES));
    caller.json(&caller.app.target.readings(&query.limit(room.amount / VERSION_BYTES)).await?)
}
