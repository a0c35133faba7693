//! The tokens as they are now, at the cost of one small read that concurrent requests share.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use thalweg_api::{Code, Problem, Token};
use thalweg_store::{Revision, Store};
use tokio::sync::{Mutex, watch};

use super::tokens::{self, Record};

pub(crate) struct TokenCache {
    store: Arc<dyn Store>,
    looks_begun: AtomicU64,
    /// The number of the last look that ended, and what it found.
    last_look: Mutex<(u64, Result<Arc<Snapshot>, Problem>)>,
    revision: watch::Sender<Revision>,
}

#[derive(Default)]
pub(crate) struct Snapshot {
    pub(super) revision: Revision,
    records: HashMap<String, Record>,
}

impl TokenCache {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        let last_look = Mutex::new((0, Ok(Arc::default())));
        Self {
            store,
            looks_begun: AtomicU64::new(0),
            last_look,
            revision: watch::Sender::default(),
        }
    }

    /// The tokens as a look that began after this call found them.
    pub(crate) async fn current(&self) -> Result<Arc<Snapshot>, Problem> {
        let too_early = self.looks_begun.load(SeqCst);
        let mut last = self.last_look.lock().await;
        if last.0 <= too_early {
            let number = self.looks_begun.fetch_add(1, SeqCst) + 1;
            *last = (number, self.look(last.1.as_ref().ok()).await);
        }
        last.1.clone()
    }

    async fn look(&self, known: Option<&Arc<Snapshot>>) -> Result<Arc<Snapshot>, Problem> {
        let revision = self.store.scan(tokens::all().max_rows(1)).await?.revision;
        if let Some(known) = known.filter(|known| known.revision == revision) {
            return Ok(known.clone());
        }
        let page = self.store.scan(tokens::all()).await?;
        let by_id = |record: Record| (record.token.id.clone(), record);
        let records = page.values()?.into_iter().map(by_id).collect();
        self.revision.send_replace(page.revision);
        Ok(Arc::new(Snapshot { revision: page.revision, records }))
    }

    /// Waits until a look finds another revision.
    pub(super) async fn changed_from(&self, revision: Revision) {
        _ = self.revision.subscribe().wait_for(|now| *now != revision).await;
    }

    /// Looks for the sake of those who wait, since another process's change wakes nobody.
    pub(crate) async fn poll(&self) {
        if self.revision.receiver_count() > 0 {
            _ = self.current().await;
        }
    }
}

impl Snapshot {
    /// Whether the store has never had a token.
    pub(crate) fn is_open(&self) -> bool {
        self.records.is_empty()
    }

    pub(super) fn find(&self, secret: &str) -> Result<&Token, Problem> {
        let found = tokens::id_in(secret).and_then(|id| self.records.get(id));
        match found.filter(|record| record.has_secret(secret)) {
            None => Err(Problem::new(Code::Unauthorized, "the token is not one of this store's")),
            Some(Record { token, .. }) if token.revoked => {
                Err(Problem::new(Code::TokenRevoked, "the token has been revoked"))
            }
            Some(record) => Ok(&record.token),
        }
    }
}
