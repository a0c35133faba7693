use std::time::Duration;

use async_trait::async_trait;
use auto_impl::auto_impl;
use serde::{Deserialize, Serialize};

use crate::{FeedError, Guarantees, Push, Pushed, Selection, Unit, UnitInfo};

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

    /// Stores all the units or none. They may come to 64 MiB. The answer has one item for each.
    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<Vec<Pushed>, FeedError>;

    /// A push that is safe to repeat. The feed keeps the highest `sequence` that it has had from each `sender`,
    /// and stores units only for a higher one. It returns `false` for a lower one.
    ///
    /// A backend that leaves this as it is keeps nothing, and stores them each time.
    async fn push_once(
        &self,
        feed: &str,
        _sender: &str,
        _sequence: i64,
        units: Vec<Push>,
    ) -> Result<bool, FeedError> {
        self.push(feed, units).await.map(|_| true)
    }

    /// Leases units, by priority and then oldest first. Each claim of a unit counts as an attempt.
    ///
    /// A lease that has run out is first only marked overdue, for [`Claim::grace`], so that a
    /// renewal which was held up along with the claim still wins. After that it has lapsed.
    ///
    /// Any of the units that a dead worker held may have killed it. So only a lapse while *alone*
    /// can bury one. A unit that lapses on its first attempt is simply ready again, if the cap is 3 or
    /// more. After any other lapse it is leased alone, to a claimant that holds nothing else.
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

    /// Shows units, and changes nothing.
    async fn inspect(&self, _feed: &str, _which: Selection) -> Result<Vec<UnitInfo>, FeedError> {
        Err(FeedError::unsupported(self.backend(), "show units"))
    }

    /// Deletes those of these units that are waiting. Returns how many.
    async fn cancel(&self, _feed: &str, _numbers: Vec<i64>) -> Result<u64, FeedError> {
        Err(FeedError::unsupported(self.backend(), "cancel a unit"))
    }

    /// Pauses a feed, or resumes it. A paused feed takes pushes and verdicts, and leases nothing.
    async fn set_paused(&self, _feed: &str, _is_paused: bool) -> Result<(), FeedError> {
        Err(FeedError::unsupported(self.backend(), "pause a feed"))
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
    #[doc(hidden)]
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
    /// The units, in the order in which to begin them.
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
    /// The key that it was pushed with.
    pub key: Option<String>,
    /// The offset of its cause, if it was pushed with one.
    pub parent: Option<i64>,
}

impl Lease {
    /// For engines: this attempt at a unit.
    pub fn new(ticket: Ticket, unit: Unit, attempt: u32) -> Self {
        Self { ticket, unit, attempt, key: None, parent: None }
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
    /// It is ready after this long, and this attempt is not counted.
    Postpone(Duration),
    /// It failed, and is ready again after this long.
    Retry(Duration),
    /// It failed for the last time. Of the reason, 4 KiB is kept.
    Bury(String),
    /// The same, and it loses its key, whose later units go on without it.
    Skip(String),
}

impl Verdict {
    /// For engines: whether the unit waits again after it.
    #[doc(hidden)]
    pub fn requeues(&self) -> bool {
        matches!(self, Self::HandBack | Self::Postpone(_) | Self::Retry(_))
    }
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
    /// Waiting for an earlier unit of their key.
    pub blocked: u64,
    /// Whether the feed is paused.
    pub is_paused: bool,
}

impl Depth {
    /// How many units are ready, delayed or in flight. Once there are none, any that are blocked wait
    /// behind dead letters, and no worker can get to them.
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
    /// The key that it holds up.
    pub key: Option<String>,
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
        Self { number, unit, key: None, reason, attempts, buried_at }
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
