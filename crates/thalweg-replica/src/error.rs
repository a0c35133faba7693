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
    pub(crate) fn storage(kind: StorageErrorKind, cause: impl ToString) -> Self {
        Self::Storage(StorageError::new(kind, cause.to_string()))
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Storage(thalweg_sqlite_file::storage_error(error))
    }
}
