use thalweg_wire::{Pattern, RESERVED_PREFIX};

/// Why a call on a log failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name or a payload breaks a rule or a limit.
    #[error(transparent)]
    Invalid(#[from] thalweg_wire::Error),

    /// The stream is one that only Thalweg writes.
    #[error("cannot publish to {stream:?}: streams under {RESERVED_PREFIX:?} are reserved")]
    Reserved {
        /// The stream's name.
        stream: String,
    },

    /// An event names a parent that cannot be an offset.
    #[error("the parent {parent} is not an offset: offsets start at 1")]
    InvalidParent {
        /// The number given.
        parent: i64,
    },

    /// A stream does not end where [`Batch::expect_last`](crate::Batch::expect_last) said.
    #[error("stream {stream:?} ends at offset {actual}, not at the expected {expected}")]
    UnexpectedOffset {
        /// The stream's name.
        stream: String,
        /// What the batch expected.
        expected: i64,
        /// The offset of the stream's last event, or 0 if it has had none.
        actual: i64,
    },

    /// Events that the reader has not seen were trimmed.
    #[error(
        "cannot resume after offset {after}: stream {stream:?} is trimmed to its floor, offset \
         {floor}; start from the oldest event kept, or skip all up to the floor"
    )]
    Trimmed {
        /// The stream that lost them. If several did, the one with the highest floor.
        stream: String,
        /// The offset of the last event trimmed from that stream.
        floor: i64,
        /// Where the reader was.
        after: i64,
    },

    /// No consumer has this name.
    #[error("there is no consumer named {name:?}")]
    UnknownConsumer {
        /// The name asked for.
        name: String,
    },

    /// A consumer was opened with another pattern than its offset belongs to.
    #[error(
        "consumer {name:?} reads {pattern}; use that pattern, another name, or remove it first"
    )]
    ConsumerPattern {
        /// The consumer's name.
        name: String,
        /// The pattern that it was created with.
        pattern: Pattern,
    },

    /// A reader or a consumer is at an offset that does not exist yet, or no longer does.
    #[error("offset {offset} is past the end of the log, which is at {head}")]
    PastHead {
        /// The offset asked for.
        offset: i64,
        /// The log's last offset.
        head: i64,
    },

    /// The log no longer has a commit that the reader has seen, so its offsets mean other events now.
    #[error(
        "the log no longer holds what it did up to offset {offset}: it was restored from a backup, \
         failed over to a standby that was behind, or replaced; start again from an earlier offset"
    )]
    HistoryChanged {
        /// The end of the log as the reader last saw it.
        offset: i64,
    },

    /// Someone else moved a consumer while it was being read. Follow it again from its stored place.
    #[error("consumer {name:?} was moved to offset {offset} while it was being read")]
    ConsumerMoved {
        /// The consumer's name.
        name: String,
        /// Its stored place.
        offset: i64,
    },

    /// Another reader has the consumer, until it lets go or its lease runs out.
    #[error("consumer {name:?} is being read by another process")]
    ConsumerHeld {
        /// The consumer's name.
        name: String,
    },

    /// The engine failed.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Error {
    /// Whether the same call may succeed later with nothing mended in between.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Storage(error) if error.kind == StorageErrorKind::Unavailable)
    }
}

/// Why an append was not confirmed, and whether it may have been stored all the same.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AppendError {
    /// Nothing was stored.
    #[error(transparent)]
    Refused(#[from] Error),

    /// The engine failed while committing, so the batch is either stored whole or not at all.
    /// With an [idempotency key](crate::Batch::idempotency_key) it is safe to send again.
    #[error("the write may or may not have been stored: {0}")]
    Unknown(StorageError),
}

/// A failure of whatever lies beneath an engine: the disk, the database or the network.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct StorageError {
    /// The sort of failure.
    pub kind: StorageErrorKind,
    /// What happened, for a person.
    pub message: String,
}

impl StorageError {
    /// An error of this kind.
    pub fn new(kind: StorageErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// The sorts of [`StorageError`] that call for different responses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StorageErrorKind {
    /// Locked or out of reach for now. Try again.
    Unavailable,
    /// There is no space left.
    Full,
    /// What is stored cannot be what Thalweg wrote.
    Damaged,
    /// A server does not know the caller, or does not let it do this.
    Denied,
    /// Anything else.
    Other,
}
