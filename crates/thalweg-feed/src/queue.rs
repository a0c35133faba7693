use std::time::Duration;

use async_trait::async_trait;
use auto_impl::auto_impl;
use serde::{Deserialize, Serialize};

use crate::{FeedError, Guarantees, Unit};

/// What an engine provides: named feeds, each of which exists once something is pushed to it.
/// `thalweg-testkit` checks an implementation against these rules.
#[async_trait]
#[auto_impl(Arc)]
pub trait Queue: Send + Sync {
    /// The backend's key, such as `sqlite`.
    fn backend(&self) -> &str;

    /// Which of the rules below it keeps in full.
    async fn guarantees(&self) -> Result<Guarantees, FeedError> {
        Ok(Guarantees::FULL)
    }

    /// Stores all the units or none. They may come to 64 MiB.
    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<(), FeedError>;

    /// Leases units, oldest first. Each claim of a unit counts as an attempt.
    ///
    /// A lease that has run out is first only marked overdue, for [`Claim::grace`], so that a
    /// renewal which was held up along with the claim still wins. After that it has lapsed.
    ///
    /// Any of the units that a dead worker held may have killed it. So a lapsed unit is next leased
    /// *alone*, to a claimant that holds nothing else, and only a lapse while alone can bury it.
    /// Until it is taken, other claimants get other units, and are told that it waits.
    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError>;

    /// Applies verdicts, and returns the tickets that were stale. Those have had no effect.
    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError>;

    /// Waits until there may be more to claim than when [`Claimed::news`] was `news`, other than
    /// through the passing of time. It may return early.
    async fn wait_for_news(&self, feed: &str, news: i64) -> Result<(), FeedError>;

    /// Counts a feed's units.
    async fn depth(&self, feed: &str) -> Result<Depth, FeedError>;

    /// The names of the feeds, in order.
    async fn feeds(&self) -> Result<Vec<String>, FeedError>;

    /// Up to `limit` dead letters numbered above `after`, in order. There are none only at the end.
    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError>;

    /// Makes dead letters ready again, with no attempts counted. Returns how many.
    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError>;

    /// Deletes dead letters. Returns how many.
    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError>;
}

/// A unit to store. One made with `into()` is ready at once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Push {
    /// The unit.
    pub unit: Unit,
    /// How long before it is ready.
    pub delay: Duration,
}

impl Push {
    /// A unit that is ready only after `delay`.
    pub fn delayed(unit: Unit, delay: Duration) -> Self {
        Self { unit, delay }
    }
}

impl From<Unit> for Push {
    fn from(unit: Unit) -> Self {
        Self::delayed(unit, Duration::ZERO)
    }
}

/// A request for units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// The most units to lease. Fewer come if their bodies are large.
    pub max: usize,
    /// For how long.
    pub lease: Duration,
    /// The attempts after which a unit that lapses alone is buried.
    pub attempt_cap: u32,
    /// Whether the claimant holds no unit. If it is then leased one alone, it must claim no more
    /// until that is settled.
    pub is_idle: bool,
}

impl Claim {
    /// A claim by someone who holds nothing.
    pub fn new(max: usize, lease: Duration, attempt_cap: u32) -> Self {
        Self { max, lease, attempt_cap, is_idle: true }
    }

    /// Says whether the claimant holds nothing.
    #[must_use]
    pub fn idle(mut self, is_idle: bool) -> Self {
        self.is_idle = is_idle;
        self
    }

    /// For engines: whether a lapsed unit may be leased to it.
    pub fn takes_lapsed(&self) -> bool {
        self.is_idle && self.max > 0
    }

    /// How long an overdue lease can still be renewed: one more lease, but at most two seconds.
    pub fn grace(&self) -> Duration {
        self.lease.min(Duration::from_secs(2))
    }
}

/// The answer to a [`Claim`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claimed {
    /// The units, oldest first.
    pub leases: Vec<Lease>,
    /// Whether the one unit is leased alone.
    pub is_alone: bool,
    /// Whether a lapsed unit waits for a claimant that holds nothing. One that is always busy should
    /// let what it holds run out, once that will not take long.
    pub wants_idle_claimant: bool,
    /// How many lapsed units the claim buried.
    pub buried: u64,
    /// When a delay or a lease next runs out, if any will.
    pub next_due: Option<Duration>,
    /// What to give [`Queue::wait_for_news`].
    pub news: i64,
}

/// A unit that was claimed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lease {
    /// What settles it.
    pub ticket: Ticket,
    /// The unit.
    pub unit: Unit,
    /// Which attempt this is, counted from 1.
    pub attempt: u32,
}

impl Lease {
    /// For engines: this attempt at a unit.
    pub fn new(ticket: Ticket, unit: Unit, attempt: u32) -> Self {
        Self { ticket, unit, attempt }
    }
}

/// One claim of one unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Ticket {
    /// The unit's number, which no other unit of its feed ever has.
    pub number: i64,
    /// Which of the unit's claims this is. It only ever rises.
    pub fence: i64,
}

/// What is to become of a leased unit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It leaves the feed.
    Done,
    /// Its lease now ends after this long.
    Renew(Duration),
    /// It is ready at once, and this attempt is not counted.
    HandBack,
    /// It failed, and is ready again after this long.
    Retry(Duration),
    /// It failed for the last time. Of the reason, 4 KiB is kept.
    Bury(String),
}

/// A feed's units, by state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Depth {
    /// Waiting for a worker.
    pub ready: u64,
    /// Waiting for their time.
    pub delayed: u64,
    /// Leased. That includes those of a dead worker, until a claim finds them lapsed.
    pub in_flight: u64,
    /// Buried.
    pub dead: u64,
}

impl Depth {
    /// How many units are still to be done: all but the dead.
    pub fn unfinished(&self) -> u64 {
        self.ready + self.delayed + self.in_flight
    }
}

/// A unit that reached the cap.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The unit's number.
    pub number: i64,
    /// The unit.
    pub unit: Unit,
    /// Why its last attempt failed.
    pub reason: String,
    /// How many attempts it had.
    pub attempts: u32,
    /// When it was buried, in Unix seconds.
    pub buried_at: i64,
}

impl DeadLetter {
    /// For engines: a dead letter with these fields.
    pub fn new(number: i64, unit: Unit, reason: String, attempts: u32, buried_at: i64) -> Self {
        Self { number, unit, reason, attempts, buried_at }
    }
}

/// A choice of dead letters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DeadLetters {
    /// All of the feed's.
    All,
    /// Those with these numbers. Any other number is passed over.
    Numbered(Vec<i64>),
}
