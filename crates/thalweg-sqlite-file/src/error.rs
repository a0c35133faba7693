use std::fmt::Display;

use rusqlite::ErrorCode;
use thalweg_log::{StorageError, StorageErrorKind};

/// Why a file could not be opened. The caller words it, since it knows what the file was to be.
#[derive(Debug)]
pub enum Error {
    /// There is none, and it was not to be created.
    NotFound,
    /// It has other tables, and was not to be shared.
    Foreign,
    /// It is no SQLite database.
    NotSqlite(StorageError),
    /// It was written by a later Thalweg.
    NewerFormat {
        /// Its format.
        found: i64,
        /// The latest that this code knows.
        supported: i64,
    },
    /// SQLite or the file system failed.
    Storage(StorageError),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::NotADatabase) => Self::NotSqlite(storage_error(error)),
            _ => Self::Storage(storage_error(error)),
        }
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        Self::Storage(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        other(error).into()
    }
}

pub(crate) fn other(message: impl Display) -> StorageError {
    StorageError::new(StorageErrorKind::Other, message.to_string())
}

/// The error for a file that cannot be what Thalweg wrote.
pub fn damaged(what: impl Display) -> StorageError {
    StorageError::new(StorageErrorKind::Damaged, format!("the store is damaged: {what}"))
}

/// SQLite's error, in words that say what to do.
pub fn storage_error(error: rusqlite::Error) -> StorageError {
    use rusqlite::Error::{
        FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, QueryReturnedNoRows,
        Utf8Error,
    };
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => StorageError::new(
            StorageErrorKind::Unavailable,
            "the database is locked by another writer; try again when it has finished",
        ),
        Some(ErrorCode::DiskFull) => StorageError::new(StorageErrorKind::Full, "the disk is full"),
        Some(ErrorCode::ReadOnly) => other("the file or its folder is read-only"),
        Some(ErrorCode::CannotOpen) => other(
            "the file, or one beside it, cannot be opened; check that it and its folder can be \
             written to",
        ),
        Some(ErrorCode::SystemIoFailure) => {
            let code = error.sqlite_error().map(|error| error.extended_code.to_string());
            let code = code.unwrap_or_default();
            other(format_args!("the disk failed, or is full (SQLite code {code})"))
        }
        Some(ErrorCode::DatabaseCorrupt) => damaged(error),
        Some(ErrorCode::NotADatabase) => {
            StorageError::new(StorageErrorKind::Damaged, "the file is not an SQLite database")
        }
        _ => match error {
            IntegralValueOutOfRange(..)
            | InvalidColumnType(..)
            | FromSqlConversionFailure(..)
            | Utf8Error(..)
            | QueryReturnedNoRows => damaged(error),
            _ => other(format_args!("SQLite: {error}")),
        },
    }
}
