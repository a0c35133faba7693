use std::time::Duration;

use async_trait::async_trait;
use thalweg_api::{Code, body::MAX_WAIT};
use thalweg_sync::{PullError, Reply, Request, Transport};

use crate::Client;

/// A puller backs off and asks again by itself, so each pull is sent once.
#[async_trait]
impl Transport for Client {
    async fn pull(&self, request: &Request) -> Result<Reply, PullError> {
        let client = self.clone().patience(Duration::ZERO);
        match client.post("pull", &()).body(request).timeout(2 * MAX_WAIT).json().await {
            Ok(reply) => Ok(reply),
            // Not for a token that is merely unknown: a slip of the keyboard must delete no rows.
            Err(problem) if matches!(problem.code, Code::Forbidden | Code::TokenRevoked) => {
                Ok(Reply::revoking(request, problem.fact("store")))
            }
            Err(problem) => Err(PullError::new(problem.detail)),
        }
    }
}
