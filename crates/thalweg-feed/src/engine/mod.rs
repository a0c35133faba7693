//! The rules of a queue, for those who write an engine.
//!
//! An engine keeps one feed's units in a [`UnitTable`], and calls these functions inside one
//! transaction. Each touches only the units that it is about, so its cost does not grow with the
//! backlog.

mod claim;
mod dead;
mod settle;
mod table;

use std::time::Duration;

use thalweg_wire::{check_name, limits};

pub use self::{
    claim::{MAX_MOVED, TIMED, claim},
    dead::{dead_letters, purge, redrive},
    settle::{settle, storable},
    table::{Burial, Stage, State, UnitTable},
};
use crate::{Depth, Push};

/// An answer takes no more units once their bodies come to this.
pub const MAX_ANSWER_BYTES: usize = 16 << 20;

/// The most dead letters in one answer.
pub const MAX_DEAD_LETTERS: usize = 1000;

/// Refuses a feed's name or units that are not acceptable.
pub fn check_push(feed: &str, units: &[Push]) -> Result<(), thalweg_wire::Error> {
    check_name("feed name", feed)?;
    units.iter().try_for_each(|push| push.unit.check())?;
    let bytes = units.iter().map(|push| push.unit.id.len() + push.unit.body.len()).sum();
    limits::check("the push", bytes, limits::MAX_APPEND_BYTES, "bytes")
}

/// Counts a feed's units, given how many in a stage are due by a time.
pub fn depth<E>(now_ms: i64, count_due: impl Fn(Stage, i64) -> Result<u64, E>) -> Result<Depth, E> {
    let mut depth = Depth::default();
    for stage in Stage::ALL {
        let count = count_due(stage, i64::MAX)?;
        match stage {
            Stage::Ready | Stage::Suspect => depth.ready += count,
            Stage::Delayed => {
                let due = count_due(stage, now_ms)?;
                (depth.ready, depth.delayed) = (depth.ready + due, count - due);
            }
            Stage::Dead => depth.dead = count,
            _ => depth.in_flight += count,
        }
    }
    Ok(depth)
}

fn after(now_ms: i64, wait: Duration) -> i64 {
    now_ms.saturating_add(i64::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX))
}
