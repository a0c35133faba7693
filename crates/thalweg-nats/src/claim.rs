//! Leasing units: a pull that does not wait, from the feed's one durable consumer.
//!
//! The consumer has one `ack_wait` for all its claimants, and changing it moves the end of every lease
//! and delay. So it is never changed. A lease of another length is a NAK with that delay: the server
//! keeps the unit until then, and still takes a verdict on it.

use std::time::Duration;

use async_nats::jetstream::{
    self, AckKind,
    consumer::{AckPolicy, Info, PullConsumer, pull},
    stream::Stream,
};
use futures::future::join_all;
use thalweg_feed::{Claim, Claimed, FeedError, Lease, Ticket, Verdict};
use tokio::time::sleep;

use crate::{
    feed::{Feed, Part, passing},
    message::Message,
    pull::pull,
    settle::{Leased, deadline, reply},
};

pub(crate) const CONSUMER: &str = "workers";
/// The usual lease, which then needs no NAK. It is the same for all, since two that make the consumer at
/// once would otherwise change it under each other.
const ACK_WAIT: Duration = Duration::from_secs(30);
const SECOND_LOOK: Duration = Duration::from_millis(5);

impl Feed<'_> {
    pub(crate) async fn claim(&self, claim: Claim) -> Result<Claimed, FeedError> {
        let mut claimed = Claimed::default();
        claimed.news = *self.queue.0.news.borrow();
        let now_ms = self.queue.now_ms();
        self.queue.0.leased.lock().retain(|_, leased| leased.until_ms >= now_ms);
        let Some(consumer) = self.consumer().await? else { return Ok(claimed) };
        let mut second_looks = 0..20;
        // What was pulled may all have been put off or buried, with ready units behind it.
        while claimed.leases.is_empty() && claim.max > 0 {
            let asked_ms = self.queue.now_ms();
            let deliveries = pull(self.queue, &consumer, claim.max).await;
            let deliveries =
                deliveries.inspect_err(|_| _ = self.queue.0.consumers.lock().remove(self.name))?;
            if deliveries.is_empty() {
                let (Ok(Some(stream)), Ok(info)) =
                    futures::join!(self.find(Part::Units), consumer.get_info())
                else {
                    break;
                };
                if let Err(error) = self.requeue_strays(&stream, &info).await {
                    tracing::warn!(feed = self.name, %error, "units that NATS has kept cannot be pushed again yet");
                }
                if second_looks.next().is_none() || !has_undelivered(&stream, &info) {
                    break;
                }
                sleep(SECOND_LOOK).await;
            }
            // Each has used an attempt by now, so one that fails must not cost the others theirs.
            let mut taken = Ok(());
            for delivery in deliveries {
                taken = taken.and(self.take(delivery, &claim, asked_ms, &mut claimed).await);
            }
            if claimed.leases.is_empty() {
                taken?;
            }
        }
        if !claimed.leases.is_empty() && !has_ack_wait(&consumer, claim.lease).await {
            self.set_leases(&mut claimed.leases, claim.lease).await;
        }
        Ok(claimed)
    }

    /// Leaves out any unit whose lease the server does not confirm, since it could go to another early.
    async fn set_leases(&self, leases: &mut Vec<Lease>, length: Duration) {
        let renew = |lease: &Lease| self.settle_one(lease.ticket, Verdict::Renew(length));
        let mut answers = join_all(leases.iter().map(renew)).await.into_iter();
        leases.retain(|_| answers.next() == Some(Ok(true)));
    }

    async fn take(
        &self,
        delivery: jetstream::Message,
        claim: &Claim,
        asked_ms: i64,
        claimed: &mut Claimed,
    ) -> Result<(), FeedError> {
        let info = delivery.info().map_err(passing)?;
        let ticket = Ticket { number: info.stream_sequence as i64, fence: info.delivered };
        let async_nats::Message { reply: Some(address), headers, payload, .. } = delivery.message
        else {
            return Ok(());
        };
        let message = Message { headers: headers.unwrap_or_default(), payload };

        // JetStream delivers at once, so a delayed unit is put off. That counts as a delivery, and is
        // done even if it is due by now, so that one can always be taken off its attempts.
        let wait_ms = message.due_ms().map(|due_ms| due_ms.saturating_sub(self.queue.now_ms()));
        if let Some(wait_ms) = wait_ms.filter(|&wait_ms| wait_ms > 0 || ticket.fence == 1) {
            let wait = Duration::from_millis(wait_ms.max(0) as u64);
            claimed.next_due = claimed.next_due.into_iter().chain([wait]).min();
            return reply(self.queue, &address, after(wait)).await;
        }
        let attempt =
            u32::try_from(ticket.fence - i64::from(wait_ms.is_some())).unwrap_or(u32::MAX);
        let mut leased = Leased { address, attempt, until_ms: deadline(asked_ms, claim.lease) };
        // The server's own cap would leave the message stored, and in no count.
        if attempt > claim.attempt_cap {
            claimed.buried += 1;
            leased.attempt -= 1;
            return self
                .bury(
                    ticket,
                    &leased,
                    "its attempts are used up, the last by a lapse or by being handed back",
                )
                .await;
        }
        self.queue.0.leased.lock().insert((self.name.to_owned(), ticket), leased);
        let mut lease = Lease::new(ticket, message.unit(), attempt);
        lease.parent = message.parent();
        claimed.leases.push(lease);
        Ok(())
    }

    /// The consumer, unless nothing was ever pushed.
    async fn consumer(&self) -> Result<Option<PullConsumer>, FeedError> {
        if let Some(known) = self.queue.0.consumers.lock().get(self.name) {
            return Ok(Some(known.clone()));
        }
        let Some(stream) = self.find(Part::Units).await? else { return Ok(None) };
        let config = pull::Config {
            durable_name: Some(CONSUMER.to_owned()),
            ack_policy: AckPolicy::Explicit,
            ack_wait: ACK_WAIT,
            max_deliver: -1,
            // Delayed units count as unacknowledged, and a thousand of them would stop the feed.
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        let consumer = stream.get_or_create_consumer(CONSUMER, config).await.map_err(passing)?;
        self.queue.0.consumers.lock().insert(self.name.to_owned(), consumer.clone());
        Ok(Some(consumer))
    }
}

/// Has a unit delivered again after `wait`. The server's clock ends in 2262.
pub(crate) fn after(wait: Duration) -> AckKind {
    AckKind::Nak(
        Some(wait.min(Duration::from_hours(24 * 365 * 100))).filter(|wait| !wait.is_zero()),
    )
}

/// The server confirms a push before its consumer has heard of it, and until then answers a pull
/// that does not wait with nothing. The stream itself knows.
fn has_undelivered(stream: &Stream, consumer: &Info) -> bool {
    let stored = &stream.cached_info().state;
    stored.last_sequence > consumer.delivered.stream_sequence
        && stored.messages > consumer.num_ack_pending as u64
}

/// The server is asked each time, since an operator may have changed the consumer.
async fn has_ack_wait(consumer: &PullConsumer, lease: Duration) -> bool {
    consumer.cached_info().config.ack_wait == lease
        && consumer.get_info().await.is_ok_and(|info| info.config.ack_wait == lease)
}
