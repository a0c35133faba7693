use super::{Burial, Stage, State, UnitTable, leave};
use crate::{Ticket, Verdict};

const MAX_REASON_BYTES: usize = 4 << 10;

/// Does [`Queue::settle`](crate::Queue::settle).
pub fn settle<S: UnitTable>(
    table: &mut S,
    verdicts: &[(Ticket, Verdict)],
    now_ms: i64,
) -> Result<Vec<Ticket>, S::Error> {
    let burial = |reason: &str| Some(Burial { reason: storable(reason), at: now_ms / 1000 });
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
        let uncounted = State { attempts: state.attempts.saturating_sub(1), ..state };
        match verdict {
            Verdict::Done => leave::remove(table, number, state),
            Verdict::Renew(lease) => table.save(number, state.until(held, now_ms, *lease), None),
            Verdict::HandBack => table.save(number, uncounted.at(handed_back), None),
            Verdict::Postpone(delay) => table.save(number, uncounted.waiting(now_ms, *delay), None),
            Verdict::Retry(delay) => table.save(number, state.waiting(now_ms, *delay), None),
            Verdict::Bury(reason) => table.save(number, state.at(Stage::Dead), burial(reason)),
            Verdict::Skip(reason) => {
                leave::pass_key_on(table, number, state)?;
                let state = State { has_key: false, ..state.at(Stage::Dead) };
                table.save(number, state, burial(reason))
            }
        }?;
    }
    if verdicts.iter().any(|(_, verdict)| verdict.requeues()) {
        table.wake_claimants()?;
    }
    Ok(stale)
}

/// A reason that no engine can refuse, since refusing it would wedge the unit.
pub fn storable(reason: &str) -> String {
    reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].replace('\0', "?")
}
