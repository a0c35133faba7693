//! A [`Feed`] of any [`Queue`]. `state` decides and does no I/O; `task` does the I/O and decides
//! nothing.

mod draining;
mod holdings;
mod state;
mod task;

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::time::Instant;

use self::{state::State, task::Shared};
use crate::{
    Confirmation, Delivery, DepthOf, DepthReading, Feed, FeedError, FeedErrorKind, FeedMetricsCtx,
    FeedSection, FeedWaker, MemoryQueue, Origin, Queue, Receipt, Retry, Unit, Verdict,
};

/// One feed of a [`Queue`], as a [`Feed`].
///
/// A task claims as many units as its worker [has room for](Feed::set_demand), or if it is not told, up
/// to the section's `max_held`. It renews the leases, and sends publishes and
/// verdicts in batches. It claims nothing until the first `set_waker` or `receive`. A receipt that
/// is not renewed within the lease is stale.
///
/// Up to 10,000 publishes or 32 MiB wait to be sent; beyond that a publish is `Retryable`.
///
/// After [`Feed::close`] it still publishes and counts, and the next `set_waker` opens it again.
///
/// If it is dropped without [`Feed::close`], its task still sends what is queued, though nothing
/// waits for that. Units that were received are left to lapse, since their handlers may still be
/// running.
///
/// With [metrics attached](Feed::attach_metrics) it counts `thalweg_feed_buried_total` and
/// `thalweg_feed_queue_errors_total`, times `thalweg_feed_queue_seconds`, and with
/// `per_partition_detail` labels them by `feed`.
pub struct Pump<Q: Queue + 'static> {
    shared: Arc<Shared<Q>>,
    /// Whether the queue always answers at once, so that calls can do the task's work themselves.
    is_immediate: bool,
}

impl<Q: Queue + 'static> Pump<Q> {
    /// Starts the pump's task on the current tokio runtime.
    pub fn start(
        queue: Q,
        feed: impl Into<String>,
        section: &FeedSection,
    ) -> Result<Self, FeedError> {
        let pump = Self::unstarted(queue, feed.into(), section)?;
        let runtime = tokio::runtime::Handle::try_current();
        runtime
            .map_err(|error| FeedError::new(FeedErrorKind::Refused, error.to_string()))?
            .spawn(pump.shared.clone().run());
        Ok(pump)
    }

    fn unstarted(queue: Q, feed: String, section: &FeedSection) -> Result<Self, FeedError> {
        thalweg_wire::check_name("feed name", &feed)?;
        section
            .check()
            .map_err(|error| FeedError::new(FeedErrorKind::Refused, error.to_string()))?;
        Ok(Self { shared: Arc::new(Shared::new(queue, feed, section)), is_immediate: false })
    }

    /// The queue beneath, for delayed pushes and dead letters.
    pub fn queue(&self) -> &Q {
        &self.shared.queue
    }

    /// The feed's name in that queue.
    pub fn name(&self) -> &str {
        &self.shared.feed
    }

    /// Changes the state, and has the task act on that.
    fn tell<T>(&self, change: impl FnOnce(&mut State, Instant) -> T) -> T {
        let answer = self.shared.with_state(change);
        if self.is_immediate {
            self.shared.work_now();
        }
        self.shared.kick.notify_one();
        answer
    }
}

/// A feed in memory, with the key `memory`: the same pump as any engine has, on a [`MemoryQueue`].
///
/// On a runtime with one thread, as a test has, each call takes effect before it returns. Time is
/// tokio's, so a test can pause it. Outside a runtime all works but the waking for a delay or a lapse.
pub type MemoryFeed = Pump<MemoryQueue>;

impl MemoryFeed {
    /// An empty feed with the default settings.
    pub fn new() -> Self {
        Self::with_section(&FeedSection::new("memory")).expect("the defaults are valid")
    }

