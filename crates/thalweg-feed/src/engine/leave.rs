//! Taking a unit out of its feed, and letting the next of its key go on.

use super::{Stage, State, UnitTable};

/// Does [`Queue::cancel`](crate::Queue::cancel).
pub fn cancel<S: UnitTable>(table: &mut S, numbers: &[i64]) -> Result<u64, S::Error> {
    let mut count = 0;
    for &number in numbers {
        if let Some(state) = table.state(number)?.filter(|state| state.stage.is_waiting()) {
            remove(table, number, state)?;
            count += 1;
        }
    }
    Ok(count)
}

pub(super) fn remove<S: UnitTable>(
    table: &mut S,
    number: i64,
    state: State,
) -> Result<(), S::Error> {
    pass_key_on(table, number, state)?;
    table.remove(number)
}

/// Only the first unit of a key is ever other than blocked, so a claim never meets the rest.
pub(super) fn pass_key_on<S: UnitTable>(
    table: &mut S,
    number: i64,
    state: State,
) -> Result<(), S::Error> {
    if !state.has_key || state.stage == Stage::Blocked {
        return Ok(());
    }
    if let Some((next, state)) = table.next_of_key(number)? {
        // It keeps its due time, and the next claim makes it ready if that has come.
        table.save(next, State { stage: Stage::Delayed, ..state }, None)?;
        table.wake_claimants()?;
    }
    Ok(())
}
