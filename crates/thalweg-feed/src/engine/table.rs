use std::time::Duration;

use crate::Unit;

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
}

impl Stage {
    /// Every stage, in the order of their numbers.
    pub const ALL: [Self; 8] = [
        Self::Ready,
        Self::Delayed,
        Self::Suspect,
        Self::Leased,
        Self::LeasedAlone,
        Self::Overdue,
        Self::OverdueAlone,
        Self::Dead,
    ];
}

/// All that changes about a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// Its stage.
    pub stage: Stage,
    /// When its delay, lease or grace ends, in Unix milliseconds. Zero in the stages that have
    /// none, so that a clock set back cannot hide a unit that is ready.
    pub due_ms: i64,
    /// Its attempts so far, less those handed back.
    pub attempts: u32,
    /// How often it has been claimed.
    pub fence: i64,
}

impl State {
    /// The state of a unit that is pushed now.
    pub fn pushed(now_ms: i64, delay: Duration) -> Self {
        Self { stage: Stage::Ready, due_ms: 0, attempts: 0, fence: 0 }.waiting(now_ms, delay)
    }

    pub(super) fn waiting(self, now_ms: i64, delay: Duration) -> Self {
        if delay.is_zero() {
            self.at(Stage::Ready)
        } else {
            self.until(Stage::Delayed, now_ms, delay)
        }
    }

    pub(super) fn at(self, stage: Stage) -> Self {
        Self { stage, due_ms: 0, ..self }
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

/// One feed's units by their numbers, with an index by stage, due time and number.
pub trait UnitTable {
    /// A failure of the storage.
    type Error;

    /// The first `limit` units in `stage` that are due by `due_ms`, by due time and number.
    fn first(
        &mut self,
        stage: Stage,
        due_ms: i64,
        limit: usize,
    ) -> Result<Vec<(i64, State)>, Self::Error>;

    /// The first `limit` dead letters numbered above `after`.
    fn dead_after(&mut self, after: i64, limit: usize) -> Result<Vec<(i64, State)>, Self::Error>;

    /// A unit's state, if this feed has it.
    fn state(&mut self, number: i64) -> Result<Option<State>, Self::Error>;

    /// A unit that this feed has, and its latest burial if it has had one.
    fn unit(&mut self, number: i64) -> Result<(Unit, Option<Burial>), Self::Error>;

    /// Replaces a unit's state, and its burial if one is given.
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
