use std::fmt;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Grant, Problem};

/// The bearer tokens of a store. A change reaches every server on it, and their open streams.
#[async_trait]
pub trait Tokens: Send + Sync {
    /// Every token, revoked ones too, by id.
    async fn tokens(&self) -> Result<Vec<Token>, Problem>;

    /// Makes a token. Any number may share a station. From the first on, every caller needs one.
    async fn create(&self, station: &str, grants: Vec<Grant>) -> Result<NewToken, Problem>;

    /// Replaces the grants of a token that is not revoked.
    async fn set_grants(&self, id: &str, grants: Vec<Grant>) -> Result<(), Problem>;

    /// Revokes a token for good. Its record stays, so that its replicas can be told.
    async fn revoke(&self, id: &str) -> Result<(), Problem>;
}

/// What is known of a token, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Token {
    /// What it is changed and revoked by. It is no secret.
    pub id: String,
    /// Who holds it, as a tap shows them.
    pub station: String,
    /// What it may do.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>, example = json!(["read:weir/*"])))]
    pub grants: Vec<Grant>,
    /// When it was made.
    pub created_at: DateTime<Utc>,
    /// Whether it is revoked.
    pub revoked: bool,
}

impl Token {
    /// A token that is not revoked.
    pub fn new(id: String, station: String, grants: Vec<Grant>, created_at: DateTime<Utc>) -> Self {
        Self { id, station, grants, created_at, revoked: false }
    }
}

/// A token that was made just now. Only a hash is stored, so its secret cannot be shown again.
#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct NewToken {
    /// Its record.
    #[serde(flatten)]
    pub token: Token,
    /// What its holder sends after `Authorization: Bearer`.
    pub secret: String,
}

impl NewToken {
    /// A token's record with its secret.
    pub fn new(token: Token, secret: String) -> Self {
        Self { token, secret }
    }
}

impl fmt::Debug for NewToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewToken").field("token", &self.token).finish_non_exhaustive()
    }
}
