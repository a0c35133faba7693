use std::{fmt, sync::Arc, time::Duration};

use crate::{
    Confirmation, Delivery, DepthReading, FeedError, FeedMetricsCtx, FeedSection, Receipt, Unit,
};

/// The end of a drain timeout, which is kept for handing back, committing and closing.
pub const STOP_RESERVE: Duration = Duration::from_secs(5);

/// One feed of work, as a worker sees it. **No method ever waits.**
///
/// `Ok` from a call that settles a unit means that the call was accepted. Should it then be lost,
/// the unit comes again: delivery is at least once.
pub trait Feed: Send + Sync {
    /// The backend's key, such as `memory`. A pipeline starts only if its section names the same.
    fn backend(&self) -> &str;

    /// The settings that the backend was made with, if it takes any. A pipeline starts only if its own
    /// agree on attempts, the lease and the backoff, which are the backend's to apply.
    fn section(&self) -> Option<FeedSection> {
        None
    }

    /// Installs the waker, in place of any before it. Do this before receiving.
    ///
    /// It is signalled when a unit becomes ready, at once if one is, and after a receive that took
    /// some and left some. A receive that took none never signals it.
    fn set_waker(&self, waker: FeedWaker);

    /// Up to `max` of the deliveries that are ready, oldest first.
    fn receive(&self, max: usize) -> Result<Vec<Delivery>, FeedError>;

    /// Says how many more deliveries the worker would take now. The backend buffers no more than that, so
    /// that the rest is left to other workers. Each delivery that is received takes one off.
    fn set_demand(&self, _deliveries: usize) {}

    /// What else the backend knows of a unit that is held.
    fn origin(&self, _receipt: Receipt) -> Origin {
        Origin::default()
    }

    /// Says that the unit is still being worked on.
    fn renew(&self, receipt: Receipt) -> Result<(), FeedError>;

    /// Removes the unit, once its handler has succeeded and what that produced is committed.
    fn acknowledge(&self, receipt: Receipt) -> Result<(), FeedError>;

    /// Has the unit delivered again, or at the cap, buried with `reason` for the operator to read.
    fn fail(&self, receipt: Receipt, reason: &str) -> Result<(), FeedError>;

    /// The same, and says when it is to come again. By default, a backend cannot be told that.
    fn fail_with(&self, receipt: Receipt, reason: &str, retry: Retry) -> Result<(), FeedError> {
        match retry {
            Retry::Uncounted(_) => self.hand_back(receipt),
            _ => self.fail(receipt, reason),
        }
    }

    /// Adds a unit. One that is published twice is delivered twice.
    fn publish(&self, unit: Unit) -> Confirmation;

    /// Counts units, if the backend can.
    fn read_depth(&self, _of: DepthOf) -> Option<DepthReading> {
        None
    }

    /// Whether a stopping worker hands back what is unfinished when only [`STOP_RESERVE`] remains.
    fn hands_back(&self) -> bool {
        false
    }

    /// The worker is stopping. The backend fetches no more, and gives back what it has buffered.
    fn stop_receiving(&self) {}

    /// Lets another reader take the unit at once. This is no failure, though a backend that counts
    /// deliveries towards its cap will count this one.
    fn hand_back(&self, receipt: Receipt) -> Result<(), FeedError>;

    /// Sends what is queued and releases what is held. It is called once, after the final commit,
    /// and the caller waits no longer than `within`. Others who share the feed may go on publishing.
    fn close(&self, _within: Duration) -> Option<Confirmation> {
        None
    }

    /// Gives the backend a pipeline's meter. It is called once, before the first receive.
    fn attach_metrics(&self, _cx: FeedMetricsCtx) {}
}

/// When a unit that has failed comes again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// After the backoff, unless it is at the cap.
    Backoff,
    /// After this long, unless it is at the cap.
    After(Duration),
    /// After this long, and this attempt is not counted.
    Uncounted(Duration),
    /// It is buried at once.
    Never,
}

/// Where a delivery's unit came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The number that its push returned.
    pub number: Option<i64>,
    /// The key that it was pushed with.
    pub key: Option<String>,
    /// The offset of its cause: for a routed unit, its event's parent.
    pub parent: Option<i64>,
}

/// What [`Feed::read_depth`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DepthOf {
    /// The units that are ready, delayed or in flight.
    Feed,
    /// The units that are buried.
    DeadLetters,
}

/// How a feed tells its worker that there is something to receive.
#[derive(Clone)]
pub struct FeedWaker(Arc<dyn Fn() + Send + Sync>);

impl FeedWaker {
    /// A waker that calls `wake`, which must not block.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(wake))
    }

    /// Signals the worker. A backend must hold none of its own locks while it does.
    pub fn wake(&self) {
        (self.0)();
    }
}

impl fmt::Debug for FeedWaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FeedWaker")
    }
}
