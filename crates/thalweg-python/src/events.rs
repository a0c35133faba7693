//! Following the log.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::TryStreamExt;
use pyo3::prelude::*;
use thalweg::log::{Consumer, Follow, Log, LogExt, Pattern, Read, Start, StreamEvent};
use tokio::{sync::Mutex, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::runtime::{Owned, json, run};

/// The least time between two looks at whether a follower that has waited long enough is behind.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

type Named = Consumer<Arc<dyn Log>>;

struct State {
    events: Follow,
    log: Arc<dyn Log>,
    /// What comes after the last event so far.
    rest: Read,
    closed: CancellationToken,
}

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Follower(Owned<(Arc<Mutex<State>>, Option<Named>)>);

impl Follower {
    pub(crate) async fn start(
        log: Arc<dyn Log>,
        pattern: Pattern,
        start: Start,
        consumer: Option<String>,
        closed: CancellationToken,
    ) -> Result<Self> {
        let rest = Read::new(pattern.clone()).start(start).max_events(1);
        let (events, consumer) = match consumer {
            Some(name) => {
                let consumer = log.consumer_from(&name, pattern, start).await?;
                (consumer.follow().await?, Some(consumer))
            }
            None => (log.follow(pattern, start), None),
        };
        Ok(Self(Owned::new((Arc::new(Mutex::new(State { events, log, rest, closed })), consumer))))
    }
}

impl State {
    /// Patience counts only once all that is stored has come, so that a slow store does not pass for a quiet one.
    async fn next(
        &mut self,
        consumer: Option<Named>,
        mut patience: Duration,
    ) -> Result<Option<StreamEvent>> {
        loop {
            match self.closed.run_until_cancelled(timeout(patience, self.events.try_next())).await {
                None => return Ok(None),
                Some(Ok(event)) => {
                    let event = event?;
                    self.rest =
                        event.iter().fold(self.rest.clone(), |rest, last| rest.after(last.offset));
                    return Ok(event);
                }
                Some(Err(_)) => patience = LOOK_AGAIN,
            }
            let is_behind = match &consumer {
                Some(consumer) => consumer.info().await?.lag > 0,
                None => !self.log.read(self.rest.clone()).await?.events.is_empty(),
            };
            if !is_behind {
                return Ok(None);
            }
        }
    }
}

#[pymethods]
impl Follower {
    /// The next event as JSON, or `null` if none comes in time or the store is closed.
    fn next(&self, py: Python<'_>, patience: Option<Duration>) -> PyResult<String> {
        let (state, consumer) = self.0.get()?;
        json(py, async move |_| {
            state.lock().await.next(consumer, patience.unwrap_or(Duration::MAX)).await
        })
    }

    /// Moves its consumer, if it has one.
    fn commit(&self, py: Python<'_>, offset: i64) -> PyResult<()> {
        let (_, Some(consumer)) = self.0.get()? else { return Ok(()) };
        run(py, async move |_| Ok(consumer.commit(offset).await?))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let Ok((_, consumer)) = self.0.get() else { return Ok(()) };
        py.detach(|| self.0.close());
        consumer.map_or(Ok(()), |consumer| run(py, async move |_| Ok(consumer.release().await?)))
    }
}
