//! The server itself.

use std::time::Duration;

use axum::{extract::State, http::header, response::IntoResponse};
use serde::Serialize;
use thalweg_api::{Action, Code, Problem};
use thalweg_wire::Pattern;
use tokio::time::timeout;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    Server,
    access::Caller,
    http::{Answer, NoQuery},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(health)).routes(routes!(metrics)).routes(routes!(me))
}

/// Whether the server can reach its store and its feeds
#[utoipa::path(get, path = "/healthz", tag = "server", security(()), responses((status = OK, body = String)))]
async fn health(State(server): State<Server>) -> Answer {
    let reading = async {
        server.app.store.head().await.map_err(|error| error.to_string())?;
        // Any name will do, and no feed is made by asking.
        server.app.queue.depth("thalweg/health").await.map_err(|error| error.to_string())
    };
    let cause = match timeout(Duration::from_secs(5), reading).await {
        Ok(Ok(_)) => return Ok("ok\n".into_response()),
        Ok(Err(cause)) => cause,
        Err(error) => error.to_string(),
    };
    // Anyone may ask, so the cause is for the log alone.
    tracing::error!("the store or its feeds cannot be read: {cause}");
    Err(Problem::new(Code::Unavailable, "the health check failed").into())
}

/// Metrics for Prometheus
///
/// Needs `tap:*`.
#[utoipa::path(get, path = "/metrics", tag = "server", responses((status = OK, body = String)))]
async fn metrics(caller: Caller) -> Answer {
    caller.needs_all(Action::Tap, &Pattern::all())?;
    let text = crate::metrics::render(&caller.app).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response())
}

#[derive(Serialize, ToSchema)]
struct Me {
    /// The token's station. There is none until the store has tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    station: Option<String>,
    grants: Vec<String>,
    /// The server's id, as a tap shows it.
    device: String,
    version: String,
}

/// Who the caller is, and what they may do
#[utoipa::path(get, path = "/v1/me", tag = "server", responses((status = OK, body = Me)))]
async fn me(caller: Caller, _: NoQuery) -> Answer {
    caller.json(&Me {
        station: caller.station.clone(),
        grants: caller.grants.iter().map(ToString::to_string).collect(),
        device: caller.app.config().device.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
    })
}
