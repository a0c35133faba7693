//! The worker runtime.

mod ledger;
mod run;

use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use futures::{FutureExt, future::BoxFuture};

use crate::{
    Delivery, Feed, FeedError, FeedMetricsCtx, FeedSection, Meter, Pump, Queue, SettingError,
};

type Step<In, Out> = Arc<dyn Fn(In) -> BoxFuture<'static, Result<Out, Failure>> + Send + Sync>;

/// A handler, its settings, and perhaps a commit step, to run on a [`Feed`].
///
/// Handlers run as tokio tasks, `concurrency` at a time, and their leases are renewed meanwhile. A
/// handler is cancelled, by dropping its future, if its lease is lost, its time is up, or a stop
/// cannot wait for it.
///
/// # Stopping
///
/// 1. The feed is told to stop receiving.
/// 2. Work goes on until it is done, or until only [`STOP_RESERVE`](crate::STOP_RESERVE) is left of
///    the drain timeout. On a feed that does not hand back, the reserve is at most a fifth of it.
/// 3. What is unfinished is cancelled and handed back, or else left to lapse.
/// 4. What is finished is committed and acknowledged.
/// 5. The feed is closed, with the time that remains.
pub struct Pipeline<T> {
    meter: Meter,
    section: FeedSection,
    handler: Step<Delivery, T>,
    commit: Option<Step<Vec<T>, ()>>,
    until_empty: bool,
}

impl Pipeline<()> {
    /// A pipeline whose units are done when `handler` succeeds. `name` labels its metrics.
    pub fn new<F>(
        name: &str,
        section: FeedSection,
        handler: impl Fn(Delivery) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        Self::of(name, section, step(handler), None)
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// A pipeline for a sink that writes in batches. What handlers produce is gathered for the
    /// section's `commit_interval`, or until `max_held` leaves no room, and is given to `commit`,
    /// one batch at a time. The units are done when that succeeds, and all fail if it fails.
    pub fn with_commit<F, C>(
        name: &str,
        section: FeedSection,
        handler: impl Fn(Delivery) -> F + Send + Sync + 'static,
        commit: impl Fn(Vec<T>) -> C + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
        C: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        Self::of(name, section, step(handler), Some(step(commit)))
    }

    fn of(
        name: &str,
        section: FeedSection,
        handler: Step<Delivery, T>,
        commit: Option<Step<Vec<T>, ()>>,
    ) -> Self {
        let meter = Meter::default()
            .with("pipeline", name.to_owned())
            .with("backend", section.backend.clone());
        Self { meter, section, handler, commit, until_empty: false }
    }

    /// Also stops once the feed has no unit that is ready, delayed or in any worker's hands. On a
    /// feed that cannot count, that is once there is nothing to receive.
    #[must_use]
    pub fn until_empty(mut self) -> Self {
        self.until_empty = true;
        self
    }

    /// The feed of this name in `queue`, with this pipeline's settings, to [`run`](Self::run) it on.
    pub fn pump<Q: Queue + 'static>(
        &self,
        queue: Q,
        feed: &str,
    ) -> Result<Arc<Pump<Q>>, PipelineError> {
        self.section.check()?;
        let pump = Pump::start(queue, feed, &self.section).map_err(PipelineError::Feed)?;
        self.section.check_for(&pump)?;
        Ok(Arc::new(pump))
    }

    /// Works until `stop` resolves, then stops in order and closes the feed.
    ///
    /// Dropping the future cancels every handler at once, and settles nothing more.
    pub async fn run(
        self,
        feed: Arc<dyn Feed>,
        stop: impl Future<Output = ()>,
    ) -> Result<Summary, PipelineError> {
        self.section.check_for(&*feed)?;
        let per_partition_detail = self.section.per_partition_detail;
        feed.attach_metrics(FeedMetricsCtx { meter: self.meter.clone(), per_partition_detail });
        run::Run::new(self, feed).until(stop).await
    }
}

/// Boxes a step, and makes a failure of its panic.
fn step<In: Send + 'static, Out, F>(work: impl Fn(In) -> F + Send + Sync + 'static) -> Step<In, Out>
where
    F: Future<Output = Result<Out, Failure>> + Send + 'static,
{
    let work = Arc::new(work);
    Arc::new(move |input| {
        let work = work.clone();
        let caught = AssertUnwindSafe(async move { work(input).await }).catch_unwind();
        Box::pin(caught.map(|outcome| {
            outcome.unwrap_or_else(|panic| {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(Failure::new(format_args!("panicked: {}", text.unwrap_or("no message"))))
            })
        }))
    })
}

impl<T> Clone for Pipeline<T> {
    fn clone(&self) -> Self {
        Self {
            meter: self.meter.clone(),
            section: self.section.clone(),
            handler: self.handler.clone(),
            commit: self.commit.clone(),
            until_empty: self.until_empty,
        }
    }
}

impl<T> fmt::Debug for Pipeline<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("section", &self.section).finish_non_exhaustive()
    }
}

/// Why a handler or a commit did not succeed. `?` makes one of any error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    reason: String,
    halts: bool,
}

impl Failure {
    /// A failure that costs the unit an attempt.
    pub fn new(reason: impl fmt::Display) -> Self {
        Self { reason: reason.to_string(), halts: false }
    }

    /// A failure of the worker and not of the unit, such as a tool that is missing. The unit is
    /// handed back, and the pipeline stops with [`PipelineError::Halted`].
    pub fn halt(reason: impl fmt::Display) -> Self {
        Self { halts: true, ..Self::new(reason) }
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        Self::new(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")))
    }
}

/// What became of the deliveries that a pipeline received.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Acknowledged.
    pub done: u64,
    /// Failed, to be retried or buried.
    pub failed: u64,
    /// Handed back unfinished.
    pub handed_back: u64,
    /// Not settled, so the feed will deliver them again.
    pub lost: u64,
}

/// Why a pipeline did not start, or ended other than as asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PipelineError {
    /// A setting is wrong, or does not suit the feed.
    #[error(transparent)]
    Setting(#[from] SettingError),

    /// The feed failed for good, or did not close in time.
    #[error("the feed failed: {0}")]
    Feed(FeedError),

    /// A handler or a commit returned [`Failure::halt`].
    #[error("{0}")]
    Halted(String),
}
