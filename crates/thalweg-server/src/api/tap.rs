//! Watching messages without their payloads.

use std::time::Duration;

use futures::{FutureExt, StreamExt};
use thalweg_api::{Action, Code, Problem, body::TapQuery};
use thalweg_tap::{Filter, TapBatch};
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Failure, Query, sse},
};

/// A tap keeps this many messages between batches, and samples if more come.
const CAPACITY: usize = 2048;
const PAUSE: Duration = Duration::from_millis(50);

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(tap))
}

/// Watch what becomes of each message, as server-sent events
///
/// Each has a `TapBatch` as its data. The first is empty, and says that the tap is live. The stream
/// ends with an event named `problem`. Needs `tap` on the pattern.
#[utoipa::path(
    get, path = "/v1/tap", tag = "tap", params(TapQuery),
    responses((status = OK, content_type = "text/event-stream", body = TapBatch))
)]
async fn tap(caller: Result<Caller, Failure>, query: Result<Query<TapQuery>, Failure>) -> Answer {
    sse::keep_trying(caller.and_then(|caller| open(caller, query?.0)))
}

fn open(caller: Caller, query: TapQuery) -> Answer {
    let (pattern, filter) = (query.pattern.clone(), Filter::try_from(query)?);
    let check = move |caller: &Caller| caller.needs_all(Action::Tap, &pattern);
    check(&caller)?;
    let full = || Problem::new(Code::Busy, "too many taps are live, in all or with this token");
    let place = caller.app.taps.take_one(&caller.holder).ok_or_else(full)?;
    let tap = caller
        .app
        .bus
        .hook()
        .tap(filter, CAPACITY)
        .map_err(|error| Problem::new(Code::Busy, error))?;
    let opening = Some(TapBatch::default());
    let frames = futures::stream::try_unfold((tap, opening), |(mut tap, opening)| async {
        let batch = match opening {
            Some(batch) => batch,
            None => tokio::time::sleep(PAUSE).then(|()| tap.next()).await,
        };
        let mut frame = Vec::new();
        sse::push(&mut frame, "", &batch)?;
        Ok(Some((frame, (tap, None))))
    });
    // The stream owns the closure, and so keeps the place for as long as it is open.
    let frames = frames.inspect(move |_| _ = &place);
    sse::open(caller, check, frames)
}
