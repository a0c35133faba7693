use std::{ops::RangeInclusive, time::Duration};

use crate::{Push, Unit, UnitStatus};

/// Where a unit is in its life. The numbers are stored, and do not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// Waiting for any claim.
    Ready = 0,
    /// Waiting for its time.
    Delayed = 1,
    /// It lapsed, and waits for a claimant that holds nothing.
    Suspect = 2,
    /// Leased.
    Leased = 3,
    /// Leased to a worker that holds nothing else.
    LeasedAlone = 4,
    /// Was leased, and its lease has run out.
    Overdue = 5,
    /// Was leased alone, and its lease has run out.
    OverdueAlone = 6,
    /// Buried.
    Dead = 7,
    /// Waiting for an earlier unit of its key.
    Blocked = 8,
}

impl Stage {
    /// Every stage, in the order of their numbers.
    pub const ALL: [Self; 9] = [
        Self::Ready,
        Self::Delayed,
        Self::Suspect,
        Self::Leased,
        Self::LeasedAlone,
        Self::Overdue,
        Self::OverdueAlone,
        Self::Dead,
        Self::Blocked,
    ];

    /// Whether a unit in it is yet to run, and is in nobody's hands.
    pub fn is_waiting(self) -> bool {
        !matches!(self.status(false), UnitStatus::InFlight | UnitStatus::Dead)
    }

    pub(super) fn status(self, is_due: bool) -> UnitStatus {
        match self {
            Self::Delayed if !is_due => UnitStatus::Delayed,
            Self::Ready | Self::Delayed | Self::Suspect => UnitStatus::Ready,
            Self::Blocked => UnitStatus::Blocked,
            Self::Dead => UnitStatus::Dead,
            Self::Leased | Self::LeasedAlone | Self::Overdue | Self::OverdueAlone => {
                UnitStatus::InFlight
            }
        }
    }
}

/// All that the rules need to know of a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// Its stage.
    pub stage: Stage,
    /// When its delay, lease or grace ends, in Unix milliseconds. Zero in the stages that have
    /// none, so that a clock set back cannot hide a unit that is ready. For one that is
    /// ready it is the priority negated, so that the one index also gives the order of claims.
    pub due_ms: i64,
    /// Its attempts so far, less those handed back.
    pub attempts: u32,
    /// How often it has been claimed.
    pub fence: i64,
    /// Its priority.
    pub priority: i16,
    /// Whether it has a place in the line of a key.
    pub has_key: bool,
}

impl State {
    /// The state of a unit that is pushed now.
    pub fn pushed(now_ms: i64, Push { delay, priority, key, .. }: &Push) -> Self {
        let (priority, has_key) = (*priority, key.is_some());
        Self { stage: Stage::Ready, due_ms: 0, attempts: 0, fence: 0, priority, has_key }
            .waiting(now_ms, *delay)
    }

    pub(super) fn waiting(self, now_ms: i64, delay: Duration) -> Self {
        if delay.is_zero() {
            self.at(Stage::Ready)
        } else {
            self.until(Stage::Delayed, now_ms, delay)
        }
    }

    pub(super) fn at(self, stage: Stage) -> Self {
        let due_ms = if stage == Stage::Ready { -i64::from(self.priority) } else { 0 };
        Self { stage, due_ms, ..self }
    }

    pub(super) fn until(self, stage: Stage, now_ms: i64, wait: Duration) -> Self {
        Self { stage, due_ms: super::after(now_ms, wait), ..self }
    }
}

/// Why and when a unit was buried.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Burial {
    /// At most 4 KiB, and without NUL.
    pub reason: String,
    /// Unix seconds.
    pub at: i64,
}

/// The rest of what is stored of a unit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Content {
    /// The unit.
    pub unit: Unit,
    /// Its key, for as long as its state [has one](State::has_key).
    pub key: Option<String>,
    /// Its unique key.
    pub unique_key: Option<String>,
    /// The offset of its cause.
    pub parent: Option<i64>,
    /// Its latest burial, if it has had one.
    pub burial: Option<Burial>,
}

impl From<Push> for Content {
    fn from(Push { unit, key, unique_key, parent, .. }: Push) -> Self {
        Self { unit, key, unique_key, parent, burial: None }
    }
}

/// One feed's units by their numbers, with an index by stage, due time and number, and one by key and number.
pub trait UnitTable {
    /// A failure of the storage.
    type Error;

    /// The first `limit` units in `stage` whose due times are in `due_ms`, by due time and number.
    fn first(
        &mut self,
        stage: Stage,
        due_ms: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, State)>, Self::Error>;

    /// The first `limit` dead letters numbered above `after`.
    fn dead_after(&mut self, after: i64, limit: usize) -> Result<Vec<(i64, State)>, Self::Error>;

    /// A unit's state, if this feed has it.
    fn state(&mut self, number: i64) -> Result<Option<State>, Self::Error>;

    /// The content of a unit that this feed has.
    fn content(&mut self, number: i64) -> Result<Content, Self::Error>;

    /// The unit that follows this one among those of its key.
    fn next_of_key(&mut self, number: i64) -> Result<Option<(i64, State)>, Self::Error>;

    /// Whether the feed is paused.
    fn is_paused(&self) -> bool;

    /// Replaces a unit's state, and its burial if one is given. Only with a burial can it lose its key.
    fn save(
        &mut self,
        number: i64,
        state: State,
        burial: Option<Burial>,
    ) -> Result<(), Self::Error>;

    /// Deletes a unit.
    fn remove(&mut self, number: i64) -> Result<(), Self::Error>;

    /// Notes that waiting claimants should look again.
    fn wake_claimants(&mut self) -> Result<(), Self::Error>;
}
