use std::io::{self, ErrorKind};

use thalweg_log::StorageErrorKind;

/// Why a file was not ingested. A pass that a guard stops is no error, but a report that says so.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be opened.
    #[error(transparent)]
    Open(io::Error),

    /// The file cannot be read, or an option makes no sense.
    #[error(transparent)]
    Read(#[from] thalweg_formats::Error),

    /// Its pass is not valid, or the target failed.
    #[error(transparent)]
    Ingest(#[from] thalweg_ingest::Error),

    /// It would undo a newer file of its source.
    #[error("it is older than {0}, which it overlaps; touch it to apply it anyway")]
    Older(String),

    /// Its scheduler was told to stop first.
    #[error("the scheduler is stopping")]
    Stopped,
}

impl Error {
    pub(crate) fn option(message: impl ToString) -> Self {
        thalweg_formats::Error::Option(message.to_string()).into()
    }

    /// Whether the same file may well be ingested in a moment.
    pub fn is_transient(&self) -> bool {
        match self {
            // These come of the bytes, as from a broken archive. Any other failure of the disk may pass.
            Self::Read(thalweg_formats::Error::Io(cause)) => !matches!(
                cause.kind(),
                ErrorKind::InvalidData
                    | ErrorKind::InvalidInput
                    | ErrorKind::UnexpectedEof
                    | ErrorKind::FileTooLarge
            ),
            Self::Ingest(thalweg_ingest::Error::Store(thalweg_log::Error::Storage(cause))) => {
                matches!(cause.kind, StorageErrorKind::Unavailable | StorageErrorKind::Full)
            }
            Self::Ingest(error) => error.is_transient(),
            _ => false,
        }
    }
}

impl From<thalweg_log::Error> for Error {
    fn from(error: thalweg_log::Error) -> Self {
        Self::Ingest(error.into())
    }
}

impl From<thalweg_wire::Error> for Error {
    fn from(error: thalweg_wire::Error) -> Self {
        Self::Ingest(error.into())
    }
}
