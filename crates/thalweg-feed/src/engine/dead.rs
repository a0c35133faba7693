use super::{Content, MAX_ANSWER_BYTES, MAX_LISTED, Stage, State, UnitTable, leave};
use crate::{DeadLetter, DeadLetters};

/// Does [`Queue::dead_letters`](crate::Queue::dead_letters).
pub fn dead_letters<S: UnitTable>(
    table: &mut S,
    after: i64,
    limit: usize,
) -> Result<Vec<DeadLetter>, S::Error> {
    let (mut letters, mut bytes) = (Vec::new(), 0);
    for (number, State { attempts, .. }) in table.dead_after(after, limit.min(MAX_LISTED))? {
        let Content { unit, key, burial, .. } = table.content(number)?;
        let burial = burial.unwrap_or_default();
        bytes += unit.body.len();
        letters.push(DeadLetter {
            number,
            unit,
            key,
            reason: burial.reason,
            attempts,
            buried_at: burial.at,
        });
        if bytes >= MAX_ANSWER_BYTES {
            break;
        }
    }
    Ok(letters)
}

/// Does [`Queue::redrive`](crate::Queue::redrive).
pub fn redrive<S: UnitTable>(table: &mut S, which: &DeadLetters) -> Result<u64, S::Error> {
    let count = take_dead_letters(table, which, |table, number, state| {
        table.save(number, State { attempts: 0, ..state.at(Stage::Ready) }, None)
    })?;
    if count > 0 {
        table.wake_claimants()?;
    }
    Ok(count)
}

/// Does [`Queue::purge`](crate::Queue::purge).
pub fn purge<S: UnitTable>(table: &mut S, which: &DeadLetters) -> Result<u64, S::Error> {
    take_dead_letters(table, which, leave::remove)
}

/// Has `take` each chosen dead letter out of that stage.
fn take_dead_letters<S: UnitTable>(
    table: &mut S,
    which: &DeadLetters,
    take: impl Fn(&mut S, i64, State) -> Result<(), S::Error>,
) -> Result<u64, S::Error> {
    let mut count = 0;
    match which {
        DeadLetters::Numbered(numbers) => {
            for &number in numbers {
                if let Some(state) = table.state(number)?.filter(|state| state.stage == Stage::Dead)
                {
                    take(table, number, state)?;
                    count += 1;
                }
            }
        }
        DeadLetters::All => {
            while let Some(page) =
                Some(table.dead_after(0, MAX_LISTED)?).filter(|page| !page.is_empty())
            {
                count += page.len() as u64;
                page.into_iter().try_for_each(|(number, state)| take(table, number, state))?;
            }
        }
    }
    Ok(count)
}
