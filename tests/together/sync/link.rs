//! The way from a replica to the store, which a test can upset.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use thalweg::{
    log::Pattern,
    sqlite::SqliteStore,
    store::ChangeEvent,
    sync::{
        Authorizer, Body, PullError, PushReply, PushRequest, Reply, Request, Server, Transport,
    },
};

use super::matches;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    LostReply,
    RepeatedReply,
    AuthorizerDown,
    /// A push is held up on its way, and the replica gives up on it.
    Late,
}

#[derive(Default)]
pub(super) struct Link {
    pub(super) store: Arc<Mutex<Option<SqliteStore>>>,
    pub(super) allowed: Mutex<Vec<Pattern>>,
    pub(super) read_only: Mutex<Vec<Pattern>>,
    /// One for each of the next requests.
    pub(super) faults: Mutex<Vec<Fault>>,
    pub(super) late: Mutex<Vec<PushRequest>>,
    /// Each push that has reached the store, and its answer.
    pub(super) judged: Mutex<Vec<(PushRequest, PushReply)>>,
    last_reply: Mutex<Option<Reply>>,
    last_pushed: Mutex<Option<PushReply>>,
}

struct Answer {
    allowed: Option<Vec<Pattern>>,
    read_only: Vec<Pattern>,
}

#[async_trait]
impl Authorizer for Answer {
    async fn scopes(&self, _: &str, _: &str) -> Result<Vec<Pattern>, PullError> {
        self.allowed.clone().ok_or(PullError::new("the directory is down"))
    }

    async fn may_write(&self, _: &str, _: &str, scope: &str) -> Result<bool, PullError> {
        Ok(!matches(&self.read_only, scope))
    }
}

impl Link {
    /// Another link to the same store, with the same access.
    pub(super) fn beside(&self) -> Self {
        Self {
            store: self.store.clone(),
            allowed: self.allowed.lock().clone().into(),
            ..Self::default()
        }
    }

    fn server(&self, fault: Option<Fault>) -> Server {
        let allowed =
            Some(self.allowed.lock().clone()).filter(|_| fault != Some(Fault::AuthorizerDown));
        let answer = Answer { allowed, read_only: self.read_only.lock().clone() };
        Server::new(self.store.lock().clone().unwrap(), answer)
    }

    pub(super) async fn deliver(
        &self,
        push: &PushRequest,
        fault: Option<Fault>,
    ) -> Result<PushReply, PullError> {
        let pushed = self.server(fault).push("laptop", &through_json(push)).await?;
        self.judged.lock().push((push.clone(), pushed.clone()));
        Ok(pushed)
    }
}

#[async_trait]
impl Transport for Link {
    async fn pull(&self, request: &Request) -> Result<Reply, PullError> {
        let (fault, allowed) = (self.faults.lock().pop(), self.allowed.lock().clone());
        let reply = self.server(fault).pull("laptop", &through_json(request)).await?;
        if let Body::Page { changes, .. } = &reply.body {
            for json in changes {
                let event = ChangeEvent::parse(json.get().as_bytes()).unwrap();
                assert!(matches(&allowed, event.scope()), "a forbidden row was sent");
                let first_key = request.asks.iter().map(|ask| &*ask.first_key).min().unwrap();
                assert!(event.rows().all(|(key, _)| key >= first_key), "an unwanted row was sent");
            }
        }
        let checksums = reply.proof.iter().filter_map(|proof| proof.checksums.as_ref());
        assert!(
            checksums.flat_map(|page| page.scopes.keys()).all(|scope| matches(&allowed, scope))
        );
        upset(reply, fault, &self.last_reply)
    }

    async fn push(&self, push: &PushRequest) -> Result<PushReply, PullError> {
        let fault = self.faults.lock().pop();
        if fault == Some(Fault::Late) {
            self.late.lock().push(push.clone());
            return Err(PullError::new("timed out"));
        }
        upset(self.deliver(push, fault).await?, fault, &self.last_pushed)
    }
}

fn upset<T: Serialize + DeserializeOwned>(
    reply: T,
    fault: Option<Fault>,
    last: &Mutex<Option<T>>,
) -> Result<T, PullError> {
    match (fault, last.lock().replace(through_json(&reply))) {
        (Some(Fault::LostReply), _) => Err(PullError::new("no route to host")),
        (Some(Fault::RepeatedReply), Some(old)) => Ok(old),
        _ => Ok(through_json(&reply)),
    }
}

fn through_json<T: Serialize + DeserializeOwned>(message: &T) -> T {
    serde_json::from_str(&serde_json::to_string(message).unwrap()).unwrap()
}
