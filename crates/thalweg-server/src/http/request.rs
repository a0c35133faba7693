use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use bytes::Bytes;
use futures::StreamExt;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use thalweg_api::{Code, Problem};
use thalweg_wire::limits;
use tokio::time::{Instant, timeout_at};

use super::{Failure, PATIENCE};
use crate::{Server, app::App};

/// How long a whole body may take.
const UPLOAD: Duration = Duration::from_mins(15);

/// A request's query. One with a parameter that `T` does not have is refused.
pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned> FromRequestParts<Server> for Query<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Server) -> Result<Self, Failure> {
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(
            parts.uri.query().unwrap_or_default().as_bytes(),
        ));
        Ok(Self(strictly("the query", pairs)?))
    }
}

/// For a route that takes no parameters, so that `?dry_run=true` is refused and not passed over.
pub(crate) type NoQuery = Query<Nothing>;

#[derive(Deserialize)]
pub(crate) struct Nothing {}

/// A body that is read only when the route asks, which it does once the caller has been checked.
pub(crate) struct Incoming {
    body: Body,
    app: Arc<App>,
}

impl FromRequest<Server> for Incoming {
    type Rejection = Infallible;

    async fn from_request(request: Request, server: &Server) -> Result<Self, Infallible> {
        Ok(Self { body: request.into_body(), app: server.app.clone() })
    }
}

impl Incoming {
    pub(crate) async fn json<T: DeserializeOwned>(self) -> Result<T, Problem> {
        parse_json(&self.bytes(limits::MAX_BODY_BYTES).await?)
    }

    pub(crate) async fn bytes(self, limit: usize) -> Result<Bytes, Problem> {
        let check = |bytes: usize| limits::check("the request's body", bytes, limit, "bytes");
        check(usize::try_from(self.body.size_hint().lower()).unwrap_or(usize::MAX))?;

        let (mut chunks, deadline) = (self.body.into_data_stream(), Instant::now() + UPLOAD);
        let (mut data, mut charge) = (Vec::new(), self.app.inbound.charge(0));
        let too_slow = |_| {
            Problem::new(
                Code::SlowBody,
                format!("the body paused for {PATIENCE:?} or took over {UPLOAD:?}"),
            )
        };
        while let Some(chunk) = timeout_at(deadline.min(Instant::now() + PATIENCE), chunks.next())
            .await
            .map_err(too_slow)?
        {
            let chunk = chunk.map_err(|error| {
                Problem::new(Code::Invalid, format!("the body broke off: {error}"))
            })?;
            check(data.len() + chunk.len())?;
            if !self.app.inbound.grow(&mut charge, chunk.len()) {
                return Err(Problem::new(Code::Busy, "too many large requests are under way"));
            }
            data.extend_from_slice(&chunk);
        }
        Ok(charge.holding(data))
    }
}

pub(crate) fn parse_json<'de, T: Deserialize<'de>>(json: &'de [u8]) -> Result<T, Problem> {
    let mut text = serde_json::Deserializer::from_slice(json);
    let value = strictly("the body", &mut text)?;
    text.end().map_err(|error| Problem::new(Code::Invalid, format!("the body: {error}")))?;
    Ok(value)
}

/// Refuses unknown fields, since a misspelt `dry_run` would otherwise apply a pass.
fn strictly<'de, T: Deserialize<'de>>(
    what: &str,
    from: impl Deserializer<'de>,
) -> Result<T, Problem> {
    let mut unknown = None;
    let mut note =
        |path: serde_ignored::Path<'_>| _ = unknown.get_or_insert_with(|| path.to_string());
    let value = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(from, &mut note));
    let mut detail = match (unknown, value) {
        (None, Ok(value)) => return Ok(value),
        (Some(field), _) => format!("{what}: unknown field `{field}`"),
        (None, Err(error)) => format!("{what}: {error}"),
    };
    detail.truncate(detail.floor_char_boundary(1000));
    Err(Problem::new(Code::Invalid, detail))
}
