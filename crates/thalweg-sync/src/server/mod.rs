//! Answering replicas.

mod bootstrap;
mod checksums;
mod conflicts;
mod listing;
mod replay;
mod view;
mod waiters;
mod writes;

use std::{collections::HashMap, fmt, pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::{Either, select};
use futures_timer::Delay;
use thalweg_log::{Error, Tag};
use thalweg_store::{Changes, Store, change_stream};
use thalweg_wire::{Pattern, RESERVED_PREFIX, limits};

pub use self::{
    conflicts::{Conflict, ConflictRow},
    writes::Applier,
};
use self::{view::View, waiters::Waiters};
use crate::{
    Access, Ask, Body, Position, PullError, PushReply, PushRequest, Reply, Request, Transport,
    protocol::MAX_GRANTED_SCOPES, scopes,
};

const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_WAIT: Duration = Duration::from_secs(60);
/// The work that one request may cause in finding where its patterns overlap those that it is allowed.
const OVERLAP_STEPS: usize = 2_000_000;

/// Says what a caller may see and write. A closure from the caller and the table to patterns is one, which
/// lets nobody write.
#[async_trait]
pub trait Authorizer: Send + Sync {
    /// The scopes of `table` that `caller` may see. It is asked for every page.
    ///
    /// Return none only to revoke, since the caller then deletes its rows. If it cannot be known
    /// for now, return an error.
    async fn scopes(&self, caller: &str, table: &str) -> Result<Vec<Pattern>, PullError>;

    /// Whether `caller` may write to a scope that they may see. It is asked as each write arrives.
    /// By default nobody may.
    async fn may_write(&self, caller: &str, table: &str, scope: &str) -> Result<bool, PullError> {
        _ = (caller, table, scope);
        Ok(false)
    }
}

struct OpenToAll;

#[async_trait]
impl Authorizer for OpenToAll {
    async fn scopes(&self, _: &str, _: &str) -> Result<Vec<Pattern>, PullError> {
        Ok(vec![Pattern::all()])
    }

    async fn may_write(&self, _: &str, _: &str, _: &str) -> Result<bool, PullError> {
        Ok(true)
    }
}

#[async_trait]
impl<F: Fn(&str, &str) -> Vec<Pattern> + Send + Sync> Authorizer for F {
    async fn scopes(&self, caller: &str, table: &str) -> Result<Vec<Pattern>, PullError> {
        Ok(self(caller, table))
    }
}

/// Answers pulls and applies writes on a store. It keeps nothing of its own, so any number can serve the same one.
///
/// Pulls that wait for news on one server and its clones share a single look at each change.
#[derive(Clone)]
pub struct Server {
    store: Arc<dyn Store>,
    authorizer: Arc<dyn Authorizer>,
    appliers: HashMap<String, Arc<dyn Applier>>,
    waiters: Arc<Waiters>,
}

impl Server {
    /// A server on which `authorizer` decides who sees what.
    pub fn new(store: impl Store + 'static, authorizer: impl Authorizer + 'static) -> Self {
        let (store, authorizer) = (Arc::new(store), Arc::new(authorizer));
        Self { store, authorizer, appliers: HashMap::new(), waiters: Arc::default() }
    }

    /// Has `applier` apply the writes to `table`, which then takes no plain rows.
    #[must_use]
    pub fn with_applier(
        mut self,
        table: impl Into<String>,
        applier: impl Applier + 'static,
    ) -> Self {
        self.appliers.insert(table.into(), Arc::new(applier));
        self
    }

    /// A clone on which `authorizer` decides who sees what.
    #[must_use]
    pub fn with_authorizer(&self, authorizer: impl Authorizer + 'static) -> Self {
        Self { authorizer: Arc::new(authorizer), ..self.clone() }
    }

    /// What tells its store from every other. A backup or a copy of the store has the same.
    pub async fn store_id(&self) -> Result<Tag, PullError> {
        // No stream has this name, so the answer is the log's own tag.
        Ok(self.store.tag_at(RESERVED_PREFIX, 0).await?)
    }

    /// A server on which every caller may see and write every table that is not private.
    pub fn open_to_all(store: impl Store + 'static) -> Self {
        Self::new(store, OpenToAll)
    }

    /// This server as a transport within the process.
    pub fn for_caller(&self, caller: impl Into<String>) -> Arc<dyn Transport> {
        Arc::new(Local { server: self.clone(), caller: caller.into() })
    }

    /// Answers one request from `caller`, whose identity must already be established.
    pub async fn pull(&self, caller: &str, request: &Request) -> Result<Reply, PullError> {
        let store = &*self.store;
        let mut from = request.from.clone();
        if request.wait_ms == 0 || request.wants_proof() {
            return self.answer(caller, request, from.as_ref()).await;
        }
        let served = request.asks.iter().filter(|ask| ask.is_served);
        let known_scopes = scopes::union(served.flat_map(|ask| ask.granted.clone()));
        let mut patience = Delay::new(Duration::from_millis(request.wait_ms).min(MAX_WAIT));
        loop {
            let mut waiter =
                self.waiters.listen(store, &request.table, known_scopes.clone()).await?;
            let reply = self.answer(caller, request, from.as_ref()).await?;
            let is_known = |(access, ask): (&Access, &Ask)| matches!(access, Access::Scopes(now) if *now == ask.granted);
            let is_quiet = reply.grants.iter().zip(&request.asks).all(is_known);
            match &reply.body {
                Body::Page {
                    changes,
                    next: next @ Position { resume: None, cursor },
                    is_whole: true,
                } if is_quiet && changes.is_empty() && cursor.offset == reply.head => {
                    from = Some(next.clone());
                }
                _ => return Ok(reply),
            }
            match select(&mut patience, pin!(waiter.wait(store))).await {
                Either::Left(_) => break,
                Either::Right((woken, _)) => woken?,
            }
        }
        self.answer(caller, request, from.as_ref()).await
    }

    async fn answer(
        &self,
        caller: &str,
        request: &Request,
        from: Option<&Position>,
    ) -> Result<Reply, PullError> {
        let grants = self.grants(caller, request).await?;
        let served = request.asks.iter().zip(&grants).filter_map(|(ask, access)| match access {
            Access::Scopes(scopes) if ask.is_served => Some((&*ask.first_key, scopes.clone())),
            _ => None,
        });
        let served: Vec<_> = served.collect();
        let scopes = scopes::union(served.iter().flat_map(|(_, scopes)| scopes.clone()));
        let store = Some(self.store_id().await?);
        let mut reply = Reply {
            nonce: request.nonce,
            store,
            grants,
            head: 0,
            body: Body::Nothing,
            proof: None,
        };
        if scopes.is_empty() {
            return Ok(reply);
        }
        let (store, max_bytes) = (&*self.store, request.max_bytes.min(MAX_PAGE_BYTES));
        let view = View {
            store,
            table: &request.table,
            stream: change_stream(&request.table),
            scopes,
            served,
            max_bytes,
        };
        // Before the head is read, so that a page which reaches it holds each write that is found.
        let mut writes = Vec::new();
        for id in &request.writes {
            writes.push(writes::has_receipt(store, id).await?);
        }
        reply.head = store.head().await?;
        reply.body = match view.page(request, from, reply.head, writes).await {
            Ok(Some((page, proof))) => {
                reply.proof = proof;
                page
            }
            Ok(None) | Err(Error::PastHead { .. } | Error::HistoryChanged { .. }) => {
                Body::Reset("history_changed".into())
            }
            Err(Error::Trimmed { .. }) => Body::Reset("cursor_expired".into()),
            Err(error) => return Err(error.into()),
        };
        Ok(reply)
    }

    async fn grants(
        &self,
        caller: &str,
        Request { table, asks, .. }: &Request,
    ) -> Result<Vec<Access>, PullError> {
        let all_fail = |code: &str| Ok(vec![Access::Failed(code.into()); asks.len()]);
        if table.starts_with(RESERVED_PREFIX) {
            return all_fail("private_table");
        } else if Changes::new(table, "any").is_err() {
            return all_fail("invalid_table");
        } else if asks.len() > limits::MAX_SUBSCRIPTIONS {
            return all_fail("too_many_subscriptions");
        }
        let allowed = self.authorizer.scopes(caller, table).await?;
        let mut steps = OVERLAP_STEPS;
        let too_many = || Access::Failed("too_many_scopes".into());
        let access = |ask: &Ask| match ask.scopes.len() {
            0 => Access::Failed("no_scopes".into()),
            count if count > limits::MAX_SUBSCRIPTION_SCOPES => too_many(),
            _ => scopes::overlap(&ask.scopes, &allowed, &mut steps)
                .filter(|granted| granted.len() <= MAX_GRANTED_SCOPES)
                .map_or_else(too_many, Access::Scopes),
        };
        Ok(asks.iter().map(access).collect())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}

struct Local {
    server: Server,
    caller: String,
}

#[async_trait]
impl Transport for Local {
    async fn pull(&self, request: &Request) -> Result<Reply, PullError> {
        self.server.pull(&self.caller, request).await
    }

    async fn push(&self, push: &PushRequest) -> Result<PushReply, PullError> {
        self.server.push(&self.caller, push).await
    }
}
