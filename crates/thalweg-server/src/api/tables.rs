//! Readings in the shapes that people ask for: side by side, and as what became of each.

use chrono::{DateTime, Utc};
use futures::{TryStreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};
use thalweg_api::{
    Action, Code, Problem,
    body::{span_of, view_of},
};
use thalweg_ingest::{Change, Error, Readings, View, WideRow, snapshot, source_pattern};
use thalweg_wire::Pattern;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Query},
};

/// About what a change, or a value in a row, takes as JSON and on its way there.
const ITEM_BYTES: usize = 128;
const PAGE_ITEMS: usize = 10_000;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(wide)).routes(routes!(changes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WideQuery {
    source: String,
    /// Only those of its series that match.
    series: Option<Pattern>,
    from: Option<DateTime<Utc>>,
    to: Option<DateTime<Utc>>,
    as_of: Option<u64>,
    before: Option<DateTime<Utc>>,
    /// What the source said, without corrections and valid ranges.
    raw: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct WidePage {
    series: Vec<String>,
    rows: Vec<WideRow>,
    /// The pass just after which the source stood like this. Give it for the next page.
    as_of: Option<u64>,
    /// The `from` of the next page, unless this is the last.
    next: Option<DateTime<Utc>>,
}

/// Read a page of a source's series side by side, as they are or as they were
///
/// Shows the series that the caller may `read`.
#[utoipa::path(get, path = "/v1/wide", tag = "ingest", params(WideQuery), responses((status = OK, body = WidePage)))]
async fn wide(caller: Caller, Query(asked): Query<WideQuery>) -> Answer {
    caller.needs_some(&[Action::Read])?;
    let target = &caller.app.target;
    let view = view_of(asked.as_of, asked.before)?;
    let all = source_pattern(&asked.source)?;
    // Asked first, since an error about `as_of` would tell how many passes the source has.
    if !target.series(&all).await?.iter().any(|one| caller.may(&[Action::Read], &one.name)) {
        let why = format!("{:?} has no series that you may read", asked.source);
        return Err(Problem::new(Code::NotFound, why).into());
    }
    let mut queries = snapshot(target, &all, view).await?;
    queries.retain(|query| caller.may(&[Action::Read], &query.series));
    queries.retain(|query| asked.series.iter().all(|pattern| pattern.matches(&query.series)));

    let room = caller.page(PAGE_ITEMS * ITEM_BYTES);
    let most_rows = room.amount / ITEM_BYTES / queries.len().max(1);
    let mut as_of = None;
    for query in &mut queries {
        query.span = span_of(asked.from, asked.to);
        query.limit = most_rows + 1;
        query.raw = asked.raw.unwrap_or(false);
        if let View::AsOf(pass) = query.view {
            as_of = Some(pass);
        }
    }
    let (rows, next) =
        page(thalweg_ingest::wide(target, &queries), most_rows, |row| row.time).await?;
    let series = queries.into_iter().map(|query| query.series).collect();
    caller.json(&WidePage { series, rows, as_of, next })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ChangesQuery {
    series: String,
    from: Option<DateTime<Utc>>,
    to: Option<DateTime<Utc>>,
    /// What the source said, without corrections and valid ranges.
    raw: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct ChangePage {
    changes: Vec<Change>,
    /// The `from` of the next page, unless this is the last.
    next: Option<DateTime<Utc>>,
}

/// Read a page of what each pass did to each reading of a series
///
/// Needs `read` on the series.
#[utoipa::path(get, path = "/v1/changes", tag = "ingest", params(ChangesQuery), responses((status = OK, body = ChangePage)))]
async fn changes(
    caller: Caller,
    Query(ChangesQuery { series, from, to, raw }): Query<ChangesQuery>,
) -> Answer {
    caller.needs(&[Action::Read], &series)?;
    let room = caller.page(PAGE_ITEMS * ITEM_BYTES);
    let most = room.amount / ITEM_BYTES;
    let mut query = thalweg_ingest::Query::new(series).within(span_of(from, to)).limit(most);
    query.raw = raw.unwrap_or(false);
    let all = query.changes(&caller.app.target);
    let (changes, next) = page(all, most, |change| change.difference.reading().time).await?;
    caller.json(&ChangePage { changes, next })
}

/// About `most` items, and the time of the first that is left. No instant is split between pages.
async fn page<T>(
    mut items: BoxStream<'_, Result<T, Error>>,
    most: usize,
    time: fn(&T) -> DateTime<Utc>,
) -> Result<(Vec<T>, Option<DateTime<Utc>>), Problem> {
    let mut page = Vec::new();
    while let Some(item) = items.try_next().await? {
        if page.len() >= most && page.last().is_some_and(|last| time(last) < time(&item)) {
            return Ok((page, Some(time(&item))));
        }
        page.push(item);
    }
    Ok((page, None))
}
