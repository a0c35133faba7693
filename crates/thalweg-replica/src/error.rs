use std::path::PathBuf;

use thalweg_log::{StorageError, StorageErrorKind};
use thalweg_sync::PullError;

use crate::Loss;

/// Why a call on a replica failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no replica, and [`Options::create`](crate::Options::create) is off.
    #[error("there is no replica at {path}")]
    #[non_exhaustive]
    NotFound {
        /// Where it was looked for.
        path: PathBuf,
    },

    /// The file holds something else.
    #[error("{path} is not a Thalweg replica")]
    #[non_exhaustive]
    Foreign {
        /// The file.
        path: PathBuf,
    },

    /// The replica was written by a later Thalweg.
    #[error("{path} has format {found}, and this Thalweg reads up to {supported}; upgrade Thalweg")]
    #[non_exhaustive]
    NewerFormat {
        /// The replica.
        path: PathBuf,
        /// Its format version.
        found: i64,
        /// The latest that this code knows.
        supported: i64,
    },

    /// A name breaks the rule for names, or there are too many subscriptions.
    #[error(transparent)]
    Invalid(#[from] thalweg_wire::Error),

    /// The id is that of a subscription to another table.
    #[error("subscription {id:?} is to table {table:?}; use another id, or forget it first")]
    #[non_exhaustive]
    OtherTable {
        /// The subscription.
        id: String,
        /// Its table.
        table: String,
    },

    /// A subscription's record cannot be what Thalweg wrote.
    #[error("the record of subscription {0:?} is damaged; forget it and subscribe again")]
    DamagedRecord(String),

    /// A write is not as it was stored. No write is sent until it is dropped.
    #[error("write {0} is damaged; `thalweg settle REPLICA {0} --drop` removes it")]
    DamagedWrite(u64),

    /// Rows are not as they were pulled.
    #[error(
        "scope {scope:?} of table {table:?} fails its checksum{}; the next pull fetches what is damaged again",
        if *others > 0 { format!(", as do {others} more") } else { String::new() }
    )]
    #[non_exhaustive]
    DamagedRows {
        /// The first such partition's table.
        table: String,
        /// Its scope.
        scope: String,
        /// How many more there are.
        others: usize,
    },

    /// The rows that were shown as pending were not those of the writes. They have been put right.
    #[error("the pending rows were not those of the writes, and have been put right")]
    DamagedPending,

    /// The write is in no state for the settlement.
    #[error("cannot settle write {number}: {why}")]
    #[non_exhaustive]
    CannotSettle {
        /// The write.
        number: u64,
        /// What stands in the way.
        why: &'static str,
    },

    /// The server gave no usable answer to writes, which stay pending. Trying again may help.
    #[error("cannot send writes: {0}")]
    Push(PullError),

    /// The server gave no usable answer. Trying again may help.
    #[error("cannot pull: {0}")]
    Pull(PullError),

    /// The server's store is not the one that the rows are from, so pulling would delete them. If
    /// that is meant, call [`Replica::start_over`](crate::Replica::start_over) first.
    #[error(
        "the replica was filled from another store, and pulling from this one would replace {0}"
    )]
    OtherStore(Loss),

    /// A subscription was revoked or has failed, so it is not caught up. The others are.
    #[error("subscription {id:?} has stopped, as {status}: {reason_code}")]
    #[non_exhaustive]
    Stopped {
        /// The subscription, or the first of several.
        id: String,
        /// `revoked` or `failed`.
        status: String,
        /// Why, as its [`SubscriptionCatchup`](thalweg_wire::SubscriptionCatchup) has it.
        reason_code: String,
    },

    /// SQLite or the file system failed.
    #[error("the replica's database failed: {0}")]
    Storage(StorageError),
}

impl Error {
    /// Whether the server gave no usable answer, so that trying again may help.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Pull(_) | Self::Push(_))
    }

    pub(crate) fn damaged(cause: impl std::fmt::Display) -> Self {
        Self::Storage(thalweg_sqlite_file::damaged(cause))
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Storage(thalweg_sqlite_file::storage_error(error))
    }
}

impl From<thalweg_log::Error> for Error {
    fn from(error: thalweg_log::Error) -> Self {
        match error {
            thalweg_log::Error::Invalid(cause) => Self::Invalid(cause),
            thalweg_log::Error::Storage(cause) => Self::Storage(cause),
            other => Self::Storage(StorageError::new(StorageErrorKind::Other, other.to_string())),
        }
    }
}
