//! Following the log.

use std::{sync::Arc, time::Duration};

use futures::TryStreamExt;
use pyo3::prelude::*;
use thalweg::log::{Consumer, Follow, Log, LogExt, Pattern, Start};
use tokio::{sync::Mutex, time::timeout};

use crate::runtime::{Owned, json, run};

type Named = Consumer<Arc<dyn Log>>;

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Follower(Owned<(Arc<Mutex<Follow>>, Option<Named>)>);

impl Follower {
    pub(crate) async fn start(
        log: Arc<dyn Log>,
        pattern: Pattern,
        after: Option<i64>,
        consumer: Option<String>,
    ) -> anyhow::Result<Self> {
        let (events, consumer) = match consumer {
            Some(name) => {
                let consumer = log
                    .consumer_from(&name, pattern, after.map_or(Start::BEGINNING, Start::After))
                    .await?;
                (consumer.follow().await?, Some(consumer))
            }
            None => (log.follow(pattern, after.map_or(Start::Oldest, Start::After)), None),
        };
        Ok(Self(Owned::new((Arc::new(Mutex::new(events)), consumer))))
    }
}

#[pymethods]
impl Follower {
    /// The next event as JSON, or `null` if none comes in time.
    fn next(&self, py: Python<'_>, patience: Option<Duration>) -> PyResult<String> {
        let (events, _) = self.0.get()?;
        json(py, async move |_| {
            let mut events = events.lock().await;
            Ok(timeout(patience.unwrap_or(Duration::MAX), events.try_next())
                .await
                .unwrap_or(Ok(None))?)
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
