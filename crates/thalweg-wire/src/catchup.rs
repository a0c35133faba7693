use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How far one subscription of a replica has caught up.
///
/// Read in the same snapshot as a query, it tells "there are no rows" from "not caught up yet".
///
/// | `status` | `cursor` | Resume token | `bootstrap_complete` | `known_pending_pages` |
/// |---|---|---|---|---|
/// | `active` | 0 or more | none | true | false |
/// | `active` | 0 or more | held | false | true |
/// | `active` | negative | either | false | true |
/// | `revoked`, `failed` | any | either | false | false |
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum SubscriptionCatchup {
    /// The replica holds no subscription of this id.
    Unknown {
        /// The id that was asked about.
        id: String,
    },
    /// The subscription, as its stored record has it.
    Known {
        /// The subscription's id.
        id: String,
        /// The table that it copies.
        table: String,
        /// `active`, `revoked` or `failed`. After a reset it is `active` with a negative cursor.
        status: String,
        /// The offset in the server's log that it has reached.
        cursor: i64,
        /// Whether a bootstrap is under way and can be resumed.
        has_resume_token: bool,
        /// Whether the rows are exactly what the server had, in these scopes, at the cursor.
        bootstrap_complete: bool,
        /// Whether the replica knows that more pages must come before it is complete.
        known_pending_pages: bool,
        /// The scopes both asked for and allowed, as an array of patterns.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        effective_scopes: Option<Value>,
        /// Why it was reset, was revoked or failed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason_code: Option<String>,
    },
}
