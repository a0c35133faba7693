/// Why a name or a JSON document is not acceptable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value would not turn into JSON, or JSON would not turn into the type asked for.
    #[error("invalid JSON: {0}")]
    Codec(String),

    /// A name is empty, too long or holds a control character.
    #[error("invalid {what} {name:?}: {problem}")]
    InvalidName {
        /// The role of the name, such as "stream name".
        what: &'static str,
        /// The name, cut short if it is long.
        name: String,
        /// The rule that it breaks.
        problem: String,
    },

    /// Something is past one of the [`limits`](crate::limits).
    #[error("{what} is over the limit of {limit} {unit}")]
    OverLimit {
        /// What was too large, such as "the payload".
        what: &'static str,
        /// The most that is allowed.
        limit: u64,
        /// What the limit counts, such as "bytes".
        unit: &'static str,
    },
    /// The input is unacceptable for this other reason, which may be a server's.
    #[error("{0}")]
    Rejected(String),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Codec(error.to_string())
    }
}
