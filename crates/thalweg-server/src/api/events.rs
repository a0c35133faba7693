//! Reading the log, by the page or as it grows.

use axum::http::HeaderMap;
use futures::StreamExt;
use thalweg_api::{
    Action, Code, Problem,
    body::{Head, HeadQuery, Matching, ReadQuery, StreamOffset, cursor_of, event_id},
};
use thalweg_bus::Subscriber;
use thalweg_log::{Cursor, Page, Pattern, Read, Start, StreamEvent, StreamInfo, engine};
use thalweg_wire::RESERVED_PREFIX;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Failure, Query, sse},
};

const MAX_PAGE_EVENTS: usize = 10_000;
/// What may wait for one follower. If more comes, it reads from the log when it is ready.
const INBOX_EVENTS: usize = 1024;
const INBOX_BYTES: usize = 128 << 10;
/// How much is sent to a follower at a time.
const FRAMES_BYTES: usize = 32 << 10;

pub(super) fn routes() -> Routes {
    let pages = Routes::new().routes(routes!(events)).routes(routes!(follow)).routes(routes!(head));
    pages.routes(routes!(streams)).routes(routes!(tag))
}

fn allowed(caller: &Caller, query: ReadQuery) -> Result<Read, Problem> {
    let mut read = Read::try_from(query)?;
    caller.needs_streams(&read.pattern)?;
    read.skips_reserved |= !caller.sees_reserved();
    Ok(read)
}

/// Read a page of events
///
/// Needs `read` on the pattern. The streams under `thalweg/` also need `sync:*`.
#[utoipa::path(get, path = "/v1/events", tag = "log", params(ReadQuery), responses((status = OK, body = Page)))]
async fn events(caller: Caller, Query(query): Query<ReadQuery>) -> Answer {
    let read = allowed(&caller, query)?;
    let room = caller.page(read.max_bytes);
    // An event's JSON has about this much beside its payload.
    let events = read.max_events.min(MAX_PAGE_EVENTS).min((room.amount / 64).max(1000));
    caller.json(&caller.app.store.read(read.max_events(events).max_bytes(room.amount)).await?)
}

/// Follow events as server-sent events
///
/// Each has a `StreamEvent` as its data, and an id that `Last-Event-ID` resumes from, whatever the
/// query says. The stream ends with an event named `problem`. Needs what reading a page does.
#[utoipa::path(
    get, path = "/v1/follow", tag = "log", params(ReadQuery, ("Last-Event-ID" = Option<String>, Header)),
    responses((status = OK, content_type = "text/event-stream", body = StreamEvent))
)]
async fn follow(
    caller: Result<Caller, Failure>,
    query: Result<Query<ReadQuery>, Failure>,
    headers: HeaderMap,
) -> Answer {
    sse::keep_trying(async { open(caller?, query?.0, &headers).await }.await)
}

async fn open(caller: Caller, query: ReadQuery, headers: &HeaderMap) -> Answer {
    if query.limit.or(query.max_bytes).is_some() {
        let detail = "limit and max_bytes bound a page of /v1/events; a follower has no end";
        return Err(Problem::new(Code::Invalid, detail).into());
    }
    let mut read = allowed(&caller, query)?;
    if let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) {
        let foreign =
            || Problem::new(Code::Invalid, "Last-Event-ID is not an id that this route gave");
        read.start = Start::Resume(id.to_str().ok().and_then(cursor_of).ok_or_else(foreign)?);
    }
    let first = caller.app.store.read(read.clone().max_events(1)).await?;
    let cursor = engine::resolve(read.start, first.next.trims_before).marked(first.next.mark);

    let (pattern, skips_reserved) = (read.pattern.clone(), read.skips_reserved);
    let check = move |caller: &Caller| {
        caller.needs_streams(&pattern)?;
        let shows_reserved =
            !skips_reserved && !pattern.is_exact() && RESERVED_PREFIX.starts_with(pattern.stem());
        if shows_reserved { caller.needs_all(Action::Sync, &Pattern::all()) } else { Ok(()) }
    };
    let inbox = read.start(cursor).max_events(INBOX_EVENTS).max_bytes(INBOX_BYTES);
    let subscriber = caller.connect()?.subscribe_to(inbox);
    let frames = futures::stream::try_unfold(subscriber, move |mut subscriber| async move {
        Ok(Some((next_frames(&mut subscriber, cursor).await?, subscriber)))
    });
    // An id alone, so that a follower that has had no event yet resumes from this place in this log.
    let place = format!("id: {}\n\n", event_id(cursor)).into_bytes();
    sse::open(caller, check, futures::stream::iter([Ok(place)]).chain(frames))
}

async fn next_frames(subscriber: &mut Subscriber, from: Cursor) -> Result<Vec<u8>, Problem> {
    let (mut frames, mut next) = (Vec::new(), Some(subscriber.next().await?));
    while let Some(event) = next {
        let id = event_id(from.at(event.offset).marked(subscriber.mark()));
        sse::push(&mut frames, &format!("id: {id}\n"), &*event)?;
        next = if frames.len() < FRAMES_BYTES { subscriber.next_ready() } else { None };
    }
    Ok(frames)
}

/// The end of the log, at once or when it moves
///
/// Needs `read` on anything.
#[utoipa::path(get, path = "/v1/head", tag = "log", params(HeadQuery), responses((status = OK, body = Head)))]
async fn head(caller: Caller, Query(query): Query<HeadQuery>) -> Answer {
    caller.needs_some(&[Action::Read])?;
    let store = &caller.app.store;
    if let Some(offset) = query.past {
        caller.wait_for(store.wait_past(offset), query.wait_ms).await?.transpose()?;
    }
    caller.json(&Head { head: store.head().await? })
}

/// List streams with their bounds
///
/// Needs `read`.
#[utoipa::path(get, path = "/v1/streams", tag = "log", params(Matching), responses((status = OK, body = Vec<StreamInfo>)))]
async fn streams(caller: Caller, Query(Matching { pattern }): Query<Matching>) -> Answer {
    caller.needs_some(&[Action::Read])?;
    let mut streams = caller.app.store.streams(&pattern).await?;
    streams.retain(|stream| is_readable(&caller, &stream.name).is_ok());
    caller.json(&streams)
}

/// The tag of a stream's last event up to an offset
///
/// It changes only if the store is restored from a backup. Needs `read` on the stream.
#[utoipa::path(
    get, path = "/v1/tag", tag = "log", params(StreamOffset),
    responses((status = OK, content_type = "application/json", body = String))
)]
async fn tag(
    caller: Caller,
    Query(StreamOffset { stream, offset }): Query<StreamOffset>,
) -> Answer {
    is_readable(&caller, &stream)?;
    caller.json(&caller.app.store.tag_at(&stream, offset).await?)
}

fn is_readable(caller: &Caller, stream: &str) -> Result<(), Problem> {
    if stream.starts_with(RESERVED_PREFIX) {
        caller.needs_all(Action::Sync, &Pattern::all())?;
    }
    caller.needs(&[Action::Read], stream)
}
