//! Each layer's errors as problems, and back. What a caller can act on keeps its type.

use thalweg_feed::{FeedError, FeedErrorKind};
use thalweg_log::{AppendError, Error as LogError, StorageError, StorageErrorKind};
use thalweg_store::CommitError;
use thalweg_wire::Error as WireError;

use crate::{Code, Problem};

impl From<WireError> for Problem {
    fn from(error: WireError) -> Self {
        match error {
            WireError::OverLimit { limit, .. } => {
                Self::new(Code::OverLimit, error).with("limit", limit)
            }
            _ => Self::new(Code::Invalid, error),
        }
    }
}

impl From<LogError> for Problem {
    fn from(error: LogError) -> Self {
        let problem = |code| Self::new(code, &error);
        match &error {
            LogError::Invalid(error) => error.clone().into(),
            LogError::UnexpectedOffset { stream, expected, actual } => {
                problem(Code::UnexpectedOffset)
                    .with("stream", stream)
                    .with("expected", expected)
                    .with("actual", actual)
            }
            LogError::Trimmed { stream, floor, after } => problem(Code::Trimmed)
                .with("stream", stream)
                .with("floor", floor)
                .with("after", after),
            LogError::UnknownConsumer { name } => problem(Code::UnknownConsumer).with("name", name),
            LogError::ConsumerPattern { name, pattern } => {
                problem(Code::ConsumerPattern).with("name", name).with("pattern", pattern)
            }
            LogError::PastHead { offset, head } => {
                problem(Code::PastHead).with("offset", offset).with("head", head)
            }
            LogError::HistoryChanged { offset } => {
                problem(Code::HistoryChanged).with("offset", offset)
            }
            LogError::ConsumerMoved { name, offset } => {
                problem(Code::ConsumerMoved).with("name", name).with("offset", offset)
            }
            LogError::ConsumerHeld { name } => problem(Code::ConsumerHeld).with("name", name),
            LogError::Storage(storage) => problem(match storage.kind {
                StorageErrorKind::Unavailable => Code::Unavailable,
                StorageErrorKind::Full => Code::DiskFull,
                StorageErrorKind::Damaged => Code::Damaged,
                _ => Code::Internal,
            }),
            _ => problem(Code::Invalid),
        }
    }
}

impl From<Problem> for StorageError {
    fn from(problem: Problem) -> Self {
        let kind = match problem.code {
            Code::Busy | Code::Unavailable | Code::OutcomeUnknown | Code::SlowBody => {
                StorageErrorKind::Unavailable
            }
            Code::DiskFull => StorageErrorKind::Full,
            Code::Damaged => StorageErrorKind::Damaged,
            _ if matches!(problem.status, 401 | 403) => StorageErrorKind::Denied,
            _ => StorageErrorKind::Other,
        };
        Self::new(kind, problem.detail)
    }
}

impl From<Problem> for LogError {
    fn from(problem: Problem) -> Self {
        let (text, number) = (|name| problem.fact(name), |name| problem.fact(name));
        let typed = || {
            Some(match problem.code {
                Code::Invalid | Code::OverLimit => {
                    WireError::Rejected(problem.detail.clone()).into()
                }
                Code::UnexpectedOffset => Self::UnexpectedOffset {
                    stream: text("stream")?,
                    expected: number("expected")?,
                    actual: number("actual")?,
                },
                Code::Trimmed => Self::Trimmed {
                    stream: text("stream")?,
                    floor: number("floor")?,
                    after: number("after")?,
                },
                Code::UnknownConsumer => Self::UnknownConsumer { name: text("name")? },
                Code::ConsumerPattern => {
                    Self::ConsumerPattern { name: text("name")?, pattern: problem.fact("pattern")? }
                }
                Code::PastHead => {
                    Self::PastHead { offset: number("offset")?, head: number("head")? }
                }
                Code::HistoryChanged => Self::HistoryChanged { offset: number("offset")? },
                Code::ConsumerHeld => Self::ConsumerHeld { name: text("name")? },
                Code::ConsumerMoved => {
                    Self::ConsumerMoved { name: text("name")?, offset: number("offset")? }
                }
                _ => return None,
            })
        };
        typed().unwrap_or_else(|| Self::Storage(problem.into()))
    }
}

impl From<AppendError> for Problem {
    fn from(error: AppendError) -> Self {
        CommitError::from(error).into()
    }
}

impl From<Problem> for AppendError {
    fn from(problem: Problem) -> Self {
        match problem.code {
            Code::OutcomeUnknown => Self::Unknown(problem.into()),
            _ => Self::Refused(problem.into()),
        }
    }
}

