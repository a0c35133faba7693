use std::error::Error as _;

use deadpool::managed::PoolError;
use thalweg_feed::{FeedError, FeedErrorKind};
use thalweg_log::{AppendError, Error, StorageError, StorageErrorKind};
use thalweg_postgres_connect::ConnectError;
use tokio_postgres::error::Severity;

/// Why a store could not be opened. No error shows a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The URL, or a file that it names, cannot be used.
    #[error("the PostgreSQL URL: {0}")]
    Url(String),
    /// There is no store, and [`Options::create`](crate::Options::create) is off.
    #[error("there is no store at {place}")]
    #[non_exhaustive]
    NotFound {
        /// Where it was looked for.
        place: String,
    },
    /// The schema holds another program's tables.
    #[error("{place} holds another program's tables; name another schema with ?schema=")]
    #[non_exhaustive]
    Foreign {
        /// The schema.
        place: String,
    },
    /// The store was written by a later Thalweg.
    #[error(
        "{place} has format {found}, and this Thalweg reads up to {supported}; upgrade Thalweg"
    )]
    #[non_exhaustive]
    NewerFormat {
        /// The store.
        place: String,
        /// Its format version.
        found: i64,
        /// The latest that this code knows.
        supported: i64,
    },
    /// The server is out of reach, refuses, or is not fit.
    #[error("cannot open {place}: {cause}")]
    #[non_exhaustive]
    Storage {
        /// The store.
        place: String,
        /// What went wrong.
        cause: StorageError,
    },
}

/// Why a transaction failed.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// Nothing was stored.
    Refused(Error),
    /// Nor here, and another connection may do better.
    Lost(StorageError),
    /// `COMMIT` had been sent, and the server did not say what became of it. This is never retried.
    Unknown(StorageError),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub(crate) fn new(kind: StorageErrorKind, message: impl Into<String>) -> Self {
        Self::Refused(StorageError::new(kind, message).into())
    }

    pub(crate) fn lost(message: impl Into<String>) -> Self {
        Self::Lost(StorageError::new(StorageErrorKind::Unavailable, message))
    }

    pub(crate) fn damaged(what: impl std::fmt::Display) -> Self {
        Self::new(StorageErrorKind::Damaged, format!("the store is damaged: {what}"))
    }

    pub(crate) fn into_unknown(self) -> Self {
        let cause = self.into_storage().to_string();
        Self::Unknown(StorageError::new(StorageErrorKind::Unavailable, cause))
    }

    pub(crate) fn into_storage(self) -> StorageError {
        match Error::from(self) {
            Error::Storage(error) => error,
            other => StorageError::new(StorageErrorKind::Other, other.to_string()),
        }
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        use StorageErrorKind::{Damaged, Denied, Full, Other, Unavailable};
        let Some(refusal) = error.as_db_error() else {
            let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
            let message = format!("PostgreSQL: {error}{cause}");
            let is_network = error.is_closed()
                || error.source().is_some_and(|cause| cause.is::<std::io::Error>());
            return if is_network { Self::lost(message) } else { Self::new(Other, message) };
        };
        let message = format!("PostgreSQL: {}", refusal.message());
        match refusal.code().code() {
            "25006" => Self::lost(
                "PostgreSQL: the server is a standby, or read-only; name the primary too",
            ),
            // A lost connection, or a server that is stopping, starting or full.
            "25P03" | "53300" | "57P01" | "57P02" | "57P03" => Self::lost(message),
            code if code.starts_with("08") => Self::lost(message),
            _ if refusal.parsed_severity() == Some(Severity::Panic) => Self::lost(message),
            "55P03" => Self::new(
                Unavailable,
                "the store is locked by another transaction; try again when it has ended",
            ),
            "40001" | "40P01" | "57014" => Self::new(Unavailable, message),
            // Only a transaction whose snapshot is older than the head can take an offset or a name again.
            "23505" if matches!(refusal.table(), Some("events" | "streams")) => Self::new(
                Unavailable,
                "others have appended since this transaction's snapshot; try the transaction again",
            ),
            "53100" => Self::new(Full, message),
            "XX001" | "XX002" => Self::new(Damaged, message),
            "28000" | "28P01" | "42501" => Self::new(Denied, message),
            _ => Self::new(Other, message),
        }
    }
}

impl From<ConnectError> for Fault {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Postgres(error) => error.into(),
            ConnectError::Unfit(how) => Self::lost(format!("PostgreSQL: {how}")),
            ConnectError::PasswordFile(cause) => Self::new(StorageErrorKind::Denied, cause),
        }
    }
}

impl From<PoolError<Fault>> for Fault {
    fn from(error: PoolError<Fault>) -> Self {
        match error {
            PoolError::Backend(fault) => fault,
            _ => {
                Self::new(StorageErrorKind::Unavailable, "every connection to PostgreSQL is in use")
            }
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// For a call that is safe to repeat, whose caller need not tell refused from unknown.
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(error) => error,
            Fault::Lost(error) | Fault::Unknown(error) => error.into(),
        }
    }
}

impl From<Fault> for AppendError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unknown(error) => Self::Unknown(error),
            refused => Self::Refused(refused.into()),
        }
    }
}

impl From<Fault> for FeedError {
    fn from(fault: Fault) -> Self {
        let kind = match fault.clone().into_storage().kind {
            StorageErrorKind::Unavailable | StorageErrorKind::Full => FeedErrorKind::Retryable,
            _ => FeedErrorKind::Fatal,
        };
        Self::new(kind, AppendError::from(fault).to_string())
    }
}

impl From<Fault> for thalweg_dump::Error {
    fn from(fault: Fault) -> Self {
        fault.into_storage().into()
    }
}
