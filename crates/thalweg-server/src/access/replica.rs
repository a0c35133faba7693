//! What a replica may pull and write.

use async_trait::async_trait;
use thalweg_api::{Action, Code, Problem};
use thalweg_ingest::READINGS_TABLE;
use thalweg_sync::{Authorizer, PullError};
use thalweg_wire::Pattern;

use super::Caller;

impl Caller {
    /// Needs one of `actions` on anything at all. The refusal names the store, since a replica must not delete
    /// its rows, or give up its writes, on the word of some other.
    pub(crate) async fn needs_as_replica(&self, actions: &[Action]) -> Result<(), Problem> {
        let Err(forbidden) = self.needs_some(actions) else { return Ok(()) };
        let store = self.app.sync.store_id().await;
        Err(forbidden.with("store", store.map_err(|error| Problem::new(Code::Unavailable, error))?))
    }
}

/// Looks the caller up again each time, since a wait or a long push can outlast a grant.
pub(crate) struct ReplicaAccess(pub(crate) Caller);

impl ReplicaAccess {
    /// The caller as they are now, unless their token is revoked.
    async fn now(&self) -> Result<Option<Caller>, PullError> {
        match self.0.again().await {
            Ok(caller) => Ok(Some(caller)),
            Err(problem) if problem.code == Code::TokenRevoked => Ok(None),
            Err(problem) => Err(PullError::new(problem.detail)),
        }
    }
}

#[async_trait]
impl Authorizer for ReplicaAccess {
    async fn scopes(&self, _: &str, _table: &str) -> Result<Vec<Pattern>, PullError> {
        let caller = self.now().await?;
        Ok(caller.iter().flat_map(|caller| caller.patterns(&[Action::Sync])).cloned().collect())
    }

    async fn may_write(&self, _: &str, table: &str, scope: &str) -> Result<bool, PullError> {
        Ok(self.now().await?.is_some_and(|caller| match table {
            READINGS_TABLE => caller.may_correct(scope),
            _ => caller.may(&[Action::Write], scope),
        }))
    }
}
