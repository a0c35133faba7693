use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

/// An error as the API reports it, in the form of RFC 9457.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[error("{detail}")]
#[non_exhaustive]
pub struct Problem {
    /// What went wrong, for a program. A code keeps its meaning, and more may be added.
    pub code: Code,
    /// The HTTP status.
    pub status: u16,
    /// The code in words.
    pub title: String,
    /// What happened, for a person.
    pub detail: String,
    /// Further members, which some codes have.
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(ignore))]
    pub(crate) facts: Box<Map<String, Value>>,
}

impl Problem {
    /// A problem with this code, and the status that goes with it.
    pub fn new(code: Code, detail: impl ToString) -> Self {
        let (status, title) = code.describe();
        Self {
            code,
            status,
            title: title.into(),
            detail: detail.to_string(),
            facts: Box::default(),
        }
    }

    /// Adds a further member.
    #[must_use]
    pub fn with(mut self, name: &str, fact: impl Serialize) -> Self {
        self.facts.insert(name.to_owned(), serde_json::json!(fact));
        self
    }

    /// A further member, which some codes have, such as the `floor` of [`Code::Trimmed`].
    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.facts.get(name)?).ok()
    }
}

macro_rules! codes {
    ($($name:ident $status:literal $title:literal,)*) => {
        /// The sorts of [`Problem`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $title] $name,)*
            /// Anything else, including a code that this version does not know.
            #[serde(other)]
            Internal,
        }

        impl Code {
            fn describe(self) -> (u16, &'static str) {
                match self {
                    $(Self::$name => ($status, $title),)*
                    Self::Internal => (500, "The server failed"),
                }
            }
        }
    };
}

codes! {
    Invalid 400 "The request is not acceptable",
    Unauthorized 401 "The token is missing or unknown",
    TokenRevoked 401 "The token is revoked",
    Forbidden 403 "The token lacks a grant",
    ForeignHost 403 "The server does not answer to this host name",
    CrossSite 403 "The request comes from another site",
    NotFound 404 "There is no such thing",
    UnknownConsumer 404 "There is no such consumer",
    NoRefusal 404 "No refusal stands",
    MethodNotAllowed 405 "The path does not take this method",
    SlowBody 408 "The body did not arrive in time",
    Exists 409 "The name is taken",
    UnexpectedOffset 409 "The stream ends elsewhere",
    ConsumerPattern 409 "The consumer has another pattern",
    PastHead 409 "The offset is past the end of the log",
    HistoryChanged 409 "The log was restored from a backup, or replaced",
    ConsumerHeld 409 "Another reader holds the consumer",
    ConsumerMoved 409 "The consumer was moved",
    Releasing 409 "The held unit is being released",
    StaleDigests 409 "Skipped series must be sent",
    Trimmed 410 "Unread events were trimmed",
    OverLimit 413 "The request is over a limit",
    UnreadableFile 422 "The file cannot be read",
    OutcomeUnknown 500 "The write may or may not be stored",
    Damaged 500 "The store is damaged",
    Busy 503 "The server did not begin the request",
    Unavailable 503 "The store is locked or out of reach",
    DiskFull 507 "The disk is full",
}
