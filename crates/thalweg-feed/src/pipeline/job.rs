use std::{
    error::Error,
    fmt,
    task::{Context, Poll},
};

use futures_util::{FutureExt, TryFutureExt, future::BoxFuture};
use tokio::sync::watch;
use tower_service::Service;

use super::{Failure, handling::Phase};
use crate::{Delivery, Origin};

/// One attempt at a unit, with its body decoded.
///
/// Unless the attempt succeeds, the unit stays with this worker until every clone of its job is dropped. So
/// the next attempt cannot begin beside a thread or task that has the whole job, as with [`blocking`](Self::blocking).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Job<A> {
    /// The body.
    pub args: A,
    /// The unit's label.
    pub id: String,
    /// Which attempt this is, counted from 1.
    pub attempt: u32,
    /// The unit's number, key and parent.
    pub origin: Origin,
    phase: watch::Receiver<Phase>,
}

impl<A> Job<A> {
    /// A first attempt that is never stopped, for a test that calls a handler itself.
    pub fn new(args: A) -> Self {
        let phase = watch::channel(Phase::Working).1;
        Self { args, id: "job".to_owned(), attempt: 1, origin: Origin::default(), phase }
    }

    /// Whether the worker is stopping, or this attempt has been cancelled. To end early at no cost to the unit,
    /// return [`Failure::postpone`].
    pub fn is_stopping(&self) -> bool {
        *self.phase.borrow() != Phase::Working
    }

    /// Waits until [`is_stopping`](Self::is_stopping).
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + use<A> {
        let mut phase = self.phase.clone();
        async move {
            if phase.wait_for(|phase| *phase != Phase::Working).await.is_err() {
                std::future::pending().await
            }
        }
    }

    /// Runs `work` on a thread that may block. If the attempt times out or is stopped meanwhile, the unit stays
    /// with this worker until `work` returns.
    pub async fn blocking<T: Send + 'static>(
        self,
        work: impl FnOnce(&Self) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure>
    where
        A: Send + 'static,
    {
        tokio::task::spawn_blocking(move || work(&self)).await?
    }

    pub(super) fn of(
        Delivery { unit, deliveries, .. }: Delivery,
        origin: Origin,
        phase: watch::Receiver<Phase>,
        decode: fn(Vec<u8>) -> Result<A, Failure>,
    ) -> Result<Self, Failure> {
        Ok(Self { args: decode(unit.body)?, id: unit.id, attempt: deliveries, origin, phase })
    }
}

/// The tower service that calls `handler` with each job, and a clone of `state`.
pub fn job_fn<S, H, A, F>(state: S, handler: H) -> JobFn<S, H>
where
    H: FnMut(Job<A>, S) -> F,
    F: Future<Output = Result<(), Failure>>,
{
    JobFn { state, handler }
}

/// What [`job_fn`] makes.
#[derive(Clone)]
pub struct JobFn<S, H> {
    state: S,
    handler: H,
}

impl<S, H, A, F> Service<Job<A>> for JobFn<S, H>
where
    S: Clone + Send + 'static,
    H: FnMut(Job<A>, S) -> F + Clone + Send + 'static,
    A: Send + 'static,
    F: Future<Output = Result<(), Failure>> + Send,
{
    type Response = ();
    type Error = Box<dyn Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<(), Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, job: Job<A>) -> Self::Future {
        let Self { state, mut handler } = self.clone();
        // Called only once this is polled, so that none of the handler's code runs in the pipeline's own task.
        async move { handler(job, state).await }.map_err(Failure::into_error).boxed()
    }
}

impl<S, H> fmt::Debug for JobFn<S, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobFn").finish_non_exhaustive()
    }
}
