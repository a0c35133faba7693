//! One run of a pipeline: a loop that parks until something happens, and the order of stopping.

use std::{mem, pin::pin, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep_until, timeout, timeout_at},
};

use super::{
    Failure, Pipeline, PipelineError, Summary,
    ledger::{Ledger, Settlement},
};
use crate::{
    Delivery, DepthOf, DepthReading, Feed, FeedError, FeedErrorKind, FeedWaker, Receipt,
    STOP_RESERVE,
};

/// The wait before a `Retryable` call is repeated, and between looks at whether a feed is empty.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Run<T> {
    pipeline: Pipeline<T>,
    ledger: Ledger,
    woken: Arc<Notify>,
    /// Whether the feed may have something, so that a receive is no spin.
    may_receive: bool,
    is_stopping: bool,
    handlers: JoinSet<(Receipt, Result<T, Failure>)>,
    /// Results that await a commit, and when that is due.
    produced: Vec<(Receipt, T)>,
    commit_at: Option<Instant>,
    /// At most one.
    commits: JoinSet<(Vec<Receipt>, Result<(), Failure>)>,
    renew_at: Instant,
    retry_at: Option<Instant>,
    depth: Option<DepthReading>,
    is_empty: bool,
}

impl<T: Send + 'static> Run<T> {
    pub(super) fn new(pipeline: Pipeline<T>, feed: Arc<dyn Feed>) -> Self {
        let woken = Arc::new(Notify::new());
        let to_wake = woken.clone();
        feed.set_waker(FeedWaker::new(move || to_wake.notify_one()));
        Self {
            pipeline,
            ledger: Ledger::new(feed),
            woken,
            may_receive: true,
            is_stopping: false,
            handlers: JoinSet::new(),
            produced: Vec::new(),
            commit_at: None,
            commits: JoinSet::new(),
            renew_at: Instant::now(),
            retry_at: None,
            depth: None,
            is_empty: false,
        }
    }

    pub(super) async fn until(
        mut self,
        stop: impl Future<Output = ()>,
    ) -> Result<Summary, PipelineError> {
        let mut stop = pin!(stop);
        while self.ledger.error.is_none() && !self.is_empty {
            tokio::select! {
                biased;
                () = &mut stop => break,
                () = self.turn() => {}
            }
        }
        self.stop().await;
        self.ledger.summary.lost += self.ledger.len() as u64;
        self.ledger.error.map_or(Ok(self.ledger.summary), Err)
    }

    async fn stop(&mut self) {
        let feed = self.ledger.feed.clone();
        let drain = self.pipeline.section.drain_timeout;
        let reserve = if feed.hands_back() { STOP_RESERVE } else { STOP_RESERVE.min(drain / 5) };
        let deadline = Instant::now() + drain;

        self.is_stopping = true;
        feed.stop_receiving();

        self.turn_until(deadline - reserve, |run| run.handlers.is_empty() || run.ledger.is_broken)
            .await;

        // A handler must have let go of its unit before another worker can take it up.
        self.handlers.abort_all();
        self.turn_until(Instant::now() + reserve / 5, |run| run.handlers.is_empty()).await;
        self.handlers.detach_all();
        for receipt in self.ledger.running() {
            if feed.hands_back() {
                self.ledger.settle(receipt, Settlement::HandBack);
            } else {
                self.ledger.abandon(receipt);
            }
        }

        self.pipeline.section.commit_interval = Duration::ZERO;
        self.commit_at = self.commit_at.map(|_| Instant::now());
        self.turn_until(deadline - reserve / 5, |run| run.ledger.len() == 0).await;
        self.commits.abort_all();

        let left = deadline.saturating_duration_since(Instant::now());
        let late = |_| {
            Err(FeedError::new(
                FeedErrorKind::Retryable,
                "it did not close within the drain timeout",
            ))
        };
        if let Some(closing) = feed.close(left)
            && let Err(error) = timeout(left, closing).await.unwrap_or_else(late)
        {
            self.ledger.break_off(error);
        }
    }

    async fn turn_until(&mut self, deadline: Instant, is_done: impl Fn(&Self) -> bool) {
        while !is_done(self)
            && timeout_at(deadline, self.turn()).await.is_ok()
            && Instant::now() < deadline
        {}
    }

    /// Starts what can be started, then waits for one thing to happen. Cancelling it loses nothing.
    async fn turn(&mut self) {
        self.receive();
        self.commit_if_due();
        self.look_if_empty();
        if !self.is_stopping && (self.is_empty || self.ledger.error.is_some()) {
            return;
        }
        if self.ledger.has_unsettled() {
            self.retry_soon();
        }
        let renew_at = (self.ledger.len() > 0).then_some(self.renew_at);
        let commit_at = self.commit_at.filter(|_| self.commits.is_empty());
        let timer = [renew_at, commit_at, self.retry_at].into_iter().flatten().min();
        tokio::select! {
            biased;
            Some(()) = OptionFuture::from(timer.map(sleep_until)) => self.tick(),
            Some(joined) = self.commits.join_next() => {
                let (receipts, outcome) = joined.unwrap_or((Vec::new(), Ok(())));
                receipts.into_iter().for_each(|receipt| self.ledger.conclude(receipt, outcome.clone()));
            }
            Some(joined) = self.handlers.join_next() => {
                // The only error is a cancellation, which whoever cancelled has dealt with.
                if let Ok((receipt, outcome)) = joined {
                    self.handled(receipt, outcome);
                }
            }
            Some(count) = OptionFuture::from(self.depth.as_mut()) => self.counted(count),
            () = self.woken.notified() => self.may_receive = true,
        }
    }

    fn receive(&mut self) {
        let section = &self.pipeline.section;
        let room =
            (section.concurrency - self.handlers.len()).min(section.max_held - self.ledger.len());
        if !self.may_receive || self.is_stopping || room == 0 {
            return;
        }
        // The feed signals again if this leaves any.
        self.may_receive = false;
        match self.ledger.feed.receive(room) {
            Ok(deliveries) => deliveries.into_iter().for_each(|delivery| self.start(delivery)),
            Err(error) if matches!(error.kind, FeedErrorKind::Retryable | FeedErrorKind::Gone) => {
                self.retry_soon()
            }
            Err(error) => self.ledger.break_off(error),
        }
    }

    fn start(&mut self, delivery: Delivery) {
        if self.ledger.len() == 0 {
            self.renew_at = Instant::now() + self.pipeline.section.lease / 3;
        }
        let (receipt, limit) = (delivery.receipt, self.pipeline.section.handler_timeout);
        let handling = (self.pipeline.handler)(delivery);
        let handler = self.handlers.spawn(async move {
            let Some(limit) = limit else { return (receipt, handling.await) };
            let late = |_| Err(Failure::new(format_args!("timed out after {limit:?}")));
            (receipt, timeout(limit, handling).await.unwrap_or_else(late))
        });
        self.ledger.started(receipt, handler);
    }

    fn handled(&mut self, receipt: Receipt, outcome: Result<T, Failure>) {
        match outcome {
            Ok(result) if self.pipeline.commit.is_some() && self.ledger.holds(receipt) => {
                self.ledger.produced(receipt);
                self.produced.push((receipt, result));
                self.commit_at
                    .get_or_insert(Instant::now() + self.pipeline.section.commit_interval);
            }
            outcome => self.ledger.conclude(receipt, outcome.map(drop)),
        }
    }

    fn commit_if_due(&mut self) {
        let is_full = self.produced.len() >= self.pipeline.section.max_held;
        let is_due = self.commit_at.is_some_and(|at| is_full || at <= Instant::now());
        let Some(commit) =
            self.pipeline.commit.as_ref().filter(|_| is_due && self.commits.is_empty())
        else {
            return;
        };
        self.commit_at = None;
        let produced = mem::take(&mut self.produced).into_iter();
        let (receipts, results): (Vec<_>, Vec<_>) =
            produced.filter(|(receipt, _)| self.ledger.holds(*receipt)).unzip();
        if !receipts.is_empty() {
            let committing = commit(results);
            self.commits.spawn(async move { (receipts, committing.await) });
        }
    }

    fn tick(&mut self) {
        let now = Instant::now();
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            self.may_receive = true;
            self.ledger.settle_again();
        }
        if self.renew_at <= now {
            self.renew_at = now + self.pipeline.section.lease / 3;
            self.ledger.renew_all();
        }
    }

    fn retry_soon(&mut self) {
        self.retry_at.get_or_insert(Instant::now() + PAUSE);
    }

    fn look_if_empty(&mut self) {
        let is_idle = self.ledger.len() == 0 && self.retry_at.is_none() && !self.may_receive;
        if self.pipeline.until_empty && is_idle && !self.is_stopping && self.depth.is_none() {
            self.depth = self.ledger.feed.read_depth(DepthOf::Feed);
            self.is_empty = self.depth.is_none();
        }
    }

    fn counted(&mut self, count: Result<u64, FeedError>) {
        self.depth = None;
        match count {
            Ok(0) if self.ledger.len() == 0 => self.is_empty = true,
            Err(error) if error.kind != FeedErrorKind::Retryable => self.ledger.break_off(error),
            _ => self.retry_soon(),
        }
    }
}
