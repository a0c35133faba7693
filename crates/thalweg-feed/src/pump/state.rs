//! What a pump has been asked, and what it should ask the queue next.

use std::{mem, time::Duration};

use thalweg_wire::limits::MAX_APPEND_BYTES;
use tokio::time::Instant;

use super::{draining::Draining, holdings::Holdings};
use crate::{
    Claim, Claimed, Confirmation, Delivery, DepthOf, DepthReading, FeedError, FeedErrorKind,
    FeedSection, FeedWaker, Origin, Pending, Push, Receipt, Settler, Ticket, Unit, Verdict,
};

const MAX_WAITING_CALLS: usize = 10_000;
const MAX_WAITING_BYTES: usize = MAX_APPEND_BYTES / 2;
/// After an error that may pass, the pause doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));

pub(super) struct State {
    pub(super) section: FeedSection,
    phase: Phase,
    /// Once the pump is dropped: how long what is queued is still sent.
    ends_by: Option<Instant>,
    holdings: Holdings,
    /// How many more deliveries the worker would take, if it has said.
    demand: Option<usize>,
    /// Whether what is held was leased alone.
    is_alone: bool,
    draining: Draining,
    /// When to claim next, news aside. `None` is now.
    claim_at: Option<Instant>,
    news: Option<i64>,
    verdicts: Vec<(Ticket, Verdict)>,
    pushes: Vec<(Push, Settler<()>)>,
    push_bytes: usize,
    depths: Vec<(DepthOf, Settler<u64>)>,
    /// After a failure: how long the pause is, and when it ends.
    pause: Option<(Duration, Instant)>,
    waker: Option<FeedWaker>,
    should_wake: bool,
}

enum Phase {
    NotReceiving,
    Receiving,
    Stopping,
    Closing {
        deadline: Instant,
        settler: Settler<()>,
        /// Whether a round has taken all that was queued before the close.
        is_sent: bool,
    },
    Closed,
    /// Failed for good. Every call gets this error.
    Failed(FeedError),
}

/// The calls of one round, apart from its claim.
#[derive(Default)]
pub(super) struct Outgoing {
    pub(super) verdicts: Vec<(Ticket, Verdict)>,
    pub(super) pushes: Vec<(Push, Settler<()>)>,
    pub(super) depths: Vec<(DepthOf, Settler<u64>)>,
}

/// What to wait for before the next round, besides a call.
pub(super) struct Rest {
    pub(super) until: Option<Instant>,
    pub(super) news: Option<i64>,
}

/// The feed's side.
impl State {
    pub(super) fn new(section: &FeedSection) -> Self {
        Self {
            section: section.clone(),
            phase: Phase::NotReceiving,
            ends_by: None,
            holdings: Holdings::new(section.lease),
            demand: None,
            is_alone: false,
            draining: Draining::default(),
            claim_at: None,
            news: None,
            verdicts: Vec::new(),
            pushes: Vec::new(),
            push_bytes: 0,
            depths: Vec::new(),
            pause: None,
            waker: None,
            should_wake: false,
        }
    }

    /// The waker, if it is to be signalled once the state is unlocked.
    pub(super) fn take_wake(&mut self) -> Option<FeedWaker> {
        mem::take(&mut self.should_wake).then(|| self.waker.clone()).flatten()
    }

    pub(super) fn set_waker(&mut self, waker: FeedWaker) {
        if matches!(self.phase, Phase::NotReceiving | Phase::Closed) {
            self.phase = Phase::Receiving;
        }
        (self.waker, self.should_wake) = (Some(waker), self.holdings.has_buffered());
    }

    pub(super) fn start_receiving(&mut self) {
        if matches!(self.phase, Phase::NotReceiving) {
            self.phase = Phase::Receiving;
        }
    }

    pub(super) fn receive(&mut self, max: usize, now: Instant) -> Result<Vec<Delivery>, FeedError> {
        self.check_open()?;
        let deliveries = self.holdings.deliver(max, now);
        self.demand = self.demand.map(|demand| demand.saturating_sub(deliveries.len()));
        self.should_wake = !deliveries.is_empty() && self.holdings.has_buffered();
        Ok(deliveries)
    }

    /// Returns whether that is a change.
    pub(super) fn set_demand(&mut self, deliveries: usize) -> bool {
        self.demand.replace(deliveries) != Some(deliveries)
    }

    pub(super) fn origin(&self, receipt: Receipt) -> Origin {
        self.holdings.origin(receipt)
    }

    pub(super) fn renew(&mut self, receipt: Receipt, now: Instant) -> Result<(), FeedError> {
        self.check_open()?;
        self.holdings.renew(receipt, now).then_some(()).ok_or_else(FeedError::gone)
    }

