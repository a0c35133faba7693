//! Running sources, each by itself.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use thalweg_ingest::{Pattern, StoreTarget, Target};
use thalweg_log::engine::Clock;
use thalweg_store::Store;
use tokio::{sync::Semaphore, task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, Intake, Once, Outcome,
    state::{self, State},
};

/// How soon what failed for want of the store is tried again.
pub(crate) const STORE_RETRY: Duration = Duration::from_secs(10);
/// A timer stands still while its machine sleeps, and knows nothing of a clock that is set.
const LONGEST_REST: Duration = Duration::from_mins(10);

/// What a [`Scheduler`] runs: a [`Folder`](crate::Folder), or anything that is [`Polled`](crate::Polled). For a new
/// kind of source, implement [`Fetch`](crate::Fetch).
#[async_trait]
pub trait Source: Send {
    /// What tells it from the others of its configuration, and stays the same over a restart.
    #[doc(hidden)]
    fn id(&self) -> String;

    /// Ingests whatever is due, and says how long it has nothing to do.
    #[doc(hidden)]
    async fn poll(&mut self, intake: &Intake) -> Duration;
}

/// Runs [`Source`]s on a store. Any number may run on one, in any processes.
#[derive(Debug)]
#[must_use]
pub struct Scheduler(Intake);

impl Scheduler {
    /// A scheduler that holds one of `permits` for each pass, since a pass is held in memory.
    pub fn new(store: impl Store + 'static, permits: Arc<Semaphore>) -> Self {
        let store: Arc<dyn Store> = Arc::new(store);
        Self(Intake {
            target: Arc::new(StoreTarget::new(store.clone())),
            store,
            clock: Clock::default(),
            permits,
            on_outcome: Box::new(|source, outcome| outcome.log(source)),
            owner: None,
            once: None,
            stop: CancellationToken::new(),
            at_start: Mutex::default(),
            unheard_of: Mutex::default(),
            next_start: Mutex::default(),
        })
    }

    /// Sends its passes through `target`, which must be on the same store, as one that keeps derived sources
    /// right is.
    pub fn through(mut self, target: Arc<dyn Target>) -> Self {
        self.0.target = target;
        self
    }

    /// Shows `on_outcome` each source's name and what came of its polls, in place of logging that.
    pub fn on_outcome(
        mut self,
        on_outcome: impl Fn(&str, Outcome<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.0.on_outcome = Box::new(on_outcome);
        self
    }

    /// Names the configuration that its sources are all of. It then forgets the failures and the schedule of
    /// any source that a scheduler of that name ran before, and that it is not given.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.0.owner = Some(name.into());
        self
    }

    /// Asks `now` for the time, in place of the system.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.0.clock = Clock::new(now);
        self
    }

    /// Runs until `stop` is cancelled. Fetches under way are then given up, and passes are finished.
    pub async fn run(mut self, sources: Vec<Box<dyn Source>>, stop: CancellationToken) {
        self.0.stop = stop.clone();
        let ids = sources.iter().map(|source| source.id()).collect();
        while let Err(error) = self.prepare(&ids).await {
            tracing::warn!("cannot start the sources: {error}");
            if stop.run_until_cancelled(sleep(STORE_RETRY)).await.is_none() {
                return;
            }
        }
        self.poll_each(sources).await;
    }

    /// Polls sources once, whatever their schedules say, unless `stop` is cancelled first.
    pub async fn run_once(
        mut self,
        sources: Vec<Box<dyn Source>>,
        once: Once,
        stop: CancellationToken,
    ) -> Result<(), Error> {
        self.0.unheard_of.lock().extend(once.only.clone());
        self.0.once = Some(once);
        self.0.stop = stop;
        self.prepare(&sources.iter().map(|source| source.id()).collect()).await?;
        let intake = self.poll_each(sources).await;
        let unknown = std::mem::take(&mut *intake.unheard_of.lock());
        for source in unknown.iter().filter(|_| !intake.stop.is_cancelled()) {
            intake.tell(
                source,
                Outcome::Failed("no such source is configured, and no watched file is of it"),
            );
        }
        Ok(())
    }

    async fn prepare(&self, ids: &HashSet<String>) -> Result<(), Error> {
        let intake = &self.0;
        for (source, state) in state::all(&*intake.store, &Pattern::all()).await? {
            if ids.contains(&state.entry) {
                intake
                    .at_start
                    .lock()
                    .entry(state.entry.clone())
                    .or_default()
                    .insert(source, state);
            } else if intake.owner.is_some() && state.owner == intake.owner {
                intake.update(&source, |state| *state = State::default()).await?;
            }
        }
        Ok(())
    }

    /// Each has a task of its own, so one that is slow, or panics, holds up no other.
    async fn poll_each(self, sources: Vec<Box<dyn Source>>) -> Arc<Intake> {
        let intake = Arc::new(self.0);
        let mut tasks = JoinSet::new();
        for mut source in sources {
            let intake = intake.clone();
            tasks.spawn(async move {
                while !intake.stop.is_cancelled() {
                    let rest = source.poll(&intake).await.min(LONGEST_REST);
                    if intake.once.is_some() {
                        break;
                    }
                    intake.stop.run_until_cancelled(sleep(rest)).await;
                }
            });
        }
        while let Some(ended) = tasks.join_next().await {
            if let Err(error) = ended {
                tracing::error!("a source is no longer polled: {error}");
            }
        }
        intake
    }
}
