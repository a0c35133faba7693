//! What every route needs of HTTP: reading requests and writing answers, within bounds.

mod answer;
mod request;
pub(crate) mod sse;

use std::time::Duration;

pub(crate) use self::{
    answer::{Answer, Failure, done},
    request::{Incoming, NoQuery, Query, parse_json, parse_part},
};

/// How long a client may be silent within a request or between two, or may leave an answer unread.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
