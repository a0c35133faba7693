//! Writes from replicas.

use async_trait::async_trait;
use thalweg_api::Action;
use thalweg_ingest::{READINGS_TABLE, apply_write};
use thalweg_store::Changes;
use thalweg_sync::{Applier, PullError, PushReply, PushRequest, Verdict, Write};
use thalweg_wire::limits;
use utoipa_axum::routes;

use super::{Routes, pull::unavailable};
use crate::{
    access::{Caller, ReplicaAccess},
    http::{Answer, Incoming, NoQuery, parse_json},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(push_writes))
}

/// Apply a replica's writes, each once
///
/// Each needs `sync` on its scope, and besides that `correct` for readings or `write` for any other table.
/// The token's station is recorded as its author.
#[utoipa::path(post, path = "/v1/writes", tag = "sync", request_body = PushRequest, responses((status = OK, body = PushReply)))]
async fn push_writes(caller: Caller, _: NoQuery, body: Incoming) -> Answer {
    caller.needs_as_replica(&[Action::Correct, Action::Write]).await?;
    let body = body.bytes(limits::MAX_BODY_BYTES).await?;
    let push: PushRequest = parse_json(&body)?;
    let _items = caller.hold_items(push.writes.iter().map(|write| write.rows.len()).sum())?;
    let server = caller.app.sync.with_authorizer(ReplicaAccess(caller.clone()));
    let server = server.with_applier(READINGS_TABLE, Corrections(caller.clone()));
    let author = caller.station.as_deref().unwrap_or_default();
    caller.json(&server.push(author, &push).await.map_err(unavailable)?)
}

struct Corrections(Caller);

#[async_trait]
impl Applier for Corrections {
    async fn apply(&self, write: &Write, receipt: Changes) -> Result<Verdict, PullError> {
        let write = write.clone();
        // It may hold the whole series, however small it is.
        let verdict = self.0.run_pass(usize::MAX, async move |caller| {
            Ok(apply_write(&caller.app.target, &write, receipt).await?)
        });
        verdict.await.map_err(|problem| PullError::new(problem.detail))
    }
}
