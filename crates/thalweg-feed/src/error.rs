use std::fmt;

/// Why a call on a feed or a queue failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct FeedError {
    /// What the caller should make of it.
    pub kind: FeedErrorKind,
    /// What happened, for a person.
    pub reason: String,
}

impl FeedError {
    /// An error of this kind.
    pub fn new(kind: FeedErrorKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into() }
    }

    /// The error of a backend that is asked for what it cannot do, such as to `pause a feed`.
    pub fn unsupported(backend: &str, what: &str) -> Self {
        let reason = format!("a feed on {backend} cannot {what}; one on sqlite or postgres can");
        Self::new(FeedErrorKind::Refused, reason)
    }

    /// The error for a worker's call after [`Feed::close`](crate::Feed::close).
    pub fn closed() -> Self {
        Self::new(FeedErrorKind::Fatal, "the feed is closed")
    }

    /// The error for a receipt that is no longer good.
    pub fn gone() -> Self {
        Self::new(
            FeedErrorKind::Gone,
            "the receipt is stale: its unit was settled, or its lease lapsed",
        )
    }
}

impl From<thalweg_wire::Error> for FeedError {
    fn from(error: thalweg_wire::Error) -> Self {
        Self::new(FeedErrorKind::Refused, error.to_string())
    }
}

/// What to make of a [`FeedError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FeedErrorKind {
    /// The receipt is stale, and the call had no effect.
    Gone,
    /// This call can never succeed.
    Refused,
    /// The same call may succeed later.
    Retryable,
    /// The feed is of no more use.
    Fatal,
}

impl fmt::Display for FeedErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gone => "gone",
            Self::Refused => "refused",
            Self::Retryable => "retryable",
            Self::Fatal => "fatal",
        })
    }
}
