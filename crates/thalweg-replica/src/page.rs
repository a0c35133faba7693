//! Storing the reply to a pull.

use rusqlite::Connection;
use thalweg_log::engine::Clock;
use thalweg_sync::{Catchup, Effect, PullError, Reply, ReplyError, Request, Subscription};

use crate::{Error, Loss, Update, error::Result, records, rows::Rows, writes};

/// Stores a page with all that follows from it. `asked_for` are the table's subscriptions as they were when
/// the request was made.
pub(crate) fn store(
    db: &Connection,
    clock: &Clock,
    catchup: &mut Catchup,
    asked_for: &[Subscription],
    request: &Request,
    reply: Reply,
) -> Result<Update> {
    let table = &request.table;
    let mut update = Update { table: Some(table.clone()), ..Update::default() };
    let mut subscriptions = records::of_table(db, table)?;
    // Another puller has got ahead, or a subscription has changed, so the reply is void.
    if subscriptions != asked_for {
        return Ok(update);
    }
    let step = match catchup.apply(&mut subscriptions, request, reply) {
        Ok(step) => step,
        Err(ReplyError::OtherStore) => return Err(Error::OtherStore(Loss::of(db, |_, _| true)?)),
        Err(error) => return Err(Error::Pull(PullError::new(error))),
    };
    let mut rows = Rows::new(db, table);
    for effect in step.effects {
        if matches!(effect, Effect::Promote { .. }) {
            writes::doubt(db, table)?;
        }
        rows.carry_out(effect, &subscriptions)?;
    }
    for (id, is_held) in step.writes {
        if let Some(write) = writes::confirm(db, table, &id, is_held)? {
            rows.changed.insert(write.scope.clone());
            update.lost.extend((!is_held).then_some(write));
        }
        if !is_held {
            update.lost.extend(writes::take_lack(db, &id)?);
        }
    }
    if let Some(verification) = step.verification {
        let own = rows.checksums(&verification, &subscriptions)?;
        update.mismatched = verification.conclude(own, &mut subscriptions);
    }
    // Last, since the page and its checksums begin where the request did.
    for subscription in &mut subscriptions {
        records::advance_first_key(db, clock, subscription)?;
    }
    subscriptions.retain(|one| !one.is_spent());
    rows.tidy(asked_for, &subscriptions)?;
    records::replace(db, asked_for, &subscriptions)?;
    (update.rows, update.changed, update.notices) = (rows.received, rows.changed, step.notices);
    Ok(update)
}
