use std::sync::Arc;

use parking_lot::Mutex;
use thalweg_feed::{Delivery, DepthOf, FeedError, FeedErrorKind, Origin, Receipt, Unit};

use super::{Call, Method, State, feed::wake_if_ready};

/// The test's half of [`scripted_feed`](crate::scripted_feed). Clones drive the same feed.
///
/// A method that takes a receipt panics if this script did not make it.
#[derive(Clone, Debug)]
pub struct FeedScript(pub(super) Arc<Mutex<State>>);

/// Driving the feed.
impl FeedScript {
    /// Makes a first delivery of `unit` ready, after those that already are.
    pub fn deliver(&self, unit: Unit) -> Receipt {
        let mut origin = Origin::default();
        origin.number = Some(self.0.lock().scripted.len() as i64 + 1);
        self.deliver_from(origin, unit)
    }

    /// The same, for a unit with this number, key and parent.
    pub fn deliver_from(&self, origin: Origin, unit: Unit) -> Receipt {
        self.make_ready(unit, 1, origin)
    }

    /// Delivers a unit again, under a new receipt, whatever became of the old one. That is now
    /// stale. As in a real feed, an attempt that was handed back or postponed is not counted.
    pub fn redeliver(&self, receipt: Receipt) -> Receipt {
        let Delivery { unit, deliveries, .. } = self.withdraw(receipt);
        let state = self.0.lock();
        let attempt = deliveries + u32::from(!state.handed_back.contains(&receipt));
        let origin = state.origins[&receipt].clone();
        drop(state);
        self.make_ready(unit, attempt, origin)
    }

    /// Moves a unit to the dead letters. Its receipt is now stale.
    pub fn dead_letter(&self, receipt: Receipt) {
        let unit = self.withdraw(receipt).unit;
        self.0.lock().dead_letters.push(unit);
    }

    /// Has the next call of `method` fail with `kind`, and have no effect. Its receipt is not even
    /// looked at. Several refusals of one method are used in turn.
    pub fn refuse_next(&self, method: Method, kind: FeedErrorKind) {
        self.0.lock().refusals.entry(method).or_default().push_back(kind);
    }

    /// Whether publishes wait to be confirmed or rejected. Otherwise each is confirmed at once.
    pub fn hold_publishes(&self, hold: bool) {
        self.0.lock().holds_publishes = hold;
    }

    /// Confirms the oldest held publish, and returns its unit.
    pub fn confirm_publish(&self) -> Option<Unit> {
        self.settle_publish(Ok(()))
    }

    /// Rejects the oldest held publish, and returns its unit.
    pub fn reject_publish(&self, kind: FeedErrorKind) -> Option<Unit> {
        self.settle_publish(Err(FeedError::new(kind, "the script rejected the publish")))
    }

    /// Sets the answer to `read_depth`, which until then is that the feed cannot count.
    pub fn answer_depth(&self, of: DepthOf, count: u64) {
        self.0.lock().depths[of as usize] = Some(count);
    }

    /// Sets what `hands_back` says, which until then is `false`.
    pub fn set_hands_back(&self, hands_back: bool) {
        self.0.lock().hands_back = hands_back;
    }

    fn make_ready(&self, unit: Unit, deliveries: u32, origin: Origin) -> Receipt {
        let mut state = self.0.lock();
        let receipt = Receipt::new(state.scripted.len() as u64 + 1);
        state.scripted.insert(receipt, Delivery { unit, receipt, deliveries });
        state.origins.insert(receipt, origin);
        state.ready.push_back(receipt);
        wake_if_ready(state);
        receipt
    }

    fn withdraw(&self, receipt: Receipt) -> Delivery {
        let mut state = self.0.lock();
        state.held.remove(&receipt);
        state.ready.retain(|ready| *ready != receipt);
        state.scripted.get(&receipt).expect("the receipt is not from this script").clone()
    }

    fn settle_publish(&self, answer: Result<(), FeedError>) -> Option<Unit> {
        let mut state = self.0.lock();
        let (unit, settler) = state.held_publishes.pop_front()?;
        state.published.extend(answer.is_ok().then(|| unit.clone()));
        settler.settle(answer);
        Some(unit)
    }
}

/// What has happened, each list in order.
impl FeedScript {
    /// Every call, whether or not it succeeded.
    pub fn calls(&self) -> Vec<Call> {
        self.0.lock().calls.clone()
    }

    /// How many more deliveries the worker would take, if it has said.
    pub fn demand(&self) -> Option<usize> {
        self.0.lock().demand
    }

    /// The receipts that were acknowledged.
    pub fn acknowledged(&self) -> Vec<Receipt> {
        self.0.lock().acknowledged.clone()
    }

    /// The receipts that were failed, with their reasons.
    pub fn failed(&self) -> Vec<(Receipt, String)> {
        self.0.lock().failed.clone()
    }

    /// The receipts that were handed back or postponed.
    pub fn handed_back(&self) -> Vec<Receipt> {
        self.0.lock().handed_back.clone()
    }

    /// The receipts that were renewed, once for each time.
    pub fn renewed(&self) -> Vec<Receipt> {
        self.0.lock().renewed.clone()
    }

    /// The stale receipts that were used, once for each time.
    pub fn gone(&self) -> Vec<Receipt> {
        self.0.lock().gone.clone()
    }

    /// The units whose publishing was confirmed.
    pub fn published(&self) -> Vec<Unit> {
        self.0.lock().published.clone()
    }

    /// The units that the script has moved to the dead letters.
    pub fn dead_letters(&self) -> Vec<Unit> {
        self.0.lock().dead_letters.clone()
    }
}
