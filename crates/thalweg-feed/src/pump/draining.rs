//! When a busy worker takes no new units, so as to become idle for one that has lapsed.
//!
//! A lapsed unit goes only to a worker that holds nothing. One that never drained would leave it waiting
//! for as long as there is a backlog. One that always did would leave its other slots unused for as long
//! as its longest job. So a worker drains only while it expects all that it holds to end soon, judging by
//! the units that have ended since it heard of the lapse.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Default)]
pub(super) struct Draining {
    /// While a lapsed unit waits: how long a unit may have been held, and still be waited for.
    patience: Option<Duration>,
}

impl Draining {
    /// Notes what a claim was told.
    pub(super) fn set_wanted(&mut self, is_wanted: bool) {
        self.patience = is_wanted.then(|| self.patience.unwrap_or_default());
    }

    /// A unit that outlasts the patience at least doubles it, so in the end a drain is seen through.
    pub(super) fn unit_ended(&mut self, held_for: Duration) {
        self.patience = self.patience.map(|patience| patience.max(2 * held_for));
    }

    /// Until when to take no units, given when the oldest of those in hand was claimed.
    pub(super) fn until(&self, oldest: Option<Instant>, now: Instant) -> Option<Instant> {
        let until = oldest? + self.patience?;
        (now < until).then_some(until)
    }
}
