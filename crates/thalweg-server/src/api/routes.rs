//! Routes from the log into feeds, their rules, and the units that those hold. A route can copy any
//! stream into any feed, so all but one of these need `admin:*`.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use thalweg_api::{
    Action, Code, Problem,
    body::{HeldQuery, HeldUnitQuery, Matching, Named, NewRoute, RouteQuery, RuleQuery},
};
use thalweg_routes::{HeldUnit, Route, Routes as _, Rule};
use thalweg_wire::{Pattern, RESERVED_PREFIX};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Incoming, NoQuery, Query, done},
};

pub(super) fn routes() -> Routes {
    let routes = Routes::new()
        .routes(routes!(list_routes, add_route, remove_route))
        .routes(routes!(route_status))
        .routes(routes!(catch_up));
    let rules = routes.routes(routes!(add_rule, remove_rule));
    let held = rules.routes(routes!(holders)).routes(routes!(held, drop_held));
    held.routes(routes!(held_body)).routes(routes!(release))
}

/// List routes with their rules
///
/// Needs `admin:*`.
#[utoipa::path(get, path = "/v1/routes", tag = "routes", responses((status = OK, body = Vec<Route>)))]
async fn list_routes(caller: Caller, _: NoQuery) -> Answer {
    caller.needs_admin()?;
    caller.json(&caller.app.routes.routes().await?)
}

#[derive(Serialize, ToSchema)]
struct RouteStatus {
    route: Route,
    /// How many events it has yet to copy.
    lag: u64,
    /// How many of those a forced trim has taken. It then stands still until its consumer is reset.
    missed: u64,
    /// The consumer that holds its place.
    consumer: String,
    /// When its schedule next has a tick.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_tick: Option<DateTime<Utc>>,
}

/// List routes with how far behind each is
///
/// Needs `admin:*`.
#[utoipa::path(get, path = "/v1/routes/status", tag = "routes", responses((status = OK, body = Vec<RouteStatus>)))]
async fn route_status(caller: Caller, _: NoQuery) -> Answer {
    caller.needs_admin()?;
    let routes = caller.app.routes.routes().await?;
    let reserved = Pattern::prefix(RESERVED_PREFIX).map_err(Problem::from)?;
    let consumers = caller.app.store.consumers(&reserved).await?;
    let behind: HashMap<_, _> =
        consumers.into_iter().map(|one| (one.name, (one.lag, one.missed))).collect();
    let status = |route: Route| {
        let consumer = route.consumer();
        let (lag, missed) = behind.get(&consumer).copied().unwrap_or_default();
        let tick =
            route.schedule.as_ref().and_then(|one| one.next_after(Utc::now().timestamp()).ok());
        let next_tick = tick.and_then(DateTime::from_timestamp_secs);
        RouteStatus { route, lag, missed, consumer, next_tick }
    };
    caller.json(&Vec::from_iter(routes.into_iter().map(status)))
}

/// Add a route
///
/// Needs `admin:*`.
#[utoipa::path(post, path = "/v1/routes", tag = "routes", request_body = NewRoute, responses((status = NO_CONTENT)))]
async fn add_route(caller: Caller, _: NoQuery, body: Incoming) -> Answer {
    caller.needs_admin()?;
    let NewRoute { name, pattern, feed, rules, start, schedule } = body.json().await?;
    let mut route = Route::new(name, pattern, feed);
    route.rules = rules;
    route.schedule = schedule;
    caller.app.routes.add(route, start).await?;
    done()
}

/// Remove a route
///
/// Needs `admin:*`.
#[utoipa::path(delete, path = "/v1/routes", tag = "routes", params(Named), responses((status = NO_CONTENT)))]
async fn remove_route(caller: Caller, Query(Named { name }): Query<Named>) -> Answer {
    caller.needs_admin()?;
    caller.app.routes.remove(&name).await?;
    done()
}

