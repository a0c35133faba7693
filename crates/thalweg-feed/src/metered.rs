use std::{
    collections::HashMap,
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

use thalweg_wire::Mutex;

use crate::{
    Confirmation, Delivery, DepthOf, DepthReading, Feed, FeedError, FeedErrorKind, FeedMetricsCtx,
    FeedWaker, Meter, Origin, Receipt, Retry, Unit,
};

impl Meter {
    fn count_units(&self, outcome: &'static str, count: usize) {
        self.with("outcome", outcome).increment("thalweg_feed_units_total", count as u64);
    }

    fn count_error(&self, call: &'static str, error: &FeedError) {
        let meter = self.with("call", call).with("kind", error.kind.to_string());
        meter.increment("thalweg_feed_errors_total", 1);
    }
}

/// Any feed, with metrics. They bear the labels of the pipeline that runs on it.
///
/// | Metric | Further labels |
/// |---|---|
/// | `thalweg_feed_units_total` | `outcome`: `received`, `acknowledged`, `failed`, `handed_back`, `lost`, `published` |
/// | `thalweg_feed_errors_total` | `call`, `kind` |
/// | `thalweg_feed_units_held` | |
/// | `thalweg_feed_unit_seconds`, from receiving to settling | `outcome` |
/// | `thalweg_feed_depth` and `thalweg_feed_dead_letters`, as last read | |
///
/// A publish or a reading counts when its caller sees the answer.
pub struct Metered {
    feed: Arc<dyn Feed>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    meter: Meter,
    received_at: HashMap<Receipt, Instant>,
}

impl Metered {
    /// Wraps `feed`.
    pub fn new(feed: Arc<dyn Feed>) -> Self {
        Self { feed, state: Mutex::default() }
    }

    fn meter(&self) -> Meter {
        self.state.lock().meter.clone()
    }

    /// Records a call on a receipt. `outcome` is what its success means for the unit, if anything.
    fn record(
        &self,
        call: &'static str,
        receipt: Receipt,
        outcome: Option<&'static str>,
        result: Result<(), FeedError>,
    ) -> Result<(), FeedError> {
        let State { meter, received_at } = &mut *self.state.lock();
        let outcome = match &result {
            Ok(()) => outcome,
            Err(error) => {
                meter.count_error(call, error);
                (error.kind != FeedErrorKind::Retryable).then_some("lost")
            }
        };
        if let Some(outcome) = outcome
            && let Some(start) = received_at.remove(&receipt)
        {
            meter.count_units(outcome, 1);
            meter.with("outcome", outcome).record("thalweg_feed_unit_seconds", start.elapsed());
            meter.adjust("thalweg_feed_units_held", -1.0);
        }
        result
    }
}

#[deny(clippy::missing_trait_methods)]
impl Feed for Metered {
    fn backend(&self) -> &str {
        self.feed.backend()
    }

    fn section(&self) -> Option<crate::FeedSection> {
        self.feed.section()
    }

    fn set_waker(&self, waker: FeedWaker) {
        self.feed.set_waker(waker);
    }

    fn receive(&self, max: usize) -> Result<Vec<Delivery>, FeedError> {
        let deliveries = self
            .feed
            .receive(max)
            .inspect_err(|error| self.meter().count_error("receive", error))?;
        let (State { meter, received_at }, now) = (&mut *self.state.lock(), Instant::now());
        received_at.extend(deliveries.iter().map(|delivery| (delivery.receipt, now)));
        meter.count_units("received", deliveries.len());
        meter.adjust("thalweg_feed_units_held", deliveries.len() as f64);
        Ok(deliveries)
    }

    fn renew(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.record("renew", receipt, None, self.feed.renew(receipt))
    }

    fn acknowledge(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.record("acknowledge", receipt, Some("acknowledged"), self.feed.acknowledge(receipt))
    }

    fn fail(&self, receipt: Receipt, reason: &str) -> Result<(), FeedError> {
        self.record("fail", receipt, Some("failed"), self.feed.fail(receipt, reason))
    }

    fn fail_with(&self, receipt: Receipt, reason: &str, retry: Retry) -> Result<(), FeedError> {
        let outcome = if matches!(retry, Retry::Uncounted(_)) { "handed_back" } else { "failed" };
        self.record("fail", receipt, Some(outcome), self.feed.fail_with(receipt, reason, retry))
    }

    fn set_demand(&self, deliveries: usize) {
        self.feed.set_demand(deliveries);
    }

    fn origin(&self, receipt: Receipt) -> Origin {
        self.feed.origin(receipt)
    }

    fn hand_back(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.record("hand_back", receipt, Some("handed_back"), self.feed.hand_back(receipt))
    }

    fn publish(&self, unit: Unit) -> Confirmation {
        let meter = self.meter();
        self.feed.publish(unit).observed(move |answer| match answer {
            Ok(()) => meter.count_units("published", 1),
            Err(error) => meter.count_error("publish", error),
        })
    }

    fn read_depth(&self, of: DepthOf) -> Option<DepthReading> {
        let meter = self.meter();
        Some(self.feed.read_depth(of)?.observed(move |answer| match (answer, of) {
            (Ok(count), DepthOf::Feed) => meter.set("thalweg_feed_depth", *count as f64),
            (Ok(count), DepthOf::DeadLetters) => {
                meter.set("thalweg_feed_dead_letters", *count as f64)
            }
            (Err(error), _) => meter.count_error("read_depth", error),
        }))
    }

    fn hands_back(&self) -> bool {
        self.feed.hands_back()
    }

    fn stop_receiving(&self) {
        self.feed.stop_receiving();
    }

    fn close(&self, within: Duration) -> Option<Confirmation> {
        let (meter, held) = (self.meter(), std::mem::take(&mut self.state.lock().received_at));
        meter.adjust("thalweg_feed_units_held", -(held.len() as f64));
        let count = move |answer: &Result<(), FeedError>| {
            answer.as_ref().err().into_iter().for_each(|error| meter.count_error("close", error))
        };
        Some(self.feed.close(within)?.observed(count))
    }

    fn attach_metrics(&self, cx: FeedMetricsCtx) {
        self.state.lock().meter = cx.meter.clone();
        self.feed.attach_metrics(cx);
    }
}

impl fmt::Debug for Metered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metered").field("backend", &self.backend()).finish_non_exhaustive()
    }
}
