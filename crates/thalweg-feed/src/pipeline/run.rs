//! One run of a pipeline: a loop that parks until something happens, and the order of stopping.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::future::OptionFuture;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{Instant, sleep_until, timeout, timeout_at},
};

use super::{
    Failure, Pipeline, PipelineError, Summary,
    batches::Batches,
    handler::{Begun, Member},
    handling::{self, Phase},
    ledger::Ledger,
};
use crate::{
    DepthOf, DepthReading, Feed, FeedError, FeedErrorKind, FeedWaker, STOP_RESERVE, engine,
};

/// The target under which they are logged.
const FAILURES: &str = "thalweg_feed::failures";

/// The wait before a `Retryable` call is repeated, and between looks at whether a feed is empty.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Run<T> {
    pipeline: Pipeline<T>,
    ledger: Ledger,
    woken: Arc<Notify>,
    /// Whether the feed may have something, so that a receive is no spin.
    may_receive: bool,
    is_stopping: bool,
    /// One that was cancelled has no outcome.
    handlers: JoinSet<(Member, Option<Result<T, Failure>>)>,
    batches: Batches<T>,
    /// At most one.
    commits: JoinSet<(Vec<Member>, Result<(), Failure>)>,
    renew_at: Instant,
    retry_at: Option<Instant>,
    depth: Option<DepthReading>,
    is_empty: bool,
}

impl<T: Send + 'static> Run<T> {
    pub(super) fn new(pipeline: Pipeline<T>, feed: Arc<dyn Feed>) -> Self {
        let woken = Arc::new(Notify::new());
        let to_wake = woken.clone();
        // First, or the feed would begin by claiming all that it may hold.
        feed.set_demand(0);
        feed.set_waker(FeedWaker::new(move || to_wake.notify_one()));
        Self {
            pipeline,
            ledger: Ledger::new(feed),
            woken,
            may_receive: true,
            is_stopping: false,
            handlers: JoinSet::new(),
            batches: Batches::new(),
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
        let mut deadline = Instant::now() + drain;

        self.is_stopping = true;
        feed.stop_receiving();
        self.ledger.signal(Phase::Stopping);

        self.turn_until(deadline - reserve, |run| run.handlers.is_empty() || run.ledger.is_broken)
            .await;

        // A unit is handed back only as its handler ends, so that no other worker can run it beside that.
        self.ledger.signal(Phase::Cancelled);
        self.turn_until(Instant::now() + reserve / 5, |run| run.handlers.is_empty()).await;

        self.pipeline.section.commit_interval = Duration::ZERO;
        self.batches.hurry();
        let is_settled = |run: &Self| run.ledger.len() == run.ledger.running().count();
        self.turn_until(deadline - reserve / 5, is_settled).await;

        if !self.handlers.is_empty() {
            tracing::warn!("the stop waits for handlers that block, or that have kept their jobs");
            while !self.handlers.is_empty() {
                self.turn().await;
            }
            deadline = deadline.max(Instant::now() + reserve);
            self.turn_until(deadline - reserve / 5, is_settled).await;
        }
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
        // Read first. If the rest ended just after the receive, nothing else might end the wait.
        let resting_until = self.batches.resting_until();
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
        let commit_at = self.batches.due_at().filter(|_| self.commits.is_empty());
        let timer = [renew_at, commit_at, self.retry_at, resting_until].into_iter().flatten().min();
        tokio::select! {
            biased;
            Some(()) = OptionFuture::from(timer.map(sleep_until)) => self.tick(),
            Some(Ok((batch, outcome))) = self.commits.join_next() => self.committed(&batch, outcome),
            Some(Ok((member, outcome))) = self.handlers.join_next() => self.handled(member, outcome),
            Some(count) = OptionFuture::from(self.depth.as_mut()) => self.counted(count),
            () = self.woken.notified() => self.may_receive = true,
            () = self.pipeline.handler.opened() => {}
        }
    }

    /// How many more units it could begin now.
    fn room(&self) -> usize {
        if self.batches.resting_until().is_some() {
            return 0;
        }
        let section = &self.pipeline.section;
        (section.concurrency - self.handlers.len()).min(section.most_held() - self.ledger.len())
    }

    fn tell_demand(&self) {
        let wanted = self.room().saturating_add(self.pipeline.section.prefetch);
        self.ledger.feed.set_demand(wanted.min(self.pipeline.handler.window()));
    }

    fn receive(&mut self) {
        if self.is_stopping {
            return;
        }
        self.tell_demand();
        let room = self.room();
        if !self.may_receive || room == 0 || self.pipeline.handler.window() == 0 {
            return;
        }
        let mut begun = Vec::new();
        let received = self.pipeline.handler.receive(&*self.ledger.feed, room, &mut begun);
        begun.into_iter().for_each(|begun| self.start(begun));
        // The feed signals again if that has left any.
        self.may_receive = matches!(received, Ok(false));
        match received {
            Ok(_) => self.tell_demand(),
            Err(error) => match error.kind {
                FeedErrorKind::Retryable | FeedErrorKind::Gone => self.retry_soon(),
                _ => self.ledger.break_off(error),
            },
        }
    }

    fn start(&mut self, Begun { member, phase, work }: Begun<T>) {
        if self.ledger.len() == 0 {
            self.renew_at = Instant::now() + self.pipeline.section.lease / 3;
        }
        let attempt = handling::attempt(work, self.pipeline.section.handler_timeout, phase.clone());
        self.ledger.started(member.receipt, phase);
        self.handlers.spawn(async move { (member, attempt.await) });
    }

    fn handled(&mut self, member: Member, outcome: Option<Result<T, Failure>>) {
        let receipt = member.receipt;
        if let Some(Err(failure)) = &outcome {
            let pipeline = &self.pipeline.name;
            tracing::warn!(
                target: FAILURES,
                pipeline,
                unit = member.name.id,
                number = member.name.number,
                reason = engine::storable(&failure.reason),
                "a handler failed"
            );
        }
        match outcome {
            None => self.ledger.give_back(receipt),
            Some(Ok(result)) if self.pipeline.commit.is_some() && self.ledger.holds(receipt) => {
                self.ledger.produced(receipt);
                self.batches.add(member, result, &self.pipeline.section);
            }
            Some(outcome) => self.ledger.conclude(receipt, outcome.map(drop)),
        }
    }

    fn commit_if_due(&mut self) {
        if let Some(commit) = &self.pipeline.commit
            && self.commits.is_empty()
            && let Some((batch, results)) = self.batches.take(|receipt| self.ledger.holds(receipt))
        {
            let committing =
                handling::contained(commit(results), self.pipeline.section.handler_timeout);
            self.commits.spawn(async move { (batch, committing.await) });
        }
    }

    fn committed(&mut self, batch: &[Member], outcome: Result<(), Failure>) {
        let outcome = outcome.inspect(|()| self.batches.succeeded(batch)).map_err(|failure| {
            let pipeline = &self.pipeline.name;
            tracing::warn!(
                target: FAILURES,
                pipeline,
                units = batch.len(),
                reason = engine::storable(&failure.reason),
                "a commit failed"
            );
            self.batches.failed(batch, failure, &self.pipeline.section)
        });
        batch.iter().for_each(|member| self.ledger.conclude(member.receipt, outcome.clone()));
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
        let is_idle = self.ledger.len() == 0 && self.retry_at.is_none();
        if self.pipeline.until_empty && is_idle && !self.is_stopping && self.depth.is_none() {
            self.depth = self.ledger.feed.read_depth(DepthOf::Feed);
            self.is_empty = self.depth.is_none() && !self.may_receive;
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
