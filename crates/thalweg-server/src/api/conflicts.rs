//! Replicas' writes that ended in a conflict.

use serde::Deserialize;
use thalweg_api::{Action, Problem, body::Matching};
use thalweg_ingest::READINGS_TABLE;
use thalweg_sync::Conflict;
use thalweg_wire::Pattern;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Query, done},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(conflicts, dismiss))
}

/// List the conflicts of replicas' writes, by scope
///
/// Shows those of the series that the caller may `read`. In other tables, they need `admin` on the scope.
#[utoipa::path(get, path = "/v1/conflicts", tag = "sync", params(Matching), responses((status = OK, body = Vec<Conflict>)))]
async fn conflicts(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_some(&[Action::Read])?;
    let mut all = caller.app.sync.conflicts(&pattern).await?;
    all.retain(|Conflict { table, scope, .. }| {
        caller.may(&[if table == READINGS_TABLE { Action::Read } else { Action::Admin }], scope)
    });
    caller.json(&all)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ConflictQuery {
    scope: String,
    id: String,
}

/// Take a conflict off the list
///
/// Needs `correct` on the series. In other tables, it needs `admin` on the scope.
#[utoipa::path(delete, path = "/v1/conflicts", tag = "sync", params(ConflictQuery), responses((status = NO_CONTENT)))]
async fn dismiss(
    caller: Caller,
    Query(ConflictQuery { scope, id }): Query<ConflictQuery>,
) -> Answer {
    if !caller.may_correct(&scope) {
        caller.needs(&[Action::Correct], &scope)?;
    }
    let all = caller.app.sync.conflicts(&Pattern::exact(&scope).map_err(Problem::from)?).await?;
    if let Some(conflict) = all.iter().find(|conflict| conflict.id == id) {
        if conflict.table != READINGS_TABLE {
            caller.needs(&[Action::Admin], &scope)?;
        }
        caller.app.sync.dismiss(conflict).await?;
    }
    done()
}
