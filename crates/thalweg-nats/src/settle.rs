//! Verdicts, each confirmed by the server.

use std::time::Duration;

use async_nats::{Subject, jetstream::AckKind};
use futures::{StreamExt, TryStreamExt, stream};
use thalweg_feed::{FeedError, Ticket, Verdict};

use crate::{
    NatsQueue,
    claim::after,
    feed::{Feed, Part, passing},
    message::Message,
};

/// How long a unit waits whose dead letter could not be stored.
const UNBURIED_WAIT: Duration = Duration::from_secs(10);

/// A delivery that this handle has leased out.
#[derive(Clone)]
pub(crate) struct Leased {
    /// Where its verdict goes.
    pub(crate) address: Subject,
    pub(crate) attempt: u32,
    /// Counted from before the server was asked, so it comes before the server's own deadline.
    pub(crate) until_ms: i64,
}

pub(crate) fn deadline(from_ms: i64, lease: Duration) -> i64 {
    from_ms.saturating_add(i64::try_from(lease.as_millis()).unwrap_or(i64::MAX))
}

/// As a request, since a plain acknowledgement is only queued.
pub(crate) async fn reply(
    queue: &NatsQueue,
    address: &Subject,
    kind: AckKind,
) -> Result<(), FeedError> {
    queue.0.client.request(address.clone(), kind.into()).await.map(drop).map_err(passing)
}

impl Feed<'_> {
    pub(crate) async fn settle(
        &self,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        let frees_any = verdicts.iter().any(|(_, verdict)| verdict.requeues());
        let settling = verdicts.into_iter().map(|(ticket, verdict)| async move {
            self.settle_one(ticket, verdict).await.map(|was_good| (!was_good).then_some(ticket))
        });
        let stale: Vec<_> = stream::iter(settling).buffered(256).try_collect().await?;
        if frees_any {
            self.wake_claimants().await;
        }
        Ok(stale.into_iter().flatten().collect())
    }

    /// Returns whether the ticket was good. It stays so if this fails, and can be tried again.
    pub(crate) async fn settle_one(
        &self,
        ticket: Ticket,
        verdict: Verdict,
    ) -> Result<bool, FeedError> {
        let (key, now_ms) = ((self.name.to_owned(), ticket), self.queue.now_ms());
        let leased = self.queue.0.leased.lock().get(&key).cloned();
        let Some(leased) = leased.filter(|leased| now_ms <= leased.until_ms) else {
            return Ok(false);
        };
        let send = |kind| reply(self.queue, &leased.address, kind);
        match &verdict {
            Verdict::Renew(lease) => {
                send(after(*lease)).await?;
                let until_ms = deadline(now_ms, *lease);
                self.queue
                    .0
                    .leased
                    .lock()
                    .entry(key)
                    .and_modify(|leased| leased.until_ms = until_ms);
                return Ok(true);
            }
            Verdict::Done => send(AckKind::Ack).await,
            Verdict::Retry(wait) | Verdict::Postpone(wait) => send(after(*wait)).await,
            Verdict::Bury(reason) | Verdict::Skip(reason) => {
                self.bury(ticket, &leased, reason).await
            }
            _ => send(AckKind::Nak(None)).await,
        }?;
        self.queue.0.leased.lock().remove(&key);
        Ok(true)
    }

    /// The dead letter is stored before the unit is let go, and only once if this is repeated. If there is no
    /// room for it, the unit comes again later, and its worker goes on. That may be what makes room.
    pub(crate) async fn bury(
        &self,
        ticket: Ticket,
        leased: &Leased,
        reason: &str,
    ) -> Result<(), FeedError> {
        let found = self.message_from(Part::Units, ticket.number).await?;
        // A leader that has just been replaced may not have the unit. If it is really gone, the NAK does nothing.
        let Some((_, message)) = found.filter(|(number, _)| *number == ticket.number) else {
            return reply(self.queue, &leased.address, after(UNBURIED_WAIT)).await;
        };
        let letter = Message::of(message.unit(), &format!("unit-{}", ticket.number))
            .caused_by(message.parent())
            .buried(reason, leased.attempt, self.queue.now_ms() / 1000);
        if let Err(error) = self.publish(Part::Dead, &[letter]).await {
            tracing::warn!(feed = self.name, %error, "a unit cannot be buried, and stays in its feed");
            return reply(self.queue, &leased.address, after(UNBURIED_WAIT)).await;
        }
        reply(self.queue, &leased.address, AckKind::Ack).await
    }
}
