//! An open store, and each call on it. The work of those that need more than a line is in the modules beside this.

use std::{path::PathBuf, sync::Arc, time::Duration};

use pyo3::{prelude::*, pybacked::PyBackedBytes};
use thalweg::{
    export::{self, Export},
    feed::{Push, Unit},
    ingest::{Target, passes_after},
    log::{Event, LogExt, Start},
    sources::File,
};
use tokio_util::sync::CancellationToken;

use crate::{
    error::raise,
    events::Follower,
    frame::{self, Frame},
    record::{self, Ingestion},
    runtime::{Owned, json, run},
    work::Worker,
};

/// Options by name, each with the text that its flag would take.
pub(crate) type Options = Vec<(String, String)>;

#[pyclass(frozen, module = "thalweg._native")]
pub(crate) struct Database {
    open: Owned<(thalweg::Database, Arc<dyn Target>)>,
    /// It ends the followers and workers.
    closed: CancellationToken,
}

impl Database {
    fn open(&self) -> PyResult<thalweg::Database> {
        Ok(self.open.get()?.0)
    }

    fn target(&self) -> PyResult<Arc<dyn Target>> {
        Ok(self.open.get()?.1)
    }
}

#[pymethods]
impl Database {
    #[new]
    fn new(
        py: Python<'_>,
        url: Option<String>,
        create: bool,
        token: Option<String>,
        feed_url: Option<String>,
    ) -> PyResult<Self> {
        let (url, feed_url) = thalweg_cli::default_store(url, feed_url).map_err(raise)?;
        run(py, async move |_| {
            let options = token
                .into_iter()
                .fold(thalweg::Options::new().create(create), thalweg::Options::token);
            let database =
                feed_url.iter().fold(options, thalweg::Options::feed_url).open(&url).await?;
            let target = database.target();
            Ok(Self { open: Owned::new((database, target)), closed: CancellationToken::new() })
        })
    }

    fn close(&self, py: Python<'_>) {
        self.closed.cancel();
        py.detach(|| self.open.close());
    }

    /// `data` is a file's bytes, a frame, or a path.
    fn ingest(
        &self,
        py: Python<'_>,
        data: &Bound<'_, PyAny>,
        options: Options,
        how: &str,
    ) -> PyResult<String> {
        let (target, how) = (self.target()?, Ingestion::parse(how)?);
        let (file, path) = if let Ok(bytes) = data.extract::<PyBackedBytes>() {
            (Ok(File::unnamed(std::io::Cursor::new(bytes))), None)
        } else if data.hasattr("__arrow_c_stream__")? {
            (Ok(File::of_frame(frame::import(data)?)), None)
        } else {
            let path: PathBuf = data.extract()?;
            (File::at(&path), Some(path))
        };
        json(py, async move |interrupted| {
            let report = async { how.run(&*target, file?, options, interrupted).await };
            report.await.map_err(|error| {
                path.into_iter()
                    .fold(error, |error, path| error.context(path.display().to_string()))
            })
        })
    }

    fn export(&self, py: Python<'_>, given: Options) -> PyResult<Frame> {
        let target = self.target()?;
        run(py, async move |_| {
            let mut options = export::Options::default();
            given.iter().try_for_each(|(name, text)| options.set(name, text))?;
            Ok(Frame(Export::new(&*target, Some(&*target), options).await?.into_batch().await?))
        })
    }

    fn compare(
        &self,
        py: Python<'_>,
        source: String,
        states: [String; 2],
        zone: String,
        limit: usize,
    ) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| {
            record::compare(&*target, &source, states, zone.parse()?, limit).await
        })
    }

    fn history(
        &self,
        py: Python<'_>,
        series: String,
        period: String,
        zone: String,
    ) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| record::history(&*target, &series, &period, zone.parse()?).await)
    }

    fn amend(
        &self,
        py: Python<'_>,
        amendment: String,
        dry_run: bool,
        limit: usize,
    ) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| record::amend(&*target, &amendment, dry_run, limit).await)
    }

    /// The span that a correction of `series` is for.
    fn span(
        &self,
        py: Python<'_>,
        series: String,
        period: String,
        zone: Option<String>,
    ) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| record::span(&*target, &series, &period, zone).await)
    }

    fn pass_number(&self, py: Python<'_>, source: String, name: String) -> PyResult<u64> {
        let target = self.target()?;
        run(py, async move |_| {
            Ok(name.parse::<thalweg::ingest::PassId>()?.number(&*target, &source).await?)
        })
    }

    fn sources(&self, py: Python<'_>, pattern: String) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| Ok(target.sources(&pattern.parse()?).await?))
    }

    fn series(&self, py: Python<'_>, pattern: String) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| Ok(target.series(&pattern.parse()?).await?))
    }

    fn metadata(&self, py: Python<'_>, name: String) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| Ok(thalweg::ingest::metadata_of(&*target, &name).await?))
    }

    fn passes(&self, py: Python<'_>, source: String) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| {
            thalweg::ingest::source_named(&*target, &source).await?;
            Ok(passes_after(&*target, &source, 0).await?)
        })
    }

    fn corrections(&self, py: Python<'_>, source: String) -> PyResult<String> {
        let target = self.target()?;
        json(py, async move |_| Ok(target.corrections(&source).await?))
    }

    fn publish(
        &self,
        py: Python<'_>,
        stream: String,
        payload: String,
        key: Option<String>,
    ) -> PyResult<i64> {
        let log = self.open()?.log();
        run(py, async move |_| {
            let event = key.into_iter().fold(Event::from_json(stream, &payload)?, Event::with_key);
            Ok(log.publish_event(event).await?)
        })
    }

    fn head(&self, py: Python<'_>) -> PyResult<i64> {
        let log = self.open()?.log();
        run(py, async move |_| Ok(log.head().await?))
    }

    fn follow(
        &self,
        py: Python<'_>,
        pattern: String,
        after: Option<i64>,
        consumer: Option<String>,
        oldest: bool,
    ) -> PyResult<Follower> {
        let unless_told =
            if oldest || consumer.is_none() { Start::Oldest } else { Start::BEGINNING };
        let start = after.map_or(unless_told, Start::After);
        let (log, closed) = (self.open()?.log(), self.closed.clone());
        run(py, async move |_| {
            Follower::start(log, pattern.parse()?, start, consumer, closed).await
        })
    }

    /// `order` is the unit's key, its unique key and its priority.
    fn push(
        &self,
        py: Python<'_>,
        feed: String,
        unit: (String, Vec<u8>),
        delay: Duration,
        order: (Option<String>, Option<String>, i16),
    ) -> PyResult<i64> {
        let (queue, mut push) =
            (self.open()?.queue(), Push::delayed(Unit::new(unit.0, unit.1), delay));
        (push.key, push.unique_key, push.priority) = order;
        run(py, async move |_| Ok(queue.push(&feed, vec![push]).await?.remove(0).number))
    }

    fn depth(&self, py: Python<'_>, feed: String) -> PyResult<String> {
        let queue = self.open()?.queue();
        json(py, async move |_| Ok(queue.depth(&feed).await?))
    }

    fn work(
        &self,
        feed: String,
        until_empty: bool,
        attempt_cap: u32,
        backoff: Duration,
    ) -> PyResult<Worker> {
        Worker::start(
            &self.open()?,
            feed,
            until_empty,
            (attempt_cap, backoff),
            self.closed.child_token(),
        )
    }
}
