use std::{sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use thalweg_feed::{
    Confirmation, Delivery, DepthOf, DepthReading, Feed, FeedError, FeedMetricsCtx, FeedWaker,
    Origin, Pending, Receipt, Retry, Unit,
};

use super::{Call, Method, State};

/// The feed's half of [`scripted_feed`](crate::scripted_feed). Its backend's key is `scripted`.
#[derive(Debug)]
pub struct ScriptedFeed(pub(super) Arc<Mutex<State>>);

impl ScriptedFeed {
    /// The state, if the call is not refused and its receipt is held. All but a renewal let it go.
    fn holding(
        &self,
        method: Method,
        call: Call,
        receipt: Receipt,
    ) -> Result<MutexGuard<'_, State>, FeedError> {
        let mut state = self.0.lock();
        state.admit(method, call)?;
        if !state.held.contains(&receipt) {
            state.gone.push(receipt);
            return Err(FeedError::gone());
        } else if method != Method::Renew {
            state.held.remove(&receipt);
        }
        Ok(state)
    }
}

/// Signals the waker if a delivery is ready, once the state is unlocked.
pub(super) fn wake_if_ready(state: MutexGuard<'_, State>) {
    let waker = state.waker.clone().filter(|_| !state.ready.is_empty() && !state.is_stopping);
    drop(state);
    waker.inspect(|waker| waker.wake());
}

impl Feed for ScriptedFeed {
    fn backend(&self) -> &str {
        "scripted"
    }

    fn set_waker(&self, waker: FeedWaker) {
        let mut state = self.0.lock();
        state.calls.push(Call::SetWaker);
        state.waker = Some(waker);
        if std::mem::take(&mut state.is_closed) {
            state.is_stopping = false;
        }
        wake_if_ready(state);
    }

    fn receive(&self, max: usize) -> Result<Vec<Delivery>, FeedError> {
        let mut state = self.0.lock();
        state.admit(Method::Receive, Call::Receive(max))?;
        let count = if state.is_stopping { 0 } else { max.min(state.ready.len()) };
        state.demand = state.demand.map(|demand| demand.saturating_sub(count));
        let receipts: Vec<_> = state.ready.drain(..count).collect();
        state.held.extend(&receipts);
        let deliveries = receipts.iter().map(|receipt| state.scripted[receipt].clone()).collect();
        if count > 0 {
            wake_if_ready(state);
        }
        Ok(deliveries)
    }

    fn renew(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.holding(Method::Renew, Call::Renew(receipt), receipt)
            .map(|mut state| state.renewed.push(receipt))
    }

    fn acknowledge(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.holding(Method::Acknowledge, Call::Acknowledge(receipt), receipt)
            .map(|mut state| state.acknowledged.push(receipt))
    }

    fn fail(&self, receipt: Receipt, reason: &str) -> Result<(), FeedError> {
        let state = self.holding(Method::Fail, Call::Fail(receipt, reason.to_owned()), receipt);
        state.map(|mut state| state.failed.push((receipt, reason.to_owned())))
    }

    fn fail_with(&self, receipt: Receipt, reason: &str, retry: Retry) -> Result<(), FeedError> {
        let call = Call::FailWith(receipt, reason.to_owned(), retry);
        self.holding(Method::Fail, call, receipt).map(|mut state| match retry {
            Retry::Uncounted(_) => state.handed_back.push(receipt),
            _ => state.failed.push((receipt, reason.to_owned())),
        })
    }

    fn set_demand(&self, deliveries: usize) {
        self.0.lock().demand = Some(deliveries);
    }

    fn origin(&self, receipt: Receipt) -> Origin {
        let state = self.0.lock();
        state
            .origins
            .get(&receipt)
            .filter(|_| state.held.contains(&receipt))
            .cloned()
            .unwrap_or_default()
    }

    fn hand_back(&self, receipt: Receipt) -> Result<(), FeedError> {
        self.holding(Method::HandBack, Call::HandBack(receipt), receipt)
            .map(|mut state| state.handed_back.push(receipt))
    }

    fn publish(&self, unit: Unit) -> Confirmation {
        let mut state = self.0.lock();
        let (settler, confirmation) = Pending::channel();
        let admitted = state.admit(Method::Publish, Call::Publish(unit.clone()));
        match admitted.and_then(|()| Ok(unit.check()?)) {
            Ok(()) if state.holds_publishes => state.held_publishes.push_back((unit, settler)),
            answer => settler.settle(answer.map(|()| state.published.push(unit))),
        }
        confirmation
    }

    fn read_depth(&self, of: DepthOf) -> Option<DepthReading> {
        let mut state = self.0.lock();
        let answer =
            state.admit(Method::ReadDepth, Call::ReadDepth(of)).map(|()| state.depths[of as usize]);
        answer.transpose().map(Pending::settled)
    }

    fn hands_back(&self) -> bool {
        self.0.lock().hands_back
    }

    fn stop_receiving(&self) {
        let mut state = self.0.lock();
        state.calls.push(Call::StopReceiving);
        state.is_stopping = true;
    }

    fn close(&self, within: Duration) -> Option<Confirmation> {
        let mut state = self.0.lock();
        let answer = state.admit(Method::Close, Call::Close(within));
        if answer.is_ok() {
            state.held.clear();
            state.is_stopping = true;
            state.is_closed = true;
        }
        Some(Pending::settled(answer))
    }

    fn attach_metrics(&self, cx: FeedMetricsCtx) {
        self.0.lock().calls.push(Call::AttachMetrics(cx));
    }
}
