use std::time::Duration;

use super::{Burial, MAX_ANSWER_BYTES, Shelf, Stage};
use crate::{Claim, Claimed, Lease, Ticket};

/// The most units that one claim moves on from each timed stage. The next claim moves more.
pub const MAX_MOVED: usize = 1000;

/// The stages that end when their time comes.
pub const TIMED: [Stage; 5] =
    [Stage::Delayed, Stage::Overdue, Stage::OverdueAlone, Stage::Held, Stage::HeldAlone];

/// Does [`Queue::claim`](crate::Queue::claim), all but filling in the news.
pub fn claim<S: Shelf>(shelf: &mut S, claim: &Claim, now_ms: i64) -> Result<Claimed, S::Error> {
    let mut claimed = Claimed { buried: pass_time(shelf, claim, now_ms)?, ..Claimed::default() };
    let suspects = shelf.first(Stage::Suspect, 0, 2)?;
    let (candidates, stage) = match suspects[..] {
        [suspect, ..] if claim.takes_lapsed() => {
            if suspects.len() == 1 {
                // Those who are draining for it may go on.
                shelf.announce()?;
            }
            claimed.is_alone = true;
            (vec![suspect], Stage::HeldAlone)
        }
        _ => (shelf.first(Stage::Ready, 0, claim.max)?, Stage::Held),
    };
    claimed.wants_idle_claimant = suspects.len() > usize::from(claimed.is_alone);

    let mut bytes = 0;
    for (number, mut state) in candidates {
        (state.attempts, state.fence) = (state.attempts.saturating_add(1), state.fence + 1);
        shelf.save(number, state.until(stage, now_ms, claim.lease), None)?;
        let (unit, _) = shelf.unit(number)?;
        bytes += unit.body.len();
        claimed.leases.push(Lease {
            ticket: Ticket { number, fence: state.fence },
            unit,
            attempt: state.attempts,
        });
        if bytes >= MAX_ANSWER_BYTES {
            break;
        }
    }
    for stage in TIMED {
        let first = shelf.first(stage, i64::MAX, 1)?.pop();
        let wait =
            first.map(|(_, state)| Duration::from_millis((state.due_ms - now_ms).max(0) as u64));
        claimed.next_due = claimed.next_due.into_iter().chain(wait).min();
    }
    Ok(claimed)
}

/// Moves on the units whose time has come, and returns how many of them it buried.
fn pass_time<S: Shelf>(shelf: &mut S, claim: &Claim, now_ms: i64) -> Result<u64, S::Error> {
    let mut buried = 0;
    for stage in TIMED {
        for (number, state) in shelf.first(stage, now_ms, MAX_MOVED)? {
            let mut burial = None;
            let next = match stage {
                Stage::Held => state.until(Stage::Overdue, now_ms, claim.grace()),
                Stage::HeldAlone => state.until(Stage::OverdueAlone, now_ms, claim.grace()),
                Stage::OverdueAlone if state.attempts >= claim.attempt_cap => {
                    let reason =
                        "its lease lapsed: the worker that held it alone died or hung".into();
                    burial = Some(Burial { reason, at: now_ms / 1000 });
                    buried += 1;
                    state.at(Stage::Dead)
                }
                Stage::Overdue | Stage::OverdueAlone => state.at(Stage::Suspect),
                _ => state.at(Stage::Ready),
            };
            shelf.save(number, next, burial)?;
        }
    }
    Ok(buried)
}
