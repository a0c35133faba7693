use std::{ops::RangeInclusive, time::Duration};

use super::{ANY_TIME, MAX_ANSWER_BYTES, MAX_LISTED, Stage, UnitTable};
use crate::{Depth, Selection, UnitInfo, UnitStatus};

/// Does [`Queue::inspect`](crate::Queue::inspect).
pub fn inspect<S: UnitTable>(
    table: &mut S,
    which: Selection,
    now_ms: i64,
) -> Result<Vec<UnitInfo>, S::Error> {
    let mut found = Vec::new();
    match which {
        Selection::Number(number) => {
            found.extend(table.state(number)?.map(|state| (number, state)))
        }
        Selection::First(limit, status) => {
            let limit = limit.min(MAX_LISTED);
            for (stage, due_ms) in stages_of(status, now_ms) {
                found.extend(table.first(stage, due_ms, limit - found.len())?);
            }
        }
    }
    let mut units = Vec::new();
    let mut bytes = 0;
    for (number, state) in found {
        let content = table.content(number)?;
        bytes += content.unit.body.len();
        let due_in = (state.due_ms > now_ms).then(|| (state.due_ms - now_ms) as u64);
        units.push(UnitInfo {
            number,
            unit: content.unit,
            status: state.stage.status(due_in.is_none()),
            key: content.key,
            priority: state.priority,
            attempts: state.attempts,
            due_in: due_in.map(Duration::from_millis),
        });
        if bytes >= MAX_ANSWER_BYTES {
            break;
        }
    }
    Ok(units)
}

/// The stages in which units have `status`, each with the due times at which they do.
pub fn stages_of(
    status: UnitStatus,
    now_ms: i64,
) -> impl Iterator<Item = (Stage, RangeInclusive<i64>)> {
    Stage::ALL.into_iter().filter_map(move |stage| {
        match [true, false].map(|is_due| stage.status(is_due) == status) {
            [true, true] => Some((stage, ANY_TIME)),
            [true, false] => Some((stage, i64::MIN..=now_ms)),
            [false, true] => Some((stage, now_ms + 1..=i64::MAX)),
            [false, false] => None,
        }
    })
}

/// Counts a feed's units, given how many in a stage are due by a time.
pub fn depth<E>(
    now_ms: i64,
    is_paused: bool,
    count_due: impl Fn(Stage, i64) -> Result<u64, E>,
) -> Result<Depth, E> {
    let mut depth = Depth { is_paused, ..Depth::default() };
    for stage in Stage::ALL {
        let count = count_due(stage, i64::MAX)?;
        match stage.status(false) {
            UnitStatus::Ready => depth.ready += count,
            UnitStatus::Delayed => {
                let due = count_due(stage, now_ms)?;
                depth.ready += due;
                depth.delayed += count - due;
            }
            UnitStatus::Blocked => depth.blocked += count,
            UnitStatus::InFlight => depth.in_flight += count,
            UnitStatus::Dead => depth.dead += count,
        }
    }
    Ok(depth)
}
