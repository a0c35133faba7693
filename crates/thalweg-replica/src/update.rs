use std::collections::BTreeSet;

use thalweg_sync::{Notice, Write};

use crate::LocalWrite;

/// What one page did, or one sending of writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Update {
    /// The table that it was of, if it was a page.
    pub table: Option<String>,
    /// How many rows and changes it brought.
    pub rows: u64,
    /// The scopes of that table to query again: their rows were written, replaced or deleted, or are no longer
    /// pending. A bootstrap names all of its scopes with its last page, and none before.
    pub changed: BTreeSet<String>,
    /// The scopes of that table that do not have the server's checksums. They are being fetched again.
    pub mismatched: BTreeSet<String>,
    /// The subscriptions that were reset, were revoked or failed.
    pub notices: Vec<Notice>,
    /// How many writes the store has applied.
    pub sent: u64,
    /// The writes that it has rejected, before any settlement. Their scopes are to be queried again too.
    pub rejected: Vec<LocalWrite>,
    /// The writes that it had applied and may no longer have, as after a restore. They are pending again.
    pub lost: Vec<Write>,
    /// Whether every subscription now has all that the server had when this run began, and a puller that
    /// sends has sent all. A subscription that was revoked or has failed never does.
    pub is_caught_up: bool,
}
