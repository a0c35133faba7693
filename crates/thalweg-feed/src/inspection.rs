use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use crate::Unit;

/// Where a unit is, as an operator sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum UnitStatus {
    /// Waiting for a worker.
    Ready,
    /// Waiting for its time, or for its next attempt.
    Delayed,
    /// Waiting for an earlier unit of its key.
    Blocked,
    /// Leased to a worker.
    InFlight,
    /// Buried.
    Dead,
}

impl UnitStatus {
    /// Every status, those nearest to being done first.
    pub const ALL: [Self; 5] =
        [Self::InFlight, Self::Ready, Self::Delayed, Self::Blocked, Self::Dead];
}

impl fmt::Display for UnitStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ready => "ready",
            Self::Delayed => "delayed",
            Self::Blocked => "blocked",
            Self::InFlight => "in_flight",
            Self::Dead => "dead",
        })
    }
}

/// Which units [`Queue::inspect`](crate::Queue::inspect) shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// The one with this number. There is none once it is done, cancelled or purged.
    Number(i64),
    /// So many of those with this status, up to 1,000, from the front of their line. Fewer come if their
    /// bodies are large.
    First(usize, UnitStatus),
}

/// A unit, and how it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnitInfo {
    /// Its number.
    pub number: i64,
    /// The unit.
    pub unit: Unit,
    /// Where it is.
    pub status: UnitStatus,
    /// Its key.
    pub key: Option<String>,
    /// Its priority.
    pub priority: i16,
    /// How many attempts it has begun.
    pub attempts: u32,
    /// How long until its delay or its lease ends.
    pub due_in: Option<Duration>,
}

impl UnitInfo {
    /// For engines: a unit that has had no attempt, and has nothing else to tell.
    pub fn new(number: i64, unit: Unit, status: UnitStatus) -> Self {
        Self { number, unit, status, key: None, priority: 0, attempts: 0, due_in: None }
    }
}