    /// `verdict` is given the section and the unit's attempt.
    pub(super) fn settle(
        &mut self,
        receipt: Receipt,
        now: Instant,
        verdict: impl FnOnce(&FeedSection, u32) -> Verdict,
    ) -> Result<(), FeedError> {
        self.check_open()?;
        let held = self.holdings.take(receipt, now).ok_or_else(FeedError::gone)?;
        self.draining.unit_ended(now - held.claimed_at);
        self.verdicts.push((held.ticket, verdict(&self.section, held.attempt)));
        Ok(())
    }

    pub(super) fn publish(&mut self, unit: Unit) -> Confirmation {
        let bytes = self.push_bytes + unit.id.len() + unit.body.len();
        let has_room = self.pushes.len() < MAX_WAITING_CALLS && bytes <= MAX_WAITING_BYTES;
        if let Err(error) =
            unit.check().map_err(Into::into).and_then(|()| self.check_room(has_room))
        {
            return Pending::settled(Err(error));
        }
        let (settler, confirmation) = Pending::channel();
        self.pushes.push((unit.into(), settler));
        self.push_bytes = bytes;
        confirmation
    }

    pub(super) fn read_depth(&mut self, of: DepthOf) -> DepthReading {
        if let Err(error) = self.check_room(self.depths.len() < MAX_WAITING_CALLS) {
            return Pending::settled(Err(error));
        }
        let (settler, reading) = Pending::channel();
        self.depths.push((of, settler));
        reading
    }

    pub(super) fn stop_receiving(&mut self) {
        if matches!(self.phase, Phase::NotReceiving | Phase::Receiving) {
            self.phase = Phase::Stopping;
            self.verdicts.extend(self.holdings.release(false));
        }
    }

    pub(super) fn close(&mut self, now: Instant, within: Duration) -> Confirmation {
        if let Err(error) = self.check_open() {
            return Pending::settled(Err(error));
        }
        let (settler, confirmation) = Pending::channel();
        let deadline = now + within.min(Duration::from_hours(24));
        self.phase = Phase::Closing { deadline, settler, is_sent: false };
        self.demand = None;
        self.verdicts.extend(self.holdings.release(true));
        confirmation
    }

    /// Closes without handing back what was received.
    pub(super) fn abandon(&mut self, now: Instant) {
        self.stop_receiving();
        self.holdings.release(true);
        self.ends_by = Some(now + crate::STOP_RESERVE);
    }

    fn check_open(&self) -> Result<(), FeedError> {
        match &self.phase {
            Phase::Failed(error) => Err(error.clone()),
            Phase::Closing { .. } | Phase::Closed => Err(FeedError::closed()),
            _ => Ok(()),
        }
    }

    fn check_room(&self, has_room: bool) -> Result<(), FeedError> {
        if let Phase::Failed(error) = &self.phase {
            return Err(error.clone());
        }
        let full = || {
            FeedError::new(
                FeedErrorKind::Retryable,
                "the feed's buffer is full; wait for earlier calls",
            )
        };
        has_room.then_some(()).ok_or_else(full)
    }
}

/// The task's side.
impl State {
    /// Whether more is buffered than the worker now wants.
    pub(super) fn has_surplus(&self) -> bool {
        self.demand.is_some_and(|demand| self.holdings.buffered() > demand)
    }

    pub(super) fn release_surplus(&mut self) {
        self.verdicts.extend(self.holdings.release_beyond(self.demand.unwrap_or(usize::MAX)));
    }

    pub(super) fn outgoing(&mut self, now: Instant) -> Outgoing {
        if self.is_paused(now) {
            return Outgoing::default();
        }
        if let Phase::Closing { is_sent, .. } = &mut self.phase {
            *is_sent = true;
        }
        let held = self.holdings.len();
        self.verdicts.extend(self.holdings.review(now));
        if held > 0 && self.holdings.len() == 0
            || !self.verdicts.is_empty()
            || !self.pushes.is_empty()
        {
            // What this round does may make units ready, or make us fit to take one alone.
            self.claim_at = None;
        }
        if !self.depths.is_empty() {
            // Each reading cuts the wait for news short. If they came faster than the queue's poll, that
            // wait would never end.
            self.claim_at = None;
        }
        self.push_bytes = 0;
        Outgoing {
            verdicts: mem::take(&mut self.verdicts),
            pushes: mem::take(&mut self.pushes),
            depths: mem::take(&mut self.depths),
        }
    }

    pub(super) fn settled(
        &mut self,
        verdicts: Vec<(Ticket, Verdict)>,
        answer: Result<Vec<Ticket>, FeedError>,
        now: Instant,
    ) {
        match answer {
            Ok(stale) => {
                self.pause = None;
                self.holdings.lose(stale);
            }
            Err(error) => {
                // Sending them again is safe: any that did take effect are stale the second time.
                // Of a unit's renewals only the last matters, so an outage does not pile them up.
                let mut renewed = std::collections::HashSet::new();
                let mut again: Vec<_> = verdicts.into_iter().rev().collect();
                again.retain(|(ticket, verdict)| {
                    !matches!(verdict, Verdict::Renew(_)) || renewed.insert(*ticket)
                });
                self.verdicts.splice(..0, again.into_iter().rev());
                self.failed(error, now);
            }
        }
    }

