//! Pages for replicas.

use thalweg_api::{Action, Code, Problem};
use thalweg_sync::{PullError, Reply, Request};
use thalweg_wire::limits;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::{Caller, ReplicaAccess},
    http::{Answer, Incoming, NoQuery, parse_json},
};

/// A page that is waited for stays small, so that idle replicas tie up none of the budget.
const AWAITED_PAGE_BYTES: usize = 64 << 10;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(pull))
}

/// Pull a page for a replica, waiting for news if asked
///
/// Needs `sync`, whose patterns are the scopes that it may have. On the codes `forbidden` and
/// `token_revoked` a replica deletes its rows, as it does when it is granted no scope.
#[utoipa::path(post, path = "/v1/pull", tag = "sync", request_body = Request, responses((status = OK, body = Reply)))]
async fn pull(caller: Caller, _: NoQuery, body: Incoming) -> Answer {
    caller.needs_as_replica(&[Action::Sync]).await?;
    // Kept to the end, so that a large request counts against the budget while it waits.
    let body = body.bytes(limits::MAX_BODY_BYTES).await?;
    let mut request: Request = parse_json(&body)?;
    let patterns = request.asks.iter().map(|ask| ask.scopes.len() + ask.granted.len());
    let _items = caller.hold_items(patterns.sum())?;
    let server = caller.app.sync.with_authorizer(ReplicaAccess(caller.clone()));
    let answer = |reply: Result<Reply, PullError>| caller.json(&reply.map_err(unavailable)?);
    if request.wait_ms > 0 {
        request.max_bytes = request.max_bytes.min(AWAITED_PAGE_BYTES);
        if let Some(reply) = caller.wait_for(server.pull("", &request), None).await? {
            return answer(reply);
        }
    }
    let room = caller.page(request.max_bytes);
    (request.wait_ms, request.max_bytes) = (0, room.amount);
    answer(server.pull("", &request).await)
}

pub(super) fn unavailable(error: PullError) -> Problem {
    Problem::new(Code::Unavailable, error)
}
