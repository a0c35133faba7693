//! What a pipeline gives its deliveries to, and how many it may ask for.

use std::{
    future::{pending, poll_fn, ready},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    task::{Context, Poll, Waker},
};

use futures_util::{FutureExt, TryFutureExt};
use tokio::sync::{Mutex, watch};
use tower_service::Service;

use super::{
    Failure, Job, Step,
    handling::{Phase, Work},
};
use crate::{Delivery, Feed, FeedError, Origin, Receipt};

/// A unit whose handler is yet to be polled.
pub(super) struct Begun<T> {
    pub(super) receipt: Receipt,
    pub(super) name: Name,
    pub(super) phase: watch::Sender<Phase>,
    pub(super) work: Work<T>,
}

/// Tells a unit from others, as far as its feed can, in whichever delivery it comes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name {
    pub(super) id: String,
    pub(super) number: Option<i64>,
}

/// A tower service, without the type of its jobs.
pub(super) trait Jobs<T>: Send {
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Failure>>;
    fn call(
        &mut self,
        delivery: Delivery,
        origin: Origin,
        phase: watch::Receiver<Phase>,
    ) -> Work<T>;
}

struct Decoding<S, A> {
    service: S,
    decode: fn(Vec<u8>) -> Result<A, Failure>,
}

impl<S, A> Jobs<S::Response> for Decoding<S, A>
where
    S: Service<
            Job<A>,
            Response: Send + 'static,
            Error: Into<Failure> + 'static,
            Future: Send + 'static,
        > + Send,
{
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        self.service.poll_ready(cx).map_err(Into::into)
    }

    fn call(
        &mut self,
        delivery: Delivery,
        origin: Origin,
        phase: watch::Receiver<Phase>,
    ) -> Work<S::Response> {
        let call =
            || Job::of(delivery, origin, phase, self.decode).map(|job| self.service.call(job));
        match catch_unwind(AssertUnwindSafe(call))
            .unwrap_or_else(|panic| Err(Failure::of_panic(panic)))
        {
            Ok(work) => work.map_err(Into::into).boxed(),
            Err(failure) => ready(Err(failure)).boxed(),
        }
    }
}

pub(super) enum Handler<T> {
    /// It is always ready.
    Function(Step<Delivery, T>),
    /// A service says only whether it can take one more job. So units are asked for in a `window` that opens at
    /// one, doubles as long as they are all taken, and shuts while the service is not ready.
    Service { service: Arc<Mutex<dyn Jobs<T>>>, window: usize },
}

pub(super) enum Refusal {
    OfFeed(FeedError),
    OfService(Failure),
}

impl<T: Send + 'static> Handler<T> {
    pub(super) fn of_service<S, A: 'static>(
        service: S,
        decode: fn(Vec<u8>) -> Result<A, Failure>,
    ) -> Self
    where
        S: Service<Job<A>, Response = T, Error: Into<Failure> + 'static, Future: Send + 'static>
            + Send
            + 'static,
    {
        Self::Service { service: Arc::new(Mutex::new(Decoding { service, decode })), window: 0 }
    }

    /// The most units worth claiming for it.
    pub(super) fn window(&self) -> usize {
        match self {
            Self::Function(_) => usize::MAX,
            Self::Service { window, .. } => *window,
        }
    }

    /// Waits until a window that is shut opens.
    pub(super) async fn opened(&mut self) -> Result<(), Failure> {
        let Self::Service { service, window: window @ 0 } = self else { return pending().await };
        let mut service = service.lock().await;
        poll_fn(|cx| service.poll_ready(cx)).await.map(|()| *window = 1)
    }

    /// Receives up to `room` units that it can take now. Returns whether that leaves the feed to signal again,
    /// which it does not if it was not asked.
    pub(super) fn receive(
        &mut self,
        feed: &dyn Feed,
        room: usize,
        begun: &mut Vec<Begun<T>>,
    ) -> Result<bool, Refusal> {
        let (service, window) = match self {
            Self::Function(step) => {
                for delivery in feed.receive(room).map_err(Refusal::OfFeed)? {
                    begun.push(begin(feed, delivery, |delivery, _, _| step(delivery)));
                }
                return Ok(true);
            }
            Self::Service { service, window } => (service, window),
        };
        // Clones of a pipeline share their service. The lock keeps its readiness for the call that follows.
        let Ok(mut service) = service.try_lock() else {
            *window = 0;
            return Ok(false);
        };
        loop {
            match service.poll_ready(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(ready) => ready.map_err(Refusal::OfService)?,
                Poll::Pending => {
                    *window = 0;
                    return Ok(false);
                }
            }
            if begun.len() == room {
                return Ok(true);
            }
            let Some(delivery) = feed.receive(1).map_err(Refusal::OfFeed)?.pop() else {
                return Ok(true);
            };
            begun.push(begin(feed, delivery, |delivery, origin, phase| {
                service.call(delivery, origin, phase)
            }));
            *window = window.saturating_add(1);
        }
    }
}

fn begin<T>(
    feed: &dyn Feed,
    delivery: Delivery,
    call: impl FnOnce(Delivery, Origin, watch::Receiver<Phase>) -> Work<T>,
) -> Begun<T> {
    let receipt = delivery.receipt;
    let origin = feed.origin(receipt);
    let name = Name { id: delivery.unit.id.clone(), number: origin.number };
    let (phase, watched) = watch::channel(Phase::Working);
    Begun { receipt, name, phase, work: call(delivery, origin, watched) }
}

impl<T> Clone for Handler<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Function(step) => Self::Function(step.clone()),
            Self::Service { service, .. } => Self::Service { service: service.clone(), window: 0 },
        }
    }
}
