use super::{Burial, Shelf, Stage, State};
use crate::{Ticket, Verdict};

const MAX_REASON_BYTES: usize = 4 << 10;

/// Does [`Queue::settle`](crate::Queue::settle).
pub fn settle<S: Shelf>(
    shelf: &mut S,
    verdicts: &[(Ticket, Verdict)],
    now_ms: i64,
) -> Result<Vec<Ticket>, S::Error> {
    let mut stale = Vec::new();
    for &(ticket @ Ticket { number, fence }, ref verdict) in verdicts {
        let current = shelf.state(number)?.filter(|state| state.fence == fence);
        let (state, held, handed_back) = match current {
            Some(state @ State { stage: Stage::Held | Stage::Overdue, .. }) => {
                (state, Stage::Held, Stage::Ready)
            }
            Some(state @ State { stage: Stage::HeldAlone | Stage::OverdueAlone, .. }) => {
                (state, Stage::HeldAlone, Stage::Suspect)
            }
            _ => {
                stale.push(ticket);
                continue;
            }
        };
        match verdict {
            Verdict::Done => shelf.remove(number),
            Verdict::Renew(lease) => shelf.save(number, state.until(held, now_ms, *lease), None),
            Verdict::HandBack => {
                let attempts = state.attempts.saturating_sub(1);
                shelf.save(number, State { attempts, ..state.at(handed_back) }, None)
            }
            Verdict::Retry(delay) => shelf.save(number, state.waiting(now_ms, *delay), None),
            Verdict::Bury(reason) => {
                let burial = Burial { reason: storable(reason), at: now_ms / 1000 };
                shelf.save(number, state.at(Stage::Dead), Some(burial))
            }
        }?;
    }
    if verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::HandBack | Verdict::Retry(_)))
    {
        shelf.announce()?;
    }
    Ok(stale)
}

/// A reason that no engine can refuse, since refusing it would wedge the unit.
pub fn storable(reason: &str) -> String {
    reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].replace('\0', "?")
}
