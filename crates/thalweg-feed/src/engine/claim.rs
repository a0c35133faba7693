use std::time::Duration;

use super::{ANY_TIME, Burial, Content, MAX_ANSWER_BYTES, Stage, UnitTable};
use crate::{Claim, Claimed, Lease, Ticket};

/// The most units that one claim moves on from each timed stage. The next claim moves more.
pub const MAX_MOVED: usize = 1000;

/// The stages that end when their time comes.
pub const TIMED: [Stage; 5] =
    [Stage::Delayed, Stage::Overdue, Stage::OverdueAlone, Stage::Leased, Stage::LeasedAlone];

/// Does [`Queue::claim`](crate::Queue::claim), all but filling in the news.
pub fn claim<S: UnitTable>(table: &mut S, claim: &Claim, now_ms: i64) -> Result<Claimed, S::Error> {
    let mut claimed = Claimed { buried: pass_time(table, claim, now_ms)?, ..Claimed::default() };
    if table.is_paused() {
        return Ok(claimed);
    }
    let suspects = table.first(Stage::Suspect, ANY_TIME, 2)?;
    let (candidates, stage) = match suspects[..] {
        [suspect, ..] if claim.takes_lapsed() => {
            if suspects.len() == 1 {
                // Those who are draining for it may go on.
                table.wake_claimants()?;
            }
            claimed.is_alone = true;
            (vec![suspect], Stage::LeasedAlone)
        }
        _ => (table.first(Stage::Ready, ANY_TIME, claim.max)?, Stage::Leased),
    };
    claimed.wants_idle_claimant = suspects.len() > usize::from(claimed.is_alone);

    let mut bytes = 0;
    for (number, mut state) in candidates {
        (state.attempts, state.fence) = (state.attempts.saturating_add(1), state.fence + 1);
        table.save(number, state.until(stage, now_ms, claim.lease), None)?;
        let Content { unit, key, parent, .. } = table.content(number)?;
        bytes += unit.body.len();
        claimed.leases.push(Lease {
            ticket: Ticket { number, fence: state.fence },
            unit,
            attempt: state.attempts,
            key,
            parent,
        });
        if bytes >= MAX_ANSWER_BYTES {
            break;
        }
    }
    for stage in TIMED {
        let first = table.first(stage, ANY_TIME, 1)?.pop();
        let wait =
            first.map(|(_, state)| Duration::from_millis((state.due_ms - now_ms).max(0) as u64));
        claimed.next_due = claimed.next_due.into_iter().chain(wait).min();
    }
    Ok(claimed)
}

/// Moves on the units whose time has come, and returns how many of them it buried.
fn pass_time<S: UnitTable>(table: &mut S, claim: &Claim, now_ms: i64) -> Result<u64, S::Error> {
    let mut buried = 0;
    for stage in TIMED {
        for (number, state) in table.first(stage, i64::MIN..=now_ms, MAX_MOVED)? {
            let mut burial = None;
            let next = match stage {
                Stage::Leased => state.until(Stage::Overdue, now_ms, claim.grace()),
                Stage::LeasedAlone => state.until(Stage::OverdueAlone, now_ms, claim.grace()),
                Stage::OverdueAlone if state.attempts >= claim.attempt_cap => {
                    let reason =
                        "its lease lapsed: the worker that held it alone died or hung".into();
                    burial = Some(Burial { reason, at: now_ms / 1000 });
                    buried += 1;
                    state.at(Stage::Dead)
                }
                // Most lapses are a worker's own death, so a first one is taken for that, as long as
                // that leaves an attempt to make alone.
                Stage::Overdue if state.attempts <= 1 && claim.attempt_cap > 2 => {
                    state.at(Stage::Ready)
                }
                Stage::Overdue | Stage::OverdueAlone => state.at(Stage::Suspect),
                _ => state.at(Stage::Ready),
            };
            table.save(number, next, burial)?;
        }
    }
    Ok(buried)
}
