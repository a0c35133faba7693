//! The store's own list of conflicts. A rejected write lives on its replica, where only one person sees it.

use serde::{Deserialize, Serialize};
use thalweg_log::{Error, Pattern};
use thalweg_store::{Changes, CommitError, Partitions, Scan, Store};
use thalweg_wire::write::{Rejection, Verdict, Write};

use super::Server;

/// Its scopes are those of the writes, and its keys their ids.
const TABLE: &str = "thalweg/conflicts";
const MOST_ROWS: usize = 10;
const MOST_VALUE_BYTES: usize = 1000;

/// A replica's write that met other values than those it was based on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncConflict))]
#[non_exhaustive]
pub struct Conflict {
    /// The write's id.
    pub id: String,
    /// Its table.
    pub table: String,
    /// Its scope.
    pub scope: String,
    /// Who made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// When, in Unix milliseconds by the replica's clock.
    pub made_at_ms: i64,
    /// The first ten rows that had changed.
    pub rows: Vec<ConflictRow>,
    /// How many had changed in all.
    pub row_count: usize,
    /// The key of the last of them.
    pub last_key: String,
}

/// One row of a [`Conflict`]. Each value is JSON as text, cut at 1,000 bytes, and absent for no row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncConflictRow))]
#[non_exhaustive]
pub struct ConflictRow {
    /// Its key.
    pub key: String,
    /// What the writer saw.
    pub was: Option<String>,
    /// What the writer made of it.
    pub replica: Option<String>,
    /// What the store had when the write came.
    pub store: Option<String>,
}

impl Conflict {
    fn of(write: &Write, rejection: &Rejection) -> Self {
        let cut = |json: &String| json[..json.floor_char_boundary(MOST_VALUE_BYTES)].to_owned();
        let rows = rejection.found.iter().take(MOST_ROWS).map(|(key, found)| {
            let written = write.rows.iter().find(|row| row.key == *key);
            ConflictRow {
                key: key.clone(),
                was: written.and_then(|row| row.base.as_ref()).map(cut),
                replica: written.and_then(|row| row.value.as_ref()).map(cut),
                store: found.as_ref().map(cut),
            }
        });
        Self {
            id: write.id.clone(),
            table: write.table.clone(),
            scope: write.scope.clone(),
            author: write.author.clone(),
            made_at_ms: write.made_at_ms,
            rows: rows.collect(),
            row_count: rejection.found.len(),
            last_key: rejection.found.keys().next_back().cloned().unwrap_or_default(),
        }
    }

    /// A write that is kept comes again under its id, and one that is merged under another.
    fn is_settled_by(&self, write: &Write) -> bool {
        let is_written =
            |row: &ConflictRow| write.rows.binary_search_by(|one| one.key.cmp(&row.key)).is_ok();
        self.id == write.id
            || (&self.table, &self.author) == (&write.table, &write.author)
                && self.rows.iter().any(is_written)
    }
}

impl Server {
    /// The conflicts in the matching scopes. Each is listed until its author's next write to one of its rows is
    /// judged, or it is [dismissed](Self::dismiss): a replica does not tell of a write that it gives up.
    pub async fn conflicts(&self, scopes: &Pattern) -> Result<Vec<Conflict>, Error> {
        let mut all = Vec::new();
        for partition in self.store.partitions(Partitions::new(TABLE, scopes.clone())).await? {
            all.extend(in_scope(&*self.store, &partition.scope).await?);
        }
        Ok(all)
    }

    /// Takes a conflict off the list. Its replica still has the write.
    pub async fn dismiss(&self, conflict: &Conflict) -> Result<(), Error> {
        let mut changes = Changes::new(TABLE, &conflict.scope)?;
        changes.delete(&conflict.id)?;
        commit(&*self.store, changes).await
    }
}

async fn in_scope(store: &dyn Store, scope: &str) -> Result<Vec<Conflict>, Error> {
    store.scan(Scan::new(TABLE, scope).whole()).await?.values()
}

/// Brings the list up to date with what has become of a write.
pub(super) async fn note(store: &dyn Store, write: &Write, verdict: &Verdict) -> Result<(), Error> {
    let new = match verdict {
        Verdict::Applied => None,
        Verdict::Rejected(rejection) if rejection.found.is_empty() => return Ok(()),
        Verdict::Rejected(rejection) => Some(Conflict::of(write, rejection)),
    };
    let mut changes = Changes::new(TABLE, &write.scope)?;
    for old in in_scope(store, &write.scope).await?.iter().filter(|old| old.is_settled_by(write)) {
        changes.delete(&old.id)?;
    }
    if let Some(new) = new {
        changes.put(&new.id, &new)?;
    }
    if changes.iter().next().is_none() { Ok(()) } else { commit(store, changes).await }
}

async fn commit(store: &dyn Store, changes: Changes) -> Result<(), Error> {
    // Nothing is expected of a revision, so there is no such conflict.
    store.commit(changes.into()).await.map(drop).or_else(CommitError::unless_conflict)
}
