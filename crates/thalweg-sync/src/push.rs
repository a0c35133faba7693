//! What passes between a replica and a server when it sends its writes. All of it is JSON.

use serde::{Deserialize, Serialize};
use thalweg_log::Tag;
use thalweg_wire::{
    limits,
    write::{Verdict, Write},
};

/// Writes for the store, in the order in which they were made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PushRequest {
    /// Comes back in the reply, so that an old reply cannot pass for this one's.
    pub nonce: u32,
    /// The store that they are meant for, if the replica knows. Another judges none of them.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub store: Option<Tag>,
    /// The id of the last write that the store has taken from this replica. If the store lacks it, it has gone
    /// back, and judges none of these: they may be based on writes that must be sent again first.
    pub after: Option<String>,
    /// The writes.
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_WRITES_AT_ONCE }, _, _>")]
    pub writes: Vec<Write>,
}

impl PushRequest {
    /// A push of these writes.
    pub fn new(nonce: u32, store: Option<Tag>, writes: Vec<Write>) -> Self {
        Self { nonce, store, after: None, writes }
    }
}

/// The answer to a [`PushRequest`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct PushReply {
    /// The push's.
    pub nonce: u32,
    /// The [id of the store](crate::Server::store_id) that answers, if the server has said.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub store: Option<Tag>,
    /// Whether it lacks the write that they were to come after.
    pub has_gone_back: bool,
    /// One for each of the first writes. Any others are to be sent again.
    pub verdicts: Vec<Verdict>,
}

impl PushReply {
    /// The answer to a caller who may write nothing.
    #[doc(hidden)]
    pub fn forbidding(push: &PushRequest, store: Option<Tag>, reason: &str) -> Self {
        let verdicts = vec![Verdict::forbidden(reason); push.writes.len()];
        Self { nonce: push.nonce, store, has_gone_back: false, verdicts }
    }
}
