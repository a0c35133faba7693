//! Applying replicas' writes.
//!
//! A write commits together with its receipt, which is kept for good: a copy of a replica may send it
//! again years later. Each receipt has a partition to itself and expects it to be new, so of two
//! attempts that race, only one commits.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde_json::json;
use thalweg_log::{Error, StorageErrorKind};
use thalweg_store::{Changes, Commit, CommitError, Revision, Scan, Store};
use thalweg_wire::{
    limits,
    write::{Verdict, Write},
};

use super::{Server, conflicts};
use crate::{PullError, PushReply, PushRequest, scopes};

const RECEIPTS_TABLE: &str = "thalweg/writes";
const RECEIPT_KEY: &str = "receipt";
/// Each round that is lost has let another commit to the scope through.
const MAX_ROUNDS: usize = 100;

/// Applies the writes to a table that has rules of its own, as readings have.
#[async_trait]
pub trait Applier: Send + Sync {
    /// Carries out the write's intent if its rows are at their bases, in one commit with `receipt`.
    ///
    /// The caller's access has been checked. If the commit is a conflict over the receipt, return an error.
    async fn apply(&self, write: &Write, receipt: Changes) -> Result<Verdict, PullError>;
}

impl Server {
    /// Applies writes from `caller`, whose identity must already be established. Unless that is empty, it is
    /// recorded as their author. One that is rejected does not stop the rest.
    pub async fn push(&self, caller: &str, push: &PushRequest) -> Result<PushReply, PullError> {
        let store = self.store_id().await?;
        let mut pushed = PushReply {
            nonce: push.nonce,
            store: Some(store),
            has_gone_back: false,
            verdicts: Vec::new(),
        };
        if push.store.is_some_and(|meant| meant != store) {
            return Ok(pushed);
        }
        if let Some(last) = &push.after
            && !has_receipt(&*self.store, last).await?
        {
            return Ok(PushReply { has_gone_back: true, ..pushed });
        }
        let mut bytes = 0;
        for write in &push.writes {
            let verdict = match self.judge(caller, write).await {
                Ok(verdict) => verdict,
                Err(error) if pushed.verdicts.is_empty() => return Err(error),
                Err(_) => break,
            };
            if let Verdict::Rejected(rejection) = &verdict {
                bytes += rejection.found.values().flatten().map(String::len).sum::<usize>();
            }
            pushed.verdicts.push(verdict);
            if bytes > limits::MAX_WRITE_BYTES {
                break;
            }
        }
        Ok(pushed)
    }

    async fn judge(&self, caller: &str, write: &Write) -> Result<Verdict, PullError> {
        if let Err(error) = write.check() {
            return Ok(Verdict::invalid(error));
        }
        let mut write = write.clone();
        if !caller.is_empty() {
            write.author = Some(caller.to_owned());
        }
        if has_receipt(&*self.store, &write.id).await? {
            return Ok(Verdict::Applied);
        }
        let mut outcome = self.apply(caller, &write).await;
        // Another attempt may have committed meanwhile, and this one have taken that for a conflict.
        if outcome != Ok(Verdict::Applied) && has_receipt(&*self.store, &write.id).await? {
            outcome = Ok(Verdict::Applied);
        }
        let verdict = outcome?;
        // The list is only for people to look at, so trouble with it must not hold up a write.
        _ = conflicts::note(&*self.store, &write, &verdict).await;
        Ok(verdict)
    }

    async fn apply(&self, caller: &str, write: &Write) -> Result<Verdict, PullError> {
        let Write { table, scope, .. } = write;
        // A conflict shows what the store has, so a writer must be a reader too.
        if !scopes::contains(&self.authorizer.scopes(caller, table).await?, scope) {
            return Ok(Verdict::forbidden(format!("the sender may not sync {scope:?}")));
        }
        if !self.authorizer.may_write(caller, table, scope).await? {
            let reason = format!("the sender may not write to {scope:?} of table {table:?}");
            return Ok(Verdict::forbidden(reason));
        }
        match self.appliers.get(table) {
            Some(applier) => applier.apply(write, receipt(write)?).await,
            None if write.intent.is_some() => Ok(Verdict::invalid(format!(
                "this server takes only plain rows for table {table:?}"
            ))),
            None => apply_rows(&*self.store, write).await,
        }
    }
}

pub(super) async fn has_receipt(store: &dyn Store, id: &str) -> Result<bool, Error> {
    Ok(!store.scan(Scan::new(RECEIPTS_TABLE, id)).await?.rows.is_empty())
}

fn receipt(write: &Write) -> Result<Changes, Error> {
    let Write { id, table, scope, author, made_at_ms, .. } = write;
    let record =
        json!({ "table": table, "scope": scope, "author": author, "made_at_ms": made_at_ms });
    let mut receipt = Changes::new(RECEIPTS_TABLE, id)?;
    receipt.expect(Revision(0)).put(RECEIPT_KEY, &record)?;
    Ok(receipt)
}

async fn apply_rows(store: &dyn Store, write: &Write) -> Result<Verdict, PullError> {
    let changes = match changes_of(write) {
        Ok(changes) => changes,
        Err(error) => return Ok(Verdict::invalid(error)),
    };
    for _ in 0..MAX_ROUNDS {
        let (revision, found) = match compare(store, write).await {
            // This will not pass by itself, and must not hold up the writes to other scopes.
            Err(Error::Storage(cause)) if cause.kind == StorageErrorKind::Damaged => {
                return Ok(Verdict::invalid(cause));
            }
            compared => compared?,
        };
        if !found.is_empty() {
            return Ok(Verdict::conflict(found));
        }
        let (mut commit, mut changes) = (Commit::from(receipt(write)?), changes.clone());
        changes.expect(revision);
        commit.add(changes);
        match store.commit(commit).await {
            Ok(_) => return Ok(Verdict::Applied),
            // It may have been to other keys.
            Err(CommitError::Conflict { table, .. }) if table == write.table => {}
            Err(error) => return Err(PullError::new(error)),
        }
    }
    Err(PullError::new(format_args!("scope {:?} is being changed all the time", write.scope)))
}

fn changes_of(write: &Write) -> Result<Changes, Error> {
    let mut changes = Changes::new(&write.table, &write.scope)?;
    for row in &write.rows {
        changes.set_json(&row.key, row.value.as_deref())?;
    }
    Ok(changes)
}

/// The revision at the first read, which vouches for the later ones, and the rows that are not at their bases.
async fn compare(
    store: &dyn Store,
    write: &Write,
) -> Result<(Revision, BTreeMap<String, Option<String>>), Error> {
    let (mut revision, mut found, mut bytes) = (None, BTreeMap::new(), 0);
    for row in &write.rows {
        let page = store.scan(Scan::new(&write.table, &write.scope).only(&row.key)).await?;
        revision.get_or_insert(page.revision);
        let stored = page.rows.last().map(|(_, json)| json);
        if stored != row.base.as_deref() {
            found.insert(row.key.clone(), stored.map(str::to_owned));
            bytes += page.rows.bytes();
        }
        if bytes > limits::MAX_WRITE_BYTES {
            break;
        }
    }
    Ok((revision.unwrap_or_default(), found))
}
