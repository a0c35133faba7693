use std::time::Duration;

use async_trait::async_trait;
use thalweg_api::{Code, Problem, body::MAX_WAIT};
use thalweg_sync::{PullError, PushReply, PushRequest, Reply, Request, Transport};

use crate::Client;

/// A puller backs off and asks again by itself, so each request is sent once.
#[async_trait]
impl Transport for Client {
    async fn pull(&self, request: &Request) -> Result<Reply, PullError> {
        let client = self.clone().patience(Duration::ZERO);
        match client.post("pull", &()).body(request).timeout(2 * MAX_WAIT).json().await {
            Ok(reply) => Ok(reply),
            Err(problem) if is_refusal(&problem) => {
                Ok(Reply::revoking(request, problem.fact("store")))
            }
            Err(problem) => Err(PullError::new(problem.detail)),
        }
    }

    async fn push(&self, push: &PushRequest) -> Result<PushReply, PullError> {
        let client = self.clone().patience(Duration::ZERO);
        match client.post("writes", &()).body(push).json().await {
            Ok(pushed) => Ok(pushed),
            Err(problem) if is_refusal(&problem) => {
                Ok(PushReply::forbidding(push, problem.fact("store"), &problem.detail))
            }
            Err(problem) => Err(PullError::new(problem.detail)),
        }
    }
}

/// Not so for a token that is merely unknown: a slip of the keyboard must delete no rows, and reject no writes.
fn is_refusal(problem: &Problem) -> bool {
    matches!(problem.code, Code::Forbidden | Code::TokenRevoked)
}
