//! Server-sent events, for as long as their caller is allowed them.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt, stream::BoxStream};
use serde::Serialize;
use thalweg_api::{Code, Problem};
use tokio::time::sleep;

use super::{Answer, Failure};
use crate::{access::Caller, budget::Charge};

/// Proxies close a connection that stays silent for long.
const HEARTBEAT: Duration = Duration::from_secs(15);
const OPENING: &[u8] = b"retry: 1000\n\n";

/// Adds an event to `frames`. `fields` are its other lines, such as `id: 7\n`.
pub(crate) fn push(
    frames: &mut Vec<u8>,
    fields: &str,
    data: &impl Serialize,
) -> Result<(), Problem> {
    frames.extend_from_slice(fields.as_bytes());
    frames.extend_from_slice(b"data: ");
    serde_json::to_writer(&mut *frames, data)
        .map_err(|error| Problem::new(Code::Damaged, error))?;
    frames.extend_from_slice(b"\n\n");
    Ok(())
}

/// Sends `frames`, asking `check` before each and whenever a token changes.
pub(crate) fn open(
    caller: Caller,
    check: impl Fn(&Caller) -> Result<(), Problem> + Send + 'static,
    frames: impl Stream<Item = Result<Vec<u8>, Problem>> + Send + 'static,
) -> Answer {
    let open = Open { _permit: caller.wait_permit()?, caller, check, frames: frames.boxed() };
    let rest = futures::stream::unfold(Some(open), |open| async {
        let mut open = open?;
        Some(match open.next().await {
            Ok(frames) => (frames, Some(open)),
            Err(problem) => (last_words(&problem), None),
        })
    });
    Ok(respond(futures::stream::iter([OPENING.to_vec()]).chain(rest)))
}

/// A browser gives a stream up for good on any status but 200, so a problem that may pass is sent as
/// an event.
pub(crate) fn keep_trying(answer: Answer) -> Answer {
    match answer {
        Err(Failure(problem)) if problem.status == 503 => {
            Ok(respond(futures::stream::iter([OPENING.to_vec(), last_words(&problem)])))
        }
        answer => answer,
    }
}

fn last_words(problem: &Problem) -> Vec<u8> {
    let mut frame = Vec::new();
    _ = push(&mut frame, "event: problem\n", problem);
    frame
}

fn respond(frames: impl Stream<Item = Vec<u8>> + Send + 'static) -> Response {
    let headers = [("content-type", "text/event-stream"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response()
}

struct Open<C> {
    caller: Caller,
    check: C,
    frames: BoxStream<'static, Result<Vec<u8>, Problem>>,
    _permit: Charge,
}

impl<C: Fn(&Caller) -> Result<(), Problem>> Open<C> {
    async fn next(&mut self) -> Result<Vec<u8>, Problem> {
        let comment = || b":\n\n".to_vec();
        let frames = tokio::select! {
            biased;
            () = self.caller.app.stopping.cancelled() => Err(Problem::new(Code::Busy, "the server is stopping")),
            Some(frames) = self.frames.next() => frames,
            () = self.caller.tokens_changed() => Ok(comment()),
            () = sleep(HEARTBEAT) => Ok(comment()),
        }?;
        // After the read, so that nothing that was published after a revocation gets through.
        self.caller = self.caller.again().await?;
        (self.check)(&self.caller).map(|()| frames)
    }
}
