//! Pages for replicas.

use async_trait::async_trait;
use thalweg_api::{Action, Code, Problem};
use thalweg_sync::{Authorizer, PullError, Reply, Request};
use thalweg_wire::{Pattern, limits};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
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
    if let Err(forbidden) = caller.needs_some(&[Action::Sync]) {
        // A replica must not delete its rows on the word of some other store.
        let store = caller.app.sync.store_id().await.map_err(unavailable)?;
        return Err(forbidden.with("store", store).into());
    }
    // Kept to the end, so that a large request counts against the budget while it waits.
    let body = body.bytes(limits::MAX_BODY_BYTES).await?;
    let mut request: Request = parse_json(&body)?;
    let patterns = request.asks.iter().map(|ask| ask.scopes.len() + ask.granted.len());
    let _items = caller.hold_items(patterns.sum())?;
    let server = caller.app.sync.with_authorizer(Scopes(caller.clone()));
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

fn unavailable(error: PullError) -> Problem {
    Problem::new(Code::Unavailable, error)
}

/// Looks the caller up again each time, since a wait can outlast a grant.
struct Scopes(Caller);

#[async_trait]
impl Authorizer for Scopes {
    async fn scopes(&self, _caller: &str, _table: &str) -> Result<Vec<Pattern>, PullError> {
        match self.0.again().await {
            Ok(caller) => Ok(caller.patterns(&[Action::Sync]).cloned().collect()),
            Err(problem) if problem.code == Code::TokenRevoked => Ok(Vec::new()),
            Err(problem) => Err(PullError::new(problem.detail)),
        }
    }
}
