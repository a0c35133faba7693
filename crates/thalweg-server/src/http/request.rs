use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use bytes::Bytes;
use futures::StreamExt;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_ignored::Path;
use thalweg_api::{Code, Problem, body::undecodable};
use thalweg_wire::limits;
use tokio::time::{Instant, error::Elapsed, timeout_at};

use super::{Failure, PATIENCE};
use crate::{
    Server,
    access::Caller,
    budget::{Charge, Holder, SMALL_BYTES},
};

/// How long a whole body may take.
const UPLOAD: Duration = Duration::from_mins(15);
/// How much of a body must come within each [`PATIENCE`]. A link of 1,200 bits a second brings that.
const LEAST_PROGRESS_BYTES: usize = 4 << 10;
/// About the memory that an item of a list takes on its way to the store, beside its own text.
const ITEM_BYTES: usize = 192;

/// A request's query. One with a parameter that `T` does not have is refused.
pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequestParts<Server> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Server) -> Result<Self, Failure> {
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(
            parts.uri.query().unwrap_or_default().as_bytes(),
        ));
        Ok(Self(strictly("the query", pairs, |_| false)?))
    }
}

/// For a route that takes no parameters, so that `?dry_run=true` is refused and not passed over.
pub(crate) type NoQuery = Query<Nothing>;

#[derive(Deserialize)]
pub(crate) struct Nothing {}

/// A body that is read only when the route asks, which it does once the caller has been checked.
pub(crate) struct Incoming {
    body: Body,
    charge: Charge,
}

impl FromRequest<Server> for Incoming {
    type Rejection = Failure;

    async fn from_request(request: Request, server: &Server) -> Result<Self, Failure> {
        let unknown = || Problem::new(Code::Internal, "a route took a body before its caller");
        let holder = request.extensions().get::<Holder>().ok_or_else(unknown)?;
        Ok(Self { charge: server.app.inbound.charge(holder, 0), body: request.into_body() })
    }
}

impl Incoming {
    pub(crate) async fn json<T: DeserializeOwned>(self) -> Result<T, Problem> {
        parse_json(&self.bytes(limits::MAX_BODY_BYTES).await?)
    }

    pub(crate) async fn bytes(self, limit: usize) -> Result<Bytes, Problem> {
        let Self { body, mut charge } = self;
        let check = |bytes: usize| limits::check("the request's body", bytes, limit, "bytes");
        let declared = body.size_hint().exact().map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
        check(declared.unwrap_or(0))?;

        let mut chunks = body.into_data_stream();
        let mut data = Vec::new();
        let mut pace = Pace::new();
        while let Some(chunk) = timeout_at(pace.deadline, chunks.next()).await.map_err(too_slow)? {
            let chunk = chunk.map_err(|error| {
                Problem::new(Code::Invalid, format!("the body broke off: {error}"))
            })?;
            let bytes = data.len() + chunk.len();
            check(bytes)?;
            take(&mut charge, chunk.len())?;
            if bytes > data.capacity() {
                // Left to double, the buffer could end at twice what is charged for it.
                let capacity = (2 * data.len()).min(declared.unwrap_or(limit)).max(bytes);
                data.reserve_exact(capacity - data.len());
            }
            data.extend_from_slice(&chunk);
            pace.reached(bytes);
        }
        Ok(charge.holding(data))
    }
}

impl Caller {
    /// Counts the items that a body was parsed into, until the charge is dropped. Many bodies of tiny
    /// items could otherwise fill the memory, each within its limits and all within the budget.
    pub(crate) fn hold_items(&self, count: usize) -> Result<Charge, Problem> {
        let mut charge = self.app.inbound.charge(&self.holder, 0);
        // No body that is within its limits may be more than a share can ever hold.
        take(&mut charge, count.min(limits::MAX_BATCH_ITEMS) * ITEM_BYTES)?;
        Ok(charge)
    }
}

fn take(charge: &mut Charge, bytes: usize) -> Result<(), Problem> {
    if charge.grow(bytes, SMALL_BYTES) {
        return Ok(());
    }
    Err(Problem::new(
        Code::Busy,
        "too many large requests are under way, in all or with this token",
    ))
}

/// When more of a body must have come. A byte now and then does not put that off.
struct Pace {
    deadline: Instant,
    end: Instant,
    /// The length at which the deadline was last moved.
    bytes: usize,
}

impl Pace {
    fn new() -> Self {
        let now = Instant::now();
        Self { deadline: now + PATIENCE, end: now + UPLOAD, bytes: 0 }
    }

    fn reached(&mut self, bytes: usize) {
        if bytes >= self.bytes + LEAST_PROGRESS_BYTES {
            self.bytes = bytes;
            self.deadline = self.end.min(Instant::now() + PATIENCE);
        }
    }
}

fn too_slow(_: Elapsed) -> Problem {
    let detail = format!(
        "the body brought under {LEAST_PROGRESS_BYTES} bytes in {PATIENCE:?}, or took over {UPLOAD:?}"
    );
    Problem::new(Code::SlowBody, detail)
}

pub(crate) fn parse_json<'de, T: Deserialize<'de>>(json: &'de [u8]) -> Result<T, Problem> {
    parse_part(json, |_| false)
}

/// Parses a body of which `T` is only a part. It passes over the keys for which `is_elsewhere` holds.
pub(crate) fn parse_part<'de, T: Deserialize<'de>>(
    json: &'de [u8],
    is_elsewhere: impl Fn(&str) -> bool,
) -> Result<T, Problem> {
    let mut text = serde_json::Deserializer::from_slice(json);
    let value = strictly("the body", &mut text, is_elsewhere)?;
    text.end().map_err(|error| Problem::new(Code::Invalid, format!("the body: {error}")))?;
    Ok(value)
}

/// Refuses unknown fields, since a misspelt `dry_run` would otherwise apply a pass.
fn strictly<'de, T: Deserialize<'de>>(
    what: &str,
    from: impl Deserializer<'de>,
    is_elsewhere: impl Fn(&str) -> bool,
) -> Result<T, Problem> {
    let mut unknown = None;
    let mut note = |path: Path<'_>| match &path {
        Path::Map { parent: Path::Root, key } if is_elsewhere(key) => {}
        _ => _ = unknown.get_or_insert_with(|| path.to_string()),
    };
    let value = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(from, &mut note));
    let detail = match (unknown, value) {
        (None, Ok(value)) => return Ok(value),
        (Some(field), _) => format!("{what}: unknown field `{field}`"),
        (None, Err(error)) => format!("{what}: {error}"),
    };
    // All that chrono says of a time is where it stopped reading.
    let is_of_time = ["premature end of input", "input contains invalid characters"]
        .iter()
        .any(|said| detail.contains(said));
    let advice = match is_of_time {
        true => "a time is written as 2026-03-01T12:00:00Z, with %2B for a + in a query",
        false => "/openapi.json describes this call",
    };
    let detail = format!("{detail}; {advice}");
    Err(undecodable(detail))
}
