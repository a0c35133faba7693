//! The rules of a queue, for those who write an engine.
//!
//! An engine keeps one feed's units in a [`UnitTable`], and calls these functions inside one
//! transaction. Each touches only the units that it is about, so its cost does not grow with the
//! backlog.

mod claim;
mod dead;
mod inspect;
mod leave;
mod push;
mod settle;
mod table;

use std::{ops::RangeInclusive, time::Duration};

pub use self::{
    claim::{MAX_MOVED, TIMED, claim},
    dead::{dead_letters, purge, redrive},
    inspect::{depth, inspect, stages_of},
    leave::cancel,
    push::{Admission, check_push, check_push_once},
    settle::{settle, storable},
    table::{Burial, Content, Stage, State, UnitTable},
};

/// An answer takes no more units once their bodies come to this.
pub const MAX_ANSWER_BYTES: usize = 16 << 20;

/// The most units in one listing.
pub const MAX_LISTED: usize = 1000;

const ANY_TIME: RangeInclusive<i64> = i64::MIN..=i64::MAX;

fn after(now_ms: i64, wait: Duration) -> i64 {
    now_ms.saturating_add(i64::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX))
}