    /// An empty feed with these settings.
    pub fn with_section(section: &FeedSection) -> Result<Self, FeedError> {
        let (start, wall) = (Instant::now(), SystemTime::now());
        let queue = MemoryQueue::with_clock(move || wall + start.elapsed());
        let mut feed = Self::unstarted(queue, "memory".to_owned(), section)?;
        feed.is_immediate = true;
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(feed.shared.clone().run());
        }
        Ok(feed)
    }
}

impl Default for MemoryFeed {
    fn default() -> Self {
        Self::new()
    }
}

impl<Q: Queue + 'static> Feed for Pump<Q> {
    fn backend(&self) -> &str {
        self.shared.queue.backend()
    }

    fn section(&self) -> Option<FeedSection> {
        Some(self.shared.with_state(|state, _| state.section.clone()))
    }

    fn set_waker(&self, waker: FeedWaker) {
        self.tell(|state, _| state.set_waker(waker));
    }

    fn receive(&self, max: usize) -> Result<Vec<Delivery>, FeedError> {
        self.tell(|state, _| state.start_receiving());
        self.tell(|state, now| state.receive(max, now))
    }

    fn renew(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.tell(|state, now| state.renew(receipt, now))
    }

    fn acknowledge(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.tell(|state, now| state.settle(receipt, now, |_, _| Verdict::Done))
    }

    fn fail(&self, receipt: Receipt, reason: &str) -> Result<(), FeedError> {
        self.fail_with(receipt, reason, Retry::Backoff)
    }

    fn fail_with(&self, receipt: Receipt, reason: &str, retry: Retry) -> Result<(), FeedError> {
        let verdict = |section: &_, attempt| after_failure(section, attempt, reason, retry);
        self.tell(|state, now| state.settle(receipt, now, verdict))
    }

    fn set_demand(&self, deliveries: usize) {
        if self.shared.with_state(|state, _| state.set_demand(deliveries)) {
            self.tell(|_, _| ());
        }
    }

    fn origin(&self, receipt: Receipt) -> Origin {
        self.shared.with_state(|state, _| state.origin(receipt))
    }

    fn hand_back(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.tell(|state, now| state.settle(receipt, now, |_, _| Verdict::HandBack))
    }

    fn publish(&self, unit: Unit) -> Confirmation {
        self.tell(|state, _| state.publish(unit))
    }

    fn read_depth(&self, of: DepthOf) -> Option<DepthReading> {
        Some(self.tell(|state, _| state.read_depth(of)))
    }

    fn hands_back(&self) -> bool {
        true
    }

    fn stop_receiving(&self) {
        self.tell(|state, _| state.stop_receiving());
    }

    fn close(&self, within: Duration) -> Option<Confirmation> {
        Some(self.tell(|state, now| state.close(now, within)))
    }

    fn attach_metrics(&self, cx: FeedMetricsCtx) {
        let meter = if cx.per_partition_detail {
            cx.meter.with("feed", self.name().to_owned())
        } else {
            cx.meter
        };
        *self.shared.meter.lock() = Some(meter);
    }
}

fn after_failure(section: &FeedSection, attempt: u32, reason: &str, retry: Retry) -> Verdict {
    let is_last = retry == Retry::Never || attempt >= section.attempt_cap;
    match retry {
        Retry::Uncounted(delay) => Verdict::Postpone(delay),
        _ if is_last && section.skip_dead_letters => Verdict::Skip(reason.to_owned()),
        _ if is_last => Verdict::Bury(reason.to_owned()),
        Retry::After(delay) => Verdict::Retry(delay),
        _ => {
            let doubled = section.backoff.saturating_mul(2_u32.saturating_pow(attempt - 1));
            let delay = doubled.min(section.max_backoff.max(section.backoff));
            let chance = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
            Verdict::Retry(delay.mul_f64(1.0 - chance / 2.0))
        }
    }
}

impl<Q: Queue + 'static> Drop for Pump<Q> {
    fn drop(&mut self) {
        self.tell(State::abandon);
    }
}

impl<Q: Queue + 'static> fmt::Debug for Pump<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pump")
            .field("backend", &self.backend())
            .field("feed", &self.name())
            .finish_non_exhaustive()
    }
}