/// Wait until the routes into some feeds have copied all that is in the log
///
/// Needs `work` on the pattern, which is of feeds.
#[utoipa::path(post, path = "/v1/routes/catch-up", tag = "routes", params(Matching), responses((status = NO_CONTENT)))]
async fn catch_up(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_all(Action::Work, &pattern)?;
    drop(caller.wait_permit()?);
    // A task of its own, since one that was dropped in its turn would copy a page twice.
    let routes = caller.app.routes.clone();
    let copying = caller.app.at_work.spawn(async move { routes.catch_up(&pattern).await });
    let unfinished = || Problem::new(Code::Unavailable, "the routes are still copying");
    caller.wait_for(copying, None).await?.and_then(Result::ok).ok_or_else(unfinished)??;
    done()
}

/// Add a rule after a route's others
///
/// Needs `admin:*`.
#[utoipa::path(post, path = "/v1/rules", tag = "routes", params(RouteQuery), request_body = Rule, responses((status = NO_CONTENT)))]
async fn add_rule(
    caller: Caller,
    Query(RouteQuery { route }): Query<RouteQuery>,
    body: Incoming,
) -> Answer {
    caller.needs_admin()?;
    caller.app.routes.add_rule(&route, body.json().await?).await?;
    done()
}

/// Remove a rule
///
/// Needs `admin:*`.
#[utoipa::path(delete, path = "/v1/rules", tag = "routes", params(RuleQuery), responses((status = NO_CONTENT)))]
async fn remove_rule(caller: Caller, Query(RuleQuery { route, name }): Query<RuleQuery>) -> Answer {
    caller.needs_admin()?;
    caller.app.routes.remove_rule(&route, &name).await?;
    done()
}

/// List the routes that have ever held a unit
///
/// Needs `admin:*`.
#[utoipa::path(get, path = "/v1/held/routes", tag = "routes", responses((status = OK, body = Vec<String>)))]
async fn holders(caller: Caller, _: NoQuery) -> Answer {
    caller.needs_admin()?;
    caller.json(&caller.app.routes.holders().await?)
}

/// List a page of the units that a route holds
///
/// Needs `admin:*`.
#[utoipa::path(get, path = "/v1/held", tag = "routes", params(HeldQuery), responses((status = OK, body = Vec<HeldUnit>)))]
async fn held(caller: Caller, Query(HeldQuery { route, after }): Query<HeldQuery>) -> Answer {
    caller.needs_admin()?;
    caller.json(&caller.app.routes.held(&route, after.unwrap_or(0)).await?)
}

/// The body of a held unit, as a string
///
/// Needs `admin:*`.
#[utoipa::path(get, path = "/v1/held/body", tag = "routes", params(HeldUnitQuery), responses((status = OK, body = String, content_type = "application/json")))]
async fn held_body(
    caller: Caller,
    Query(HeldUnitQuery { route, offset }): Query<HeldUnitQuery>,
) -> Answer {
    caller.needs_admin()?;
    caller.json(&caller.app.routes.held_body(&route, offset).await?)
}

/// Send a held unit on to its feed
///
/// Needs `admin:*`.
#[utoipa::path(post, path = "/v1/held/release", tag = "routes", params(HeldUnitQuery), responses((status = NO_CONTENT)))]
async fn release(
    caller: Caller,
    Query(HeldUnitQuery { route, offset }): Query<HeldUnitQuery>,
) -> Answer {
    caller.needs_admin()?;
    // A task of its own, since a caller who hung up halfway would leave the unit both sent and held.
    let routes = caller.app.routes.clone();
    let release = caller.app.at_work.spawn(async move { routes.release(&route, offset).await });
    release.await.map_err(|error| Problem::new(Code::Internal, error))??;
    done()
}

/// Delete a held unit
///
/// Needs `admin:*`.
#[utoipa::path(delete, path = "/v1/held", tag = "routes", params(HeldUnitQuery), responses((status = NO_CONTENT)))]
async fn drop_held(
    caller: Caller,
    Query(HeldUnitQuery { route, offset }): Query<HeldUnitQuery>,
) -> Answer {
    caller.needs_admin()?;
    caller.app.routes.drop_held(&route, offset).await?;
    done()
}
