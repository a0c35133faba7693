//! The queries and bodies of the routes, where a layer's own type will not do.
//!
//! Their JSON is promised, as `/openapi.json` has it. Their Rust is only for the server and client.

#![allow(missing_docs, reason = "the comments here are for the OpenAPI document")]

mod events;
mod feeds;
mod readings;
mod setup;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thalweg_wire::Pattern;

pub use self::{events::*, feeds::*, readings::*, setup::*};

/// The longest that a server waits for news before it answers anyway.
pub const MAX_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Matching {
    /// A name, or a prefix and `*`. By default, all.
    #[serde(default = "Pattern::all")]
    pub pattern: Pattern,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Named {
    pub name: String,
}

/// Rounded up, so that a short wait does not become none.
pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
}