impl From<CommitError> for Problem {
    fn from(error: CommitError) -> Self {
        match error {
            CommitError::Refused(error) => error.into(),
            CommitError::Unknown(error) => Self::new(Code::OutcomeUnknown, error),
            CommitError::Conflict { .. } => Self::new(Code::Unavailable, error),
        }
    }
}

impl From<FeedError> for Problem {
    fn from(error: FeedError) -> Self {
        let code = match error.kind {
            FeedErrorKind::Gone | FeedErrorKind::Refused => Code::Invalid,
            FeedErrorKind::Retryable => Code::Unavailable,
            FeedErrorKind::Fatal => Code::Internal,
        };
        Self::new(code, error)
    }
}

impl From<Problem> for FeedError {
    fn from(problem: Problem) -> Self {
        match LogError::from(problem) {
            LogError::Storage(StorageError { kind, message, .. }) => match kind {
                StorageErrorKind::Unavailable | StorageErrorKind::Full => {
                    Self::new(FeedErrorKind::Retryable, message)
                }
                _ => Self::new(FeedErrorKind::Fatal, message),
            },
            refusal => Self::new(FeedErrorKind::Refused, refusal.to_string()),
        }
    }
}

impl From<thalweg_ingest::Error> for Problem {
    fn from(error: thalweg_ingest::Error) -> Self {
        use thalweg_ingest::Error;
        match error {
            Error::Invalid(error) => error.into(),
            Error::Store(error) => error.into(),
            Error::Unknown(error) => Self::new(Code::OutcomeUnknown, error),
            Error::StaleDigests { ref series } => {
                Self::new(Code::StaleDigests, &error).with("series", series)
            }
            Error::DatedTooEarly { ref of, at, last } => {
                Self::new(Code::Invalid, &error).with("source", of).with("dated", (at, last))
            }
            Error::NoRefusal { ref of } => Self::new(Code::NoRefusal, &error).with("source", of),
            Error::UnknownSource { .. } | Error::UnknownSeries { .. } => {
                Self::new(Code::NotFound, error)
            }
            _ if error.is_transient() => Self::new(Code::Unavailable, error),
            _ => Self::new(Code::Invalid, error),
        }
    }
}

impl From<Problem> for thalweg_ingest::Error {
    fn from(problem: Problem) -> Self {
        if let Some((of, (at, last))) = problem.fact("source").zip(problem.fact("dated")) {
            return Self::DatedTooEarly { of, at, last };
        }
        match (problem.code, problem.fact("series"), problem.fact("source")) {
            (Code::StaleDigests, Some(series), _) => Self::StaleDigests { series },
            (Code::NoRefusal, _, Some(of)) => Self::NoRefusal { of },
            (Code::OutcomeUnknown, ..) => Self::Unknown(problem.into()),
            (Code::Invalid | Code::OverLimit | Code::NotFound, ..) => {
                WireError::Rejected(problem.detail).into()
            }
            _ => Self::Store(problem.into()),
        }
    }
}

impl From<thalweg_routes::Error> for Problem {
    fn from(error: thalweg_routes::Error) -> Self {
        use thalweg_routes::Error;
        match error {
            Error::Invalid(error) => error.into(),
            Error::Log(error) => error.into(),
            Error::Commit(error) => error.into(),
            Error::Feed(error) => error.into(),
            Error::Route { route, cause } => Self::from(*cause).with("route", route),
            Error::NotFound(ref what) => Self::new(Code::NotFound, &error).with("what", what),
            Error::Releasing(ref what) => Self::new(Code::Releasing, &error).with("what", what),
            Error::Exists(ref what) => Self::new(Code::Exists, &error).with("what", what),
            _ => Self::new(Code::Internal, error),
        }
    }
}

impl From<Problem> for thalweg_routes::Error {
    fn from(problem: Problem) -> Self {
        let route = problem.fact("route");
        let cause = match (problem.code, problem.fact("what")) {
            (Code::NotFound, Some(what)) => Self::NotFound(what),
            (Code::Releasing, Some(what)) => Self::Releasing(what),
            (Code::Exists, Some(what)) => Self::Exists(what),
            (Code::Invalid | Code::OverLimit, _) => WireError::Rejected(problem.detail).into(),
            _ => Self::Log(problem.into()),
        };
        route.into_iter().fold(cause, |cause, route| Self::Route { route, cause: cause.into() })
    }
}
