//! What passes between a replica and a server when it pulls. All of it is JSON.

use std::collections::BTreeMap;

use async_trait::async_trait;
use auto_impl::auto_impl;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use thalweg_log::Tag;
use thalweg_wire::{Checksum, Pattern, limits};

use crate::{PushReply, PushRequest};

/// What is granted is made of the patterns that were asked for and of those that are allowed, so it can
/// be more than either.
pub(crate) const MAX_GRANTED_SCOPES: usize = 4 * limits::MAX_SUBSCRIPTION_SCOPES;

/// The way to a server, as one caller. [`Server::for_caller`](crate::Server::for_caller) is one
/// within the process.
#[async_trait]
#[auto_impl(Arc)]
pub trait Transport: Send + Sync {
    /// Asks for one page. Pulling changes nothing on the server, so it can be dropped or repeated.
    async fn pull(&self, request: &Request) -> Result<Reply, PullError>;

    /// Sends writes, which can be repeated too. By default a transport carries none.
    async fn push(&self, push: &PushRequest) -> Result<PushReply, PullError> {
        _ = push;
        Err(PullError::new("this transport carries no writes"))
    }
}

/// There is no answer for now: the server is out of reach, or its store or authorizer failed.
/// It says nothing about access, so a replica changes nothing and asks again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PullError(String);

impl PullError {
    /// A failure with this cause.
    pub fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

impl From<thalweg_log::Error> for PullError {
    fn from(error: thalweg_log::Error) -> Self {
        Self(error.to_string())
    }
}

/// A request for one page of one table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncRequest))]
#[non_exhaustive]
pub struct Request {
    /// Comes back in the reply, so that an old reply cannot pass for this one's.
    pub nonce: u32,
    /// The table.
    pub table: String,
    /// Every active subscription to the table, so that each pull tells of a change in access to
    /// any.
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_SUBSCRIPTIONS }, _, _>")]
    pub asks: Vec<Ask>,
    /// Where the page begins. `None` starts a bootstrap.
    pub from: Option<Position>,
    /// The offset at which changes are to stop, if before the head.
    pub until: Option<i64>,
    /// The most bytes of rows in the page, up to 16 MiB. One run of rows comes whatever its size.
    pub max_bytes: usize,
    /// How long to wait if there is no news, in milliseconds, up to a minute.
    pub wait_ms: u64,
    /// Asks for the checksums of the scopes after this one, in a [`Proof`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify_after: Option<String>,
    /// Asks whether the writes with these ids have been applied, in a [`Proof`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_WRITES_AT_ONCE }, _, _>")]
    pub writes: Vec<String>,
}

impl Request {
    /// Such a request does not wait for news.
    pub(crate) fn wants_proof(&self) -> bool {
        self.verify_after.is_some() || !self.writes.is_empty()
    }
}

/// One subscription's part in a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncAsk))]
#[non_exhaustive]
pub struct Ask {
    /// The scopes that it wants.
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_SUBSCRIPTION_SCOPES }, _, _>")]
    pub scopes: Vec<Pattern>,
    /// The scopes that it was last granted. A difference is news, and ends a wait.
    #[serde(deserialize_with = "limits::at_most::<MAX_GRANTED_SCOPES, _, _>")]
    pub granted: Vec<Pattern>,
    /// Whether the page is for it.
    pub is_served: bool,
    /// It wants no row whose key is before this.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub first_key: String,
}

/// A place in a table's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncCursor))]
pub struct Cursor {
    /// An offset in the log.
    pub offset: i64,
    /// The tag of the table's last change at that offset, which another history does not share.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub tag: Tag,
}

/// How far pulling has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncPosition))]
pub struct Position {
    /// The changes up to here have been pulled, or came before the bootstrap began.
    pub cursor: Cursor,
    /// The server's own note, for as long as the rows so far may be of no state that it has had.
    pub resume: Option<String>,
}

/// The answer to a [`Request`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncReply))]
#[non_exhaustive]
pub struct Reply {
    /// The request's.
    pub nonce: u32,
    /// The [id of the store](crate::Server::store_id) that answers, if the server has said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub store: Option<Tag>,
    /// One for each ask.
    pub grants: Vec<Access>,
    /// The log's last offset.
    pub head: i64,
    /// What comes of the position.
    pub body: Body,
    /// What was asked for besides, if the page ends at the head.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
}

/// What holds of the table at the end of a page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncProof))]
#[non_exhaustive]
pub struct Proof {
    /// For each write that was asked about, whether it has been applied.
    pub writes: Vec<bool>,
    /// The checksums, if they were asked for.
    pub checksums: Option<Checksums>,
}

/// The checksums of the next partitions in a request's scopes, each from its first key on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncChecksums))]
#[non_exhaustive]
pub struct Checksums {
    /// By scope. One that changed while they were read has none.
    #[cfg_attr(feature = "openapi", schema(value_type = BTreeMap<String, Option<String>>))]
    pub scopes: BTreeMap<String, Option<Checksum>>,
    /// Whether more follow the last of these.
    pub has_more: bool,
}

impl Reply {
    /// The answer to a caller who may see nothing, which revokes each subscription asked about.
    pub fn revoking(request: &Request, store: Option<Tag>) -> Self {
        let grants = vec![Access::Scopes(Vec::new()); request.asks.len()];
        Self { nonce: request.nonce, store, grants, head: 0, body: Body::Nothing, proof: None }
    }
}

/// What one subscription may have now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncGrant))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Access {
    /// The scopes that it both wants and may see. With none, it is revoked.
    Scopes(Vec<Pattern>),
    /// It can never be served, for the reason with this code.
    Failed(String),
}

/// The substance of a [`Reply`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = SyncBody))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Body {
    /// No subscription that was to be served may have anything.
    Nothing,
    /// The position is of no use, for the reason with this code. Bootstrap again.
    Reset(String),
    /// Rows, or changes to them.
    #[non_exhaustive]
    Page {
        /// Each as [`ChangeEvent`](thalweg_store::ChangeEvent) reads it, in the order to apply
        /// them.
        #[cfg_attr(feature = "openapi", schema(value_type = Vec<Object>))]
        changes: Vec<Box<RawValue>>,
        /// Where the next page begins.
        next: Position,
        /// Whether it ends between commits. If not, it lies wholly inside one, or is a page of a
        /// bootstrap's rows.
        is_whole: bool,
    },
}
