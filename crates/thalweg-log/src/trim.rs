use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use thalweg_wire::Pattern;

/// A request to remove the oldest events of some streams.
///
/// Each stream remembers its *floor*, the offset of the last event that it lost. Unless it is
/// forced, a trim keeps all that some consumer has yet to commit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trim {
    /// The streams to trim.
    pub pattern: Pattern,
    /// Which of their events go.
    pub cutoff: Cutoff,
    /// Whether to remove events that a consumer has yet to commit.
    pub force: bool,
}

/// Where a [`Trim`] ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cutoff {
    /// At this offset, inclusive.
    Through(i64),
    /// At the last event known to be at least this old. Times are whole seconds, so an event may
    /// outlive its age by up to a second.
    OlderThan(Duration),
}

impl Trim {
    /// Removes matching events up to and including `offset`.
    pub fn through(pattern: Pattern, offset: i64) -> Self {
        Self { pattern, cutoff: Cutoff::Through(offset), force: false }
    }

    /// Removes matching events that were published more than `age` ago.
    pub fn older_than(pattern: Pattern, age: Duration) -> Self {
        Self { pattern, cutoff: Cutoff::OlderThan(age), force: false }
    }

    /// Passes consumers, whose next read is then [`Error::Trimmed`](crate::Error::Trimmed).
    #[must_use]
    pub fn force(mut self, force: bool) -> Self {
        self.force = force;
        self
    }
}

/// What a [`Trim`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Trimmed {
    /// How many events it removed.
    pub events: u64,
    /// The consumers for whose sake it kept events that were due to go.
    pub held_by: BTreeSet<String>,
    /// The consumers that it passed by force, and how many events each has lost to it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub overtaken: BTreeMap<String, u64>,
}
