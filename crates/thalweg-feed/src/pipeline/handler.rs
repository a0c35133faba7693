//! What a pipeline gives its deliveries to, and how many it may ask for.

use std::{
    future::{pending, poll_fn, ready},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::{FutureExt, TryFutureExt};
use tokio::sync::{Mutex, oneshot, watch};
use tower_service::Service;

use super::{
    Failure, Job, Step,
    handling::{Phase, Start, Work},
};
use crate::{Delivery, Feed, FeedError, Origin, Receipt};

/// A unit whose handler is yet to be polled.
pub(super) struct Begun<T> {
    pub(super) member: Member,
    pub(super) phase: watch::Sender<Phase>,
    pub(super) work: Start<T>,
}

/// One delivery of a unit.
pub(super) struct Member {
    pub(super) receipt: Receipt,
    pub(super) name: Name,
    pub(super) attempt: u32,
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
    /// A service is asked whether it is ready only with a job in hand. The answer reserves room, which an idle
    /// worker would keep from a retry, or from others who share a limit.
    Service { service: Arc<Mutex<dyn Jobs<T>>>, window: Window },
}

/// How many units are asked for. It opens at one, and doubles as long as they are all taken.
pub(super) enum Window {
    Open(usize),
    /// A job waits for the service, and drops the sender when that is over.
    Shut(oneshot::Receiver<()>),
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
        Self::Service {
            service: Arc::new(Mutex::new(Decoding { service, decode })),
            window: Window::Open(1),
        }
    }

    /// The most units worth claiming for it.
    pub(super) fn window(&self) -> usize {
        match self {
            Self::Function(_) => usize::MAX,
            Self::Service { window: Window::Open(units), .. } => *units,
            Self::Service { window: Window::Shut(_), .. } => 0,
        }
    }

    /// Waits until a window that is shut opens.
    pub(super) async fn opened(&mut self) {
        let Self::Service { window, .. } = self else { return pending().await };
        let Window::Shut(waiting) = window else { return pending().await };
        _ = waiting.await;
        *window = Window::Open(1);
    }

    /// Receives up to `room` units that it can take now. Returns whether that leaves the feed to signal again,
    /// which it does not if it was not asked.
    pub(super) fn receive(
        &mut self,
        feed: &dyn Feed,
        room: usize,
        begun: &mut Vec<Begun<T>>,
    ) -> Result<bool, FeedError> {
        let (service, window) = match self {
            Self::Function(step) => {
                for delivery in feed.receive(room)? {
                    begun.push(begin(feed, delivery, |delivery, _, _| Start::Now(step(delivery))));
                }
                return Ok(true);
            }
            Self::Service { service, window } => (service, window),
        };
        while let Window::Open(units) = *window {
            if begun.len() == room {
                return Ok(true);
            }
            let Some(delivery) = feed.receive(1)?.pop() else { return Ok(true) };
            begun.push(begin(feed, delivery, |delivery, origin, phase| {
                let (is_waiting, waiting) = oneshot::channel();
                let calling = call_when_ready(service.clone(), delivery, origin, phase);
                let mut call = calling.inspect(|_| drop(is_waiting)).boxed();
                let work = call.as_mut().now_or_never();
                *window = match work {
                    Some(_) => Window::Open(units.saturating_add(1)),
                    None => Window::Shut(waiting),
                };
                work.map_or_else(|| Start::Later(call), Start::Now)
            }));
        }
        Ok(false)
    }
}

async fn call_when_ready<T: Send + 'static>(
    service: Arc<Mutex<dyn Jobs<T>>>,
    delivery: Delivery,
    origin: Origin,
    phase: watch::Receiver<Phase>,
) -> Work<T> {
    // Clones of a pipeline share their service. The lock keeps its readiness for this call.
    let mut service = service.lock().await;
    match poll_fn(|cx| service.poll_ready(cx)).await {
        Ok(()) => service.call(delivery, origin, phase),
        Err(failure) => ready(Err(Failure::halt(failure))).boxed(),
    }
}

fn begin<T>(
    feed: &dyn Feed,
    delivery: Delivery,
    call: impl FnOnce(Delivery, Origin, watch::Receiver<Phase>) -> Start<T>,
) -> Begun<T> {
    let origin = feed.origin(delivery.receipt);
    let name = Name { id: delivery.unit.id.clone(), number: origin.number };
    let member = Member { receipt: delivery.receipt, name, attempt: delivery.deliveries };
    let (phase, watched) = watch::channel(Phase::Working);
    Begun { member, phase, work: call(delivery, origin, watched) }
}

impl<T> Clone for Handler<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Function(step) => Self::Function(step.clone()),
            Self::Service { service, .. } => {
                Self::Service { service: service.clone(), window: Window::Open(1) }
            }
        }
    }
}
