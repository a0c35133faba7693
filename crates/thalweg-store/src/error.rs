use thalweg_log::{AppendError, Error, StorageError};

use crate::Revision;

/// Why a commit was not confirmed, and whether it may have been applied all the same.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommitError {
    /// A partition is not at the revision that was expected. Nothing was applied: read again, and
    /// decide again.
    #[error("scope {scope:?} of table {table:?} is at revision {actual}, not {expected}")]
    Conflict {
        /// The partition's table.
        table: String,
        /// The partition's scope.
        scope: String,
        /// What the commit expected.
        expected: Revision,
        /// What the store has.
        actual: Revision,
    },

    /// Nothing was applied.
    #[error(transparent)]
    Refused(#[from] Error),

    /// The engine failed while committing, so the commit is either applied whole or not at all.
    #[error("the commit may or may not have been applied: {0}")]
    Unknown(StorageError),
}

impl CommitError {
    /// The failure, unless it is a conflict. This is for a commit that is safe to repeat.
    pub fn unless_conflict(self) -> Result<(), Error> {
        match self {
            Self::Conflict { .. } => Ok(()),
            Self::Refused(error) => Err(error),
            Self::Unknown(cause) => Err(cause.into()),
        }
    }
}

impl From<AppendError> for CommitError {
    fn from(error: AppendError) -> Self {
        match error {
            AppendError::Refused(error) => Self::Refused(error),
            AppendError::Unknown(error) => Self::Unknown(error),
        }
    }
}
