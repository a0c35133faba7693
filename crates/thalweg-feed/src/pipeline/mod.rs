//! The worker runtime.

mod batches;
mod failure;
mod handler;
mod handling;
mod job;
mod ledger;
mod run;

use std::{fmt, sync::Arc};

use serde::de::DeserializeOwned;
use tower_service::Service;

pub use self::{
    failure::Failure,
    job::{Job, JobFn, job_fn},
};
use self::{handler::Handler, handling::Work};
use crate::{
    Delivery, Feed, FeedError, FeedMetricsCtx, FeedSection, Meter, Pump, Queue, SettingError,
};

type Step<In, Out> = Arc<dyn Fn(In) -> Work<Out> + Send + Sync>;

/// A handler, its settings, and perhaps a commit step, to run on a [`Feed`].
///
/// Handlers run as tokio tasks, `concurrency` at a time, and their leases are renewed meanwhile. A
/// handler is cancelled, by dropping its future, if its lease is lost, its time is up, or a stop
/// cannot wait for it. Each failure is logged through `tracing`, under `thalweg_feed::failures`.
///
/// On a runtime with several threads a handler may block. It cannot be cancelled while it does, so its
/// unit stays leased until it yields, and a stop waits for that. On a runtime with one thread, use
/// [`Job::blocking`] instead.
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
    name: String,
    meter: Meter,
    section: FeedSection,
    handler: Handler<T>,
    commit: Option<Step<Vec<T>, ()>>,
    until_empty: bool,
}

/// Any tower service that a pipeline can run on jobs of `A`.
pub trait JobService<A>:
    Service<Job<A>, Response = (), Error: Into<Failure> + 'static, Future: Send + 'static>
    + Send
    + 'static
{
}

impl<A, S> JobService<A> for S where
    S: Service<Job<A>, Response = (), Error: Into<Failure> + 'static, Future: Send + 'static>
        + Send
        + 'static
{
}

impl Pipeline<()> {
    /// A pipeline whose units are done when `handler` succeeds. `name` labels its metrics and logs.
    pub fn new<F>(
        name: &str,
        section: FeedSection,
        handler: impl Fn(Delivery) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        Self::of(name, section, Handler::Function(step(handler)), None)
    }

    /// A pipeline that decodes each body from JSON, and gives it to a tower service such as [`job_fn`]'s.
    /// A body that will not decode fails its unit. While one job waits for the service to be ready, no other
    /// is claimed.
    pub fn serve<A: DeserializeOwned + 'static>(
        name: &str,
        section: FeedSection,
        service: impl JobService<A>,
    ) -> Self {
        let decode = |body: Vec<u8>| {
            serde_json::from_slice(&body)
                .map_err(|error| Failure::new(format_args!("cannot decode the body: {error}")))
        };
        Self::of(name, section, Handler::of_service(service, decode), None)
    }

    /// The same, for a service that takes each body as it is.
    pub fn serve_bytes(
        name: &str,
        section: FeedSection,
        service: impl JobService<Vec<u8>>,
    ) -> Self {
        Self::of(name, section, Handler::of_service(service, Ok), None)
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// A pipeline for a sink that writes in batches. What handlers produce is gathered for the
    /// section's `commit_interval`, or until `max_held` leaves no room, and is given to `commit`,
    /// one batch at a time. The units are done when that succeeds.
    ///
    /// If it fails, they come again at no cost and are committed one by one. One that fails alone pays an
    /// attempt only if the sink has since worked at least once for each other unit that is failing.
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
        Self::of(name, section, Handler::Function(step(handler)), Some(step(commit)))
    }

    fn of(
        name: &str,
        section: FeedSection,
        handler: Handler<T>,
        commit: Option<Step<Vec<T>, ()>>,
    ) -> Self {
        let meter = Meter::default()
            .with("pipeline", name.to_owned())
            .with("backend", section.backend.clone());
        Self { name: name.to_owned(), meter, section, handler, commit, until_empty: false }
    }

    /// Also stops once the feed has no unit that is ready, delayed or in any worker's hands. On a
    /// feed that cannot count, that is once there is nothing to receive.
    #[must_use]
    pub fn until_empty(mut self) -> Self {
        self.until_empty = true;
        self
    }

    /// Whether it was told [`until_empty`](Self::until_empty).
    #[doc(hidden)]
    pub fn is_until_empty(&self) -> bool {
        self.until_empty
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

/// Boxes a step, none of whose code runs until it is polled.
fn step<In: Send + 'static, Out, F>(work: impl Fn(In) -> F + Send + Sync + 'static) -> Step<In, Out>
where
    F: Future<Output = Result<Out, Failure>> + Send + 'static,
{
    let work = Arc::new(work);
    Arc::new(move |input| {
        let work = work.clone();
        Box::pin(async move { work(input).await })
    })
}

impl<T> Clone for Pipeline<T> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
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

/// What became of the deliveries that a pipeline received.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Acknowledged.
    pub done: u64,
    /// Failed, to be retried or buried.
    pub failed: u64,
    /// Handed back unfinished, or postponed.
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

    /// A handler or a commit returned [`Failure::halt`], or a service can take no more jobs.
    #[error("{0}")]
    Halted(String),
}