    pub(super) fn next_claim(&mut self, now: Instant) -> Option<Claim> {
        let FeedSection { lease, attempt_cap, .. } = self.section;
        let is_due = !self.is_paused(now) && self.claim_at.is_none_or(|at| at <= now);
        // Until its verdicts are stored, the queue still has us holding those units.
        if !(is_due && self.has_room() && self.verdicts.is_empty()) {
            return None;
        }
        // While it drains it still asks, for nothing, to hear if another has taken the lapsed unit.
        let is_draining = self.draining.until(self.holdings.oldest(), now).is_some();
        let max = if is_draining { 0 } else { self.room() };
        Some(Claim::new(max, lease, attempt_cap).idle(self.holdings.len() == 0))
    }

    pub(super) fn claimed(
        &mut self,
        claim: Claim,
        asked_at: Instant,
        answer: Result<Claimed, FeedError>,
        now: Instant,
    ) {
        let claimed = match answer {
            Ok(claimed) => claimed,
            Err(error) => return self.failed(error, now),
        };
        (self.pause, self.news, self.is_alone) = (None, Some(claimed.news), claimed.is_alone);
        self.draining.set_wanted(claimed.wants_idle_claimant);
        if claim.max == 0 {
            // If the drain is over, the next claim is due at once.
            let until = self.draining.until(self.holdings.oldest(), now);
            self.claim_at = until.map(|until| until.min(now + self.section.lease));
            return;
        }
        if claimed.leases.is_empty() {
            // At least once a lease, in case news is lost or the queue's clock jumps.
            let wait = claimed.next_due.unwrap_or(Duration::MAX);
            self.claim_at = Some(now + wait.clamp(Duration::from_millis(1), self.section.lease));
            return;
        }
        self.claim_at = None;
        claimed.leases.into_iter().for_each(|lease| self.holdings.add(lease, asked_at));
        match self.phase {
            Phase::Receiving => self.should_wake = true,
            _ => self.verdicts.extend(self.holdings.release(false)),
        }
    }

    pub(super) fn heard_news(&mut self) {
        (self.claim_at, self.news) = (None, None);
    }

    pub(super) fn failed(&mut self, error: FeedError, now: Instant) {
        if error.kind == FeedErrorKind::Retryable {
            let pause = self.pause.map_or(PAUSES.0, |(pause, _)| (pause * 2).min(PAUSES.1));
            self.pause = Some((pause, now + pause));
        } else {
            let error = FeedError::new(FeedErrorKind::Fatal, error.reason);
            self.enter(Phase::Failed(error.clone()), Err(error));
            self.holdings.release(true);
            self.pushes.clear();
            self.depths.clear();
            self.should_wake = true;
        }
    }

    /// Ends a round. Returns `None` once the pump is done.
    pub(super) fn rest(&mut self, now: Instant) -> Option<Rest> {
        match self.phase {
            Phase::Closing { is_sent: true, .. } if self.verdicts.is_empty() => {
                self.enter(Phase::Closed, Ok(()));
            }
            Phase::Closing { deadline, .. } if now >= deadline => {
                let reason = "the queue did not answer in time, so units will come again";
                self.enter(Phase::Closed, Err(FeedError::new(FeedErrorKind::Retryable, reason)));
            }
            _ => {}
        }
        let has_calls =
            !(self.verdicts.is_empty() && self.pushes.is_empty() && self.depths.is_empty())
                || matches!(self.phase, Phase::Closing { .. });
        let is_done = self.ends_by.is_some_and(|deadline| !has_calls || now >= deadline);
        if is_done || matches!(self.phase, Phase::Failed(_)) {
            return None;
        } else if self.is_paused(now) {
            return Some(Rest { until: self.pause.map(|(_, until)| until), news: None });
        }
        let claim_at = self.has_room().then(|| self.claim_at.unwrap_or(now));
        let until = [has_calls.then_some(now), claim_at, self.holdings.next_review()]
            .into_iter()
            .flatten()
            .min();
        Some(Rest { until, news: self.news.filter(|_| self.has_room()) })
    }

    fn has_room(&self) -> bool {
        matches!(self.phase, Phase::Receiving) && self.room() > 0
    }

    fn room(&self) -> usize {
        let most = if self.is_alone { 1 } else { self.section.most_held() };
        let wanted = self.demand.unwrap_or(usize::MAX).saturating_sub(self.holdings.buffered());
        most.saturating_sub(self.holdings.len()).min(wanted)
    }

    fn is_paused(&self, now: Instant) -> bool {
        self.pause.is_some_and(|(_, until)| now < until)
    }

    /// Ends the work, and answers a close that is under way.
    fn enter(&mut self, phase: Phase, answer: Result<(), FeedError>) {
        if let Phase::Closing { settler, .. } = mem::replace(&mut self.phase, phase) {
            settler.settle(answer);
        }
        self.verdicts.clear();
    }
}
