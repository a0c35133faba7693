use super::{Burial, Stage, State, UnitTable};
use crate::{Ticket, Verdict};

const MAX_REASON_BYTES: usize = 4 << 10;

/// Does [`Queue::settle`](crate::Queue::settle).
pub fn settle<S: UnitTable>(
    table: &mut S,
    verdicts: &[(Ticket, Verdict)],
    now_ms: i64,
) -> Result<Vec<Ticket>, S::Error> {
    let mut stale = Vec::new();
    for &(ticket @ Ticket { number, fence }, ref verdict) in verdicts {
        let current = table.state(number)?.filter(|state| state.fence == fence);
        let (state, held, handed_back) = match current {
            Some(state @ State { stage: Stage::Leased | Stage::Overdue, .. }) => {
                (state, Stage::Leased, Stage::Ready)
            }
            Some(state @ State { stage: Stage::LeasedAlone | Stage::OverdueAlone, .. }) => {
                (state, Stage::LeasedAlone, Stage::Suspect)
            }
            _ => {
                stale.push(ticket);
                continue;
            }
        };
        match verdict {
            Verdict::Done => table.remove(number),
            Verdict::Renew(lease) => table.save(number, state.until(held, now_ms, *lease), None),
            Verdict::HandBack => {
                let attempts = state.attempts.saturating_sub(1);
                table.save(number, State { attempts, ..state.at(handed_back) }, None)
            }
            Verdict::Retry(delay) => table.save(number, state.waiting(now_ms, *delay), None),
            Verdict::Bury(reason) => {
                let burial = Burial { reason: storable(reason), at: now_ms / 1000 };
                table.save(number, state.at(Stage::Dead), Some(burial))
            }
        }?;
    }
    if verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::HandBack | Verdict::Retry(_)))
    {
        table.wake_claimants()?;
    }
    Ok(stale)
}

/// A reason that no engine can refuse, since refusing it would wedge the unit.
pub fn storable(reason: &str) -> String {
    reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].replace('\0', "?")
}
