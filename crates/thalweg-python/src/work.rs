//! Working off a feed. The pipeline runs in the background, where it renews its leases without Python's lock,
//! and hands each unit to the thread that asks for one.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use pyo3::prelude::*;
use serde_json::json;
use thalweg::feed::{Failure, FeedSection, Job, Pipeline, Summary, job_fn};
use tokio::{
    sync::{Mutex, mpsc, oneshot},
    time::timeout,
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    error::raise,
    runtime::{GRACE, Owned, run, runtime},
};

type Verdict = oneshot::Sender<Result<(), Failure>>;

enum News {
    Job(Job<Vec<u8>>, Verdict),
    RouteFailed(String),
    Ended(Result<Summary>),
}

struct State {
    news: mpsc::UnboundedReceiver<News>,
    /// For the unit that Python has.
    verdict: Option<Verdict>,
    /// Dropping it stops the pipeline.
    running: Option<DropGuard>,
}

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Worker(Owned<Arc<Mutex<State>>>);

impl Worker {
    pub(crate) fn start(
        database: &thalweg::Database,
        feed: String,
        until_empty: bool,
        (attempt_cap, backoff): (u32, Duration),
        stop: CancellationToken,
    ) -> PyResult<Self> {
        let mut section = FeedSection::new(database.queue().backend());
        (section.concurrency, section.attempt_cap, section.backoff) = (1, attempt_cap, backoff);
        section.check().map_err(|error| raise(error.into()))?;
        let mut worker = database.worker(&feed).map_err(|error| raise(error.into()))?;
        if until_empty {
            worker = worker.until_empty();
        }
        let ((tell, news), runtime) = (mpsc::unbounded_channel(), runtime()?);
        let state = State { news, verdict: None, running: Some(stop.clone().drop_guard()) };
        runtime.spawn_blocking(move || {
            let pipeline = Pipeline::serve_bytes(&feed, section, job_fn(tell.clone(), hand_over));
            let route_failed = |error| _ = tell.send(News::RouteFailed(format!("{error}")));
            let ended = runtime.block_on(worker.run(pipeline, stop.cancelled(), route_failed));
            tell.send(News::Ended(ended.map_err(Into::into))).ok()
        });
        Ok(Self(Owned::new(Arc::new(Mutex::new(state)))))
    }
}

async fn hand_over(job: Job<Vec<u8>>, tell: mpsc::UnboundedSender<News>) -> Result<(), Failure> {
    let (verdict, given) = oneshot::channel();
    _ = tell.send(News::Job(job, verdict));
    // A unit that was never finished costs no attempt.
    given.await.unwrap_or_else(|_| Err(Failure::postpone(Duration::ZERO, "its worker stopped")))
}

#[pymethods]
impl Worker {
    /// The next news as JSON, and the body if it is of a unit. Once it is told to stop, only the end is news.
    fn next(&self, py: Python<'_>, stop: bool) -> PyResult<(String, Vec<u8>)> {
        let state = self.0.get()?;
        run(py, async move |_| {
            let mut state = state.lock().await;
            if stop {
                (state.running, state.verdict) = (None, None);
            }
            let (news, body) = loop {
                let patience = if stop { GRACE } else { Duration::MAX };
                match timeout(patience, state.news.recv()).await.unwrap_or(None) {
                    Some(News::Job(..) | News::RouteFailed(_)) if stop => {}
                    Some(News::Job(job, verdict)) => {
                        state.verdict = Some(verdict);
                        let about =
                            json!({ "id": job.id, "attempt": job.attempt, "key": job.origin.key });
                        break (json!({ "job": about }), job.args);
                    }
                    Some(News::RouteFailed(error)) => {
                        break (json!({ "route_failed": error }), Vec::new());
                    }
                    Some(News::Ended(summary)) => {
                        let Summary { done, failed, .. } = summary?;
                        break (json!({ "ended": { "done": done, "failed": failed } }), Vec::new());
                    }
                    None => break (json!({}), Vec::new()),
                }
            };
            Ok((news.to_string(), body))
        })
    }

    /// Settles the last unit: as done, or as failed for a reason, and then perhaps for good.
    fn finish(&self, failure: Option<String>, gives_up: bool) -> PyResult<()> {
        let failure = failure
            .map(|reason| if gives_up { Failure::give_up(reason) } else { Failure::new(reason) });
        let verdict = self.0.get()?.blocking_lock().verdict.take();
        _ = verdict.map(|verdict| verdict.send(failure.map_or(Ok(()), Err)));
        Ok(())
    }
}
