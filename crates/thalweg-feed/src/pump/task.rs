//! Carrying a pump's calls to its queue.

use std::sync::Arc;

use futures_util::{FutureExt, TryFutureExt, future::OptionFuture};
use thalweg_wire::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

use super::state::{Outgoing, Rest, State};
use crate::{DepthOf, FeedError, FeedErrorKind, FeedSection, Meter, Push, Queue, Settler, Verdict};

pub(super) struct Shared<Q> {
    pub(super) queue: Q,
    pub(super) feed: String,
    pub(super) kick: Notify,
    pub(super) meter: Mutex<Option<Meter>>,
    state: Mutex<State>,
    /// Held through each round, so that rounds never overlap.
    turn: tokio::sync::Mutex<()>,
}

impl<Q: Queue> Shared<Q> {
    pub(super) fn new(queue: Q, feed: String, section: &FeedSection) -> Self {
        let (kick, meter, turn) = Default::default();
        Self { queue, feed, kick, meter, state: Mutex::new(State::new(section)), turn }
    }

    pub(super) fn with_state<T>(&self, change: impl FnOnce(&mut State, Instant) -> T) -> T {
        let mut state = self.state.lock();
        let answer = change(&mut state, Instant::now());
        let waker = state.take_wake();
        drop(state);
        waker.inspect(|waker| waker.wake());
        answer
    }

    pub(super) async fn run(self: Arc<Self>) {
        loop {
            let turn = self.turn.lock().await;
            let Some(Rest { until, news }) = self.round().await else { return };
            drop(turn);
            if until.is_some_and(|until| until <= Instant::now()) {
                // A timer would round this up to a millisecond.
                tokio::task::yield_now().await;
                continue;
            }
            let news =
                OptionFuture::from(news.map(|news| self.queue.wait_for_news(&self.feed, news)));
            tokio::select! {
                () = self.kick.notified() => {}
                Some(()) = OptionFuture::from(until.map(sleep_until)) => {}
                Some(heard) = news => self.with_state(|state, now| match heard {
                    Ok(()) => state.heard_news(),
                    Err(error) => state.failed(error, now),
                }),
            }
        }
    }

    /// Does a round at once, for a queue that never waits. If one is under way, the task follows
    /// up.
    pub(super) fn work_now(&self) {
        if let Ok(_turn) = self.turn.try_lock() {
            self.with_state(|state, _| state.heard_news());
            self.round().now_or_never();
        }
    }

    /// Verdicts go first, so that the depth and the claim that follow reflect them.
    async fn round(&self) -> Option<Rest> {
        let Outgoing { verdicts, pushes, depths } = self.with_state(State::outgoing);
        if !verdicts.is_empty() {
            let answer = self.call("settle", self.queue.settle(&self.feed, verdicts.clone())).await;
            if let Ok(stale) = &answer {
                let buried = verdicts.iter().filter(|(ticket, verdict)| {
                    matches!(verdict, Verdict::Bury(_) | Verdict::Skip(_))
                        && !stale.contains(ticket)
                });
                self.count_buried(buried.count() as u64);
            }
            self.with_state(|state, now| state.settled(verdicts, answer, now));
        }
        if !pushes.is_empty() {
            self.push(pushes).await;
        }
        if !depths.is_empty() {
            let answer = self.call("depth", self.queue.depth(&self.feed)).await;
            for (of, settler) in depths {
                settler.settle(answer.clone().map(|depth| match of {
                    DepthOf::Feed => depth.unfinished(),
                    DepthOf::DeadLetters => depth.dead,
                }));
            }
        }
        if let Some(claim) = self.with_state(State::next_claim) {
            let asked_at = Instant::now();
            let answer = self.call("claim", self.queue.claim(&self.feed, claim)).await;
            self.count_buried(answer.as_ref().map_or(0, |claimed| claimed.buried));
            self.with_state(|state, now| state.claimed(claim, asked_at, answer, now));
        }
        // Where handing back costs an attempt, the units wait here for the worker instead.
        if self.with_state(|state, _| state.has_surplus())
            && self.queue.guarantees().await.is_ok_and(|keeps| keeps.hands_back_free)
        {
            self.with_state(|state, _| state.release_surplus());
        }
        self.with_state(State::rest)
    }

    /// One unit that the queue can never take must not get those beside it refused.
    async fn push(&self, pushes: Vec<(Push, Settler<()>)>) {
        let push = |units| self.call("push", self.queue.push(&self.feed, units)).map_ok(drop);
        let answer = push(pushes.iter().map(|(unit, _)| unit.clone()).collect()).await;
        let is_refused = answer.as_ref().is_err_and(|error| error.kind == FeedErrorKind::Refused);
        let tries_singly = is_refused && pushes.len() > 1;
        for (unit, settler) in pushes {
            settler.settle(if tries_singly { push(vec![unit]).await } else { answer.clone() });
        }
    }

    async fn call<T>(
        &self,
        name: &'static str,
        call: impl Future<Output = Result<T, FeedError>>,
    ) -> Result<T, FeedError> {
        let start = Instant::now();
        let answer = call.await;
        if let Err(error) = &answer {
            tracing::warn!(feed = self.feed, call = name, %error, "the queue failed");
        }
        if let Some(meter) = self.meter.lock().as_ref().map(|meter| meter.with("call", name)) {
            meter.record("thalweg_feed_queue_seconds", start.elapsed());
            if let Err(error) = &answer {
                meter
                    .with("kind", error.kind.to_string())
                    .increment("thalweg_feed_queue_errors_total", 1);
            }
        }
        answer
    }

    fn count_buried(&self, count: u64) {
        if let Some(meter) = self.meter.lock().as_ref().filter(|_| count > 0) {
            meter.increment("thalweg_feed_buried_total", count);
        }
    }
}
