//! The queries and bodies of the routes, where a layer's own type will not do.
//!
//! Their JSON is promised, as `/openapi.json` has it. Their Rust is only for the server and client.

#![allow(missing_docs, reason = "the comments here are for the OpenAPI document")]

mod events;
mod feeds;
mod readings;
mod setup;
mod units;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use thalweg_wire::{Pattern, limits};

pub use self::{events::*, feeds::*, readings::*, setup::*, units::*};
use crate::{Code, Problem};

/// The longest that a server waits for news before it answers anyway.
pub const MAX_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Matching {
    /// A name, in which `*` matches any text. By default, all.
    #[serde(default = "Pattern::all")]
    pub pattern: Pattern,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct Named {
    pub name: String,
}

/// A body that is a list of up to `LIMIT` items.
#[derive(Debug, Deserialize)]
#[serde(transparent, bound = "T: Deserialize<'de>")]
pub struct List<T, const LIMIT: usize = { limits::MAX_BATCH_ITEMS }>(
    #[serde(deserialize_with = "limits::at_most::<LIMIT, _, _>")] pub Vec<T>,
);

/// The problem with a request that would not deserialise. Serde passes an error on as text alone, so
/// one of [`limits::check`] is known by its words.
pub fn undecodable(mut detail: String) -> Problem {
    // It may quote a string of any length.
    detail.truncate(detail.floor_char_boundary(1000));
    let after = detail.split_once(" is over the limit of ").map(|(_, after)| after);
    match after.and_then(|after| after.split(' ').next()?.parse::<u64>().ok()) {
        Some(limit) => Problem::new(Code::OverLimit, detail).with("limit", limit),
        None => Problem::new(Code::Invalid, detail),
    }
}

/// Rounded up, so that a short wait does not become none.
pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
}
