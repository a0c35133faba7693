//! Sending pending writes.

use std::sync::Arc;

use rusqlite::Connection;
use thalweg_log::engine::Clock;
use thalweg_sync::{PullError, PushReply, PushRequest, Subscription, Transport};

use crate::{
    Editor, Error, LocalWrite, Loss, Replica, Settlement, Update, error::Result, records, writes,
};

pub(crate) type Settler = Arc<dyn Fn(&LocalWrite) -> Settlement + Send + Sync>;

/// Whether there are writes that may be sent now.
pub(crate) fn is_due(db: &Connection) -> Result<bool> {
    if !writes::any_pending(db)? {
        return Ok(false);
    }
    let subscriptions = records::all(db)?;
    // A pull comes first if it may find earlier writes lost, or would tell which store they are meant for.
    for active in subscriptions.iter().filter(|one| one.is_active()) {
        if writes::any_doubted(db, active.table())? {
            return Ok(false);
        }
    }
    let will_learn = subscriptions.iter().any(Subscription::is_active);
    Ok(subscriptions.iter().any(|one| one.store().is_some()) || !will_learn)
}

/// Sends the oldest pending writes, and stores what the server says of them.
pub(crate) async fn send(
    replica: &Replica,
    transport: &dyn Transport,
    max_bytes: usize,
    settler: Settler,
) -> Result<Update> {
    let push = replica.read(move |db| {
        let store = records::all(db)?.iter().find_map(Subscription::store);
        let mut push =
            PushRequest::new(fastrand::u32(..), store, writes::next_pending(db, max_bytes)?);
        push.after = writes::last_taken(db)?;
        Ok(push)
    });
    let push = push.await?;
    let pushed = transport.push(&push).await.map_err(Error::Push)?;
    let replica = replica.clone();
    blocking::unblock(move || {
        replica.write(|db| store(db, &replica.0.clock, &push, pushed, &settler))
    })
    .await
}

fn store(
    db: &Connection,
    clock: &Clock,
    push: &PushRequest,
    pushed: PushReply,
    settler: &Settler,
) -> Result<Update> {
    if pushed.nonce != push.nonce {
        return Err(Error::Push(PullError::new("the server's reply is to another request")));
    } else if push.store.zip(pushed.store).is_some_and(|(meant, answering)| meant != answering) {
        return Err(Error::OtherStore(Loss::of(db, |_, _| true)?));
    } else if let Some(last) = push.after.as_ref().filter(|_| pushed.has_gone_back) {
        return Ok(Update { lost: writes::take_lack(db, last)?, ..Update::default() });
    } else if pushed.verdicts.is_empty() && !push.writes.is_empty() {
        return Err(Error::Push(PullError::new("the server has judged none of them")));
    }
    let mut update = Update::default();
    for (sent, verdict) in push.writes.iter().zip(pushed.verdicts) {
        let Some(local) = writes::take_verdict(db, sent, verdict)? else { continue };
        let Some(rejection) = local.rejection() else {
            update.sent += 1;
            continue;
        };
        // Any other would only be rejected again, without end.
        if !rejection.found.is_empty() {
            Editor::new(db, clock).settle(local.number, settler(&local))?;
        }
        update.rejected.push(local);
    }
    Ok(update)
}
