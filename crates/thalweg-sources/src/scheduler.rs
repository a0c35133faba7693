//! Ingesting what sources have, as they come to have it.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::{join, join_all};
use thalweg_ingest::{Report, Status, StoreTarget, Target};
use thalweg_store::Store;
use tokio::{runtime::Handle, sync::Semaphore, task::spawn_blocking, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{Checkpoint, Error, Failures, File, FileOptions, ingest_file, unreadable::Recorder};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Somewhere that files come from.
#[async_trait]
pub trait Source: Send {
    /// The next file that the `checkpoint` lacks. After `None` it is asked again in a second.
    async fn fetch(&mut self, checkpoint: &Checkpoint, failures: &Failures) -> Option<Fetched>;

    /// Tells it how the file that it last gave has fared.
    fn finished(&mut self, outcome: Result<(), Error>, failures: &Failures);
}

/// What a [`Source`] gives.
#[derive(Debug)]
pub struct Fetched {
    /// The file, [with its bookmark](File::bookmarked).
    pub file: File<'static>,
    /// How to ingest it.
    pub options: FileOptions,
}

/// Runs [`Source`]s on a store. Any number may run on one, in any processes.
pub struct Scheduler {
    store: Arc<dyn Store>,
    target: Arc<dyn Target>,
    permits: Arc<Semaphore>,
    on_report: Box<dyn Fn(&Report) + Send + Sync>,
}

impl Scheduler {
    /// A scheduler that holds one of `permits` for each pass, since a pass is held in memory.
    pub fn new(store: impl Store + 'static, permits: Arc<Semaphore>) -> Self {
        let store: Arc<dyn Store> = Arc::new(store);
        let target = Arc::new(StoreTarget::new(store.clone()));
        Self { store, target, permits, on_report: Box::new(|_| {}) }
    }

    /// Sends its passes through `target`, which must be on the same store, as one that keeps derived sources
    /// right is.
    #[must_use]
    pub fn through(self, target: Arc<dyn Target>) -> Self {
        Self { target, ..self }
    }

    /// Shows `on_report` the report of each pass.
    #[must_use]
    pub fn on_report(self, on_report: impl Fn(&Report) + Send + Sync + 'static) -> Self {
        Self { on_report: Box::new(on_report), ..self }
    }

    /// Runs until `stop` is cancelled, and the passes under way have ended.
    pub async fn run(self, sources: Vec<Box<dyn Source>>, stop: CancellationToken) {
        let failures = Failures::default();
        let polls = sources.into_iter().map(|source| self.poll(source, &failures, &stop));
        join(join_all(polls), self.record(&failures, &stop)).await;
    }

    async fn poll(
        &self,
        mut source: Box<dyn Source>,
        failures: &Failures,
        stop: &CancellationToken,
    ) {
        let checkpoint = Checkpoint(self.store.clone());
        while !stop.is_cancelled() {
            match source.fetch(&checkpoint, failures).await {
                Some(fetched) => source.finished(self.ingest(fetched).await, failures),
                None => _ = stop.run_until_cancelled(sleep(LOOK_EVERY)).await,
            }
        }
    }

    async fn ingest(&self, Fetched { file, options }: Fetched) -> Result<(), Error> {
        let _permit = self.permits.acquire().await;
        let label = file.label().unwrap_or_default().to_owned();
        let target = self.target.clone();
        let runtime = Handle::current();
        let ingesting =
            spawn_blocking(move || runtime.block_on(ingest_file(&*target, file, &options)));
        let report = ingesting.await.map_err(|error| Error::Open(error.into()))??.report;

        (self.on_report)(&report);
        let Report { source, status, warnings, reasons, .. } = report;
        warnings.iter().for_each(|warning| tracing::warn!("{source}: {label:?}: {warning}"));
        match status {
            Status::Refused => {
                tracing::warn!("{source}: refused {label:?}: {}", reasons.join("; "))
            }
            status => tracing::info!("{source}: {status} {label:?}"),
        }
        Ok(())
    }

    async fn record(&self, failures: &Failures, stop: &CancellationToken) {
        let mut recorder = Recorder::default();
        let mut was_failing = false;
        while stop.run_until_cancelled(sleep(LOOK_EVERY)).await.is_some() {
            let outcome = recorder.record(failures, &*self.store).await;
            if let (Err(error), false) = (&outcome, was_failing) {
                tracing::warn!("cannot record which files are unreadable: {error}");
            }
            was_failing = outcome.is_err();
        }
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").finish_non_exhaustive()
    }
}
