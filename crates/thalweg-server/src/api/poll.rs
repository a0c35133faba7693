//! Polling a source out of its turn.

use std::sync::mpsc;

use serde::Serialize;
use thalweg_api::{Action, Code, Problem, body::OfSource};
use thalweg_ingest::Report;
use thalweg_sources::{Once, Outcome};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::{
    access::Caller,
    http::{Answer, Query},
    unattended,
};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(poll))
}

/// What came of a poll. With nothing in it, the source had nothing new.
#[derive(Default, Serialize, ToSchema)]
struct Polled {
    /// The report of each pass that it made.
    reports: Vec<Report>,
    /// Why nothing could be fetched, or a file could not be ingested.
    failures: Vec<String>,
}

/// Poll one of this server's sources now, and wait for the outcome
///
/// Needs `approve` on the source.
#[utoipa::path(post, path = "/v1/poll", tag = "ingest", params(OfSource), responses((status = OK, body = Polled)))]
async fn poll(caller: Caller, Query(OfSource { source }): Query<OfSource>) -> Answer {
    caller.needs(&[Action::Approve], &source)?;
    let permit = caller.wait_permit()?;
    let (app, config) = (&caller.app, caller.app.config());
    let sources = unattended::sources(&config).map_err(unavailable)?;
    let (tell, told) = mpsc::channel();
    let counted = app.clone();
    let scheduler = unattended::scheduler(&config, app.store.clone(), app.turns.permits())
        .on_outcome(move |source, outcome| {
            counted.note_poll(source, outcome);
            match outcome {
                Outcome::Passed(_, report) => _ = tell.send(Ok(report.clone())),
                Outcome::Failed(cause) => _ = tell.send(Err(cause.to_owned())),
                _ => {}
            }
        });
    let mut once = Once::default();
    once.only.push(source);
    // A task of its own, so that a caller who hangs up does not leave the source's lease taken.
    let stop = app.stopping.clone();
    let polling = app.at_work.spawn(async move {
        let _permit = permit;
        scheduler.run_once(sources, once, stop).await
    });
    polling.await.map_err(|error| Problem::new(Code::Internal, error))?.map_err(unavailable)?;
    if app.stopping.is_cancelled() {
        return Err(unavailable("the server stopped during the poll").into());
    }
    let mut polled = Polled::default();
    for outcome in told.try_iter() {
        match outcome {
            Ok(report) => polled.reports.push(report),
            Err(cause) => polled.failures.push(cause),
        }
    }
    caller.json(&polled)
}

fn unavailable(cause: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Unavailable, cause)
}
