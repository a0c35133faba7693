//! Writing to the log.

use axum::http::HeaderMap;
use thalweg_api::{
    Action, Problem,
    body::{Append, PublishQuery, Stored, TrimRequest},
};
use thalweg_bus::Message;
use thalweg_log::{Batch, Trimmed};
use thalweg_wire::limits;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Incoming, NoQuery, Query, parse_json},
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(publish)).routes(routes!(append)).routes(routes!(trim))
}

/// Publish one event
///
/// The body is its payload. Needs `publish` on the stream.
#[utoipa::path(
    post, path = "/v1/publish", tag = "log",
    params(PublishQuery, ("Idempotency-Key" = Option<String>, Header)),
    request_body = serde_json::Value, responses((status = OK, body = Stored))
)]
async fn publish(
    caller: Caller,
    Query(query): Query<PublishQuery>,
    headers: HeaderMap,
    body: Incoming,
) -> Answer {
    caller.needs_some(&[Action::Publish])?;
    let payload = body.bytes(limits::MAX_BODY_BYTES).await?;
    let message = message(&query.stream, &payload, query.key.as_deref(), query.parent);
    let expected = query.expect_last.map(|offset| (&*query.stream, offset));
    store(&caller, &[(&query.stream, message)], expected.as_slice(), header_key(&headers)).await
}

/// Append a batch, whole or not at all
///
/// Needs `publish` on every stream that it names.
#[utoipa::path(post, path = "/v1/append", tag = "log", request_body = Append, responses((status = OK, body = Stored)))]
async fn append(caller: Caller, _: NoQuery, headers: HeaderMap, body: Incoming) -> Answer {
    caller.needs_some(&[Action::Publish])?;
    let body = body.bytes(limits::MAX_BATCH_BODY_BYTES).await?;
    let Append { events, expect_last, idempotency_key } = parse_json(&body)?;
    let _items = caller.hold_items(events.len() + expect_last.len())?;
    let messages: Vec<_> = (events.iter())
        .map(|event| {
            let json = event.payload.get().as_bytes();
            (&*event.stream, message(&event.stream, json, event.key.as_deref(), event.parent))
        })
        .collect();
    let expected: Vec<_> = expect_last.iter().map(|last| (&*last.stream, last.offset)).collect();
    store(&caller, &messages, &expected, idempotency_key.or(header_key(&headers))).await
}

fn message<'a>(
    stream: &'a str,
    json: &'a [u8],
    key: Option<&'a str>,
    parent: Option<i64>,
) -> Message<'a> {
    let message = key.into_iter().fold(Message::new(stream, json), Message::with_key);
    parent.into_iter().fold(message, Message::with_parent)
}

pub(super) fn header_key(headers: &HeaderMap) -> Option<String> {
    Some(String::from_utf8_lossy(headers.get("idempotency-key")?.as_bytes()).into_owned())
}

async fn store(
    caller: &Caller,
    messages: &[(&str, Message<'_>)],
    expected: &[(&str, i64)],
    idempotency_key: Option<String>,
) -> Answer {
    let admit = || {
        let mut batch = Batch::new();
        for (stream, message) in messages {
            caller.needs(&[Action::Publish], stream)?;
            batch.push(message.event()?)?;
        }
        for &(stream, offset) in expected {
            caller.needs(&[Action::Publish], stream)?;
            batch.expect_last(stream, offset)?;
        }
        if let Some(key) = idempotency_key {
            batch.idempotency_key(caller.own_key(key)?)?;
        }
        Ok::<_, Problem>(batch)
    };
    let bus = caller.connect()?;
    let batch =
        admit().inspect_err(|_| messages.iter().for_each(|(_, message)| bus.refuse(*message)))?;
    caller.json(&Stored::from(bus.append(batch).await?))
}

/// Remove old events
///
/// Needs `admin` on the pattern.
#[utoipa::path(post, path = "/v1/trim", tag = "log", request_body = TrimRequest, responses((status = OK, body = Trimmed)))]
async fn trim(caller: Caller, _: NoQuery, body: Incoming) -> Answer {
    caller.needs_some(&[Action::Admin])?;
    let trim = body.json::<TrimRequest>().await?;
    caller.needs_all(Action::Admin, &trim.pattern)?;
    caller.json(&trim.apply(&*caller.app.store).await?)
}
