use std::path::{Path, PathBuf};

use rusqlite::types::FromSqlError;
use thalweg_log::{Error, StorageError, StorageErrorKind};
use thalweg_sqlite_file as file;

/// Why a store could not be opened. The file is left as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// There is no store, and [`Options::create`](crate::Options::create) is off.
    #[error("there is no store at {path}")]
    #[non_exhaustive]
    NotFound {
        /// Where it was looked for.
        path: PathBuf,
    },

    /// The database holds another program's tables, and [`Options::share`](crate::Options::share)
    /// is off.
    #[error("{path} is another program's database, not a Thalweg store")]
    #[non_exhaustive]
    Foreign {
        /// The database.
        path: PathBuf,
    },

    /// The store was written by a later Thalweg.
    #[error("{path} has format {found}, and this Thalweg reads up to {supported}; upgrade Thalweg")]
    #[non_exhaustive]
    NewerFormat {
        /// The store.
        path: PathBuf,
        /// Its format version.
        found: i64,
        /// The latest that this code knows.
        supported: i64,
    },

    /// SQLite or the file system failed.
    #[error("cannot open {path}: {cause}")]
    #[non_exhaustive]
    Storage {
        /// The store.
        path: PathBuf,
        /// What went wrong.
        cause: StorageError,
    },
}

impl OpenError {
    pub(crate) fn new(path: &Path, error: file::Error) -> Self {
        let path = path.to_owned();
        match error {
            file::Error::NotFound => Self::NotFound { path },
            file::Error::Foreign => Self::Foreign { path },
            file::Error::NewerFormat { found, supported } => {
                Self::NewerFormat { path, found, supported }
            }
            file::Error::NotSqlite(cause) | file::Error::Storage(cause) => {
                Self::Storage { path, cause }
            }
        }
    }
}

/// A log error that `?` can make from SQLite's.
#[derive(Clone, Debug)]
pub(crate) struct Fault(pub(crate) Error);

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub(crate) fn damaged(what: impl std::fmt::Display) -> Self {
        file::damaged(what).into()
    }

    pub(crate) fn other(message: impl Into<String>) -> Self {
        StorageError::new(StorageErrorKind::Other, message).into()
    }

    pub(crate) fn into_storage(self) -> StorageError {
        match self.0 {
            Error::Storage(error) => error,
            other => StorageError::new(StorageErrorKind::Other, other.to_string()),
        }
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        file::storage_error(error).into()
    }
}

impl From<FromSqlError> for Fault {
    fn from(error: FromSqlError) -> Self {
        Self::damaged(error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::other(error.to_string())
    }
}

impl From<StorageError> for Fault {
    fn from(error: StorageError) -> Self {
        Self(error.into())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error)
    }
}
