//! Leasing units: a pull that does not wait, from the feed's one durable consumer.

use std::time::Duration;

use async_nats::jetstream::{
    self, AckKind,
    consumer::{AckPolicy, PullConsumer, pull},
};
use futures::StreamExt;
use thalweg_feed::{Claim, Claimed, FeedError, Lease, Ticket, engine::MAX_ANSWER_BYTES};
use tokio::time::{sleep, timeout};

use crate::{
    feed::{Feed, Part, passing},
    message::Message,
    settle::{Held, reply},
};

pub(crate) const CONSUMER: &str = "workers";
/// A pull that was sent to a leader as it died is never answered.
const SILENCE: Duration = Duration::from_secs(2);
const SECOND_LOOK: Duration = Duration::from_millis(5);

impl Feed<'_> {
    pub(crate) async fn claim(&self, claim: Claim) -> Result<Claimed, FeedError> {
        let mut claimed = Claimed::default();
        claimed.news = *self.queue.0.news.borrow();
        let now_ms = self.queue.now_ms();
        self.queue.0.held.lock().retain(|_, held| held.until_ms >= now_ms);
        let Some(consumer) = self.consumer(claim.lease).await? else { return Ok(claimed) };
        let mut second_looks = 0..20;
        // What was pulled may all have been put off or buried, with ready units behind it.
        while claimed.leases.is_empty() && claim.max > 0 {
            let asked_ms = self.queue.now_ms();
            let deliveries = pull(&consumer, claim.max).await;
            let deliveries =
                deliveries.inspect_err(|_| _ = self.queue.0.consumers.lock().remove(self.name))?;
            if deliveries.is_empty() {
                if second_looks.next().is_none() || !self.has_undelivered(&consumer).await {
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
        Ok(claimed)
    }

    /// The server confirms a push before its consumer has heard of it, and until then answers a pull
    /// that does not wait with nothing. The stream itself knows.
    async fn has_undelivered(&self, consumer: &PullConsumer) -> bool {
        let (Ok(Some(stream)), Ok(info)) =
            futures::join!(self.find(Part::Units), consumer.get_info())
        else {
            return false;
        };
        let stored = &stream.cached_info().state;
        stored.last_sequence > info.delivered.stream_sequence
            && stored.messages > info.num_ack_pending as u64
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
        let mut held =
            Held { address, attempt, lease_ms: claim.lease.as_millis() as i64, until_ms: 0 };
        // The server's own cap would leave the message stored, and in no count.
        if attempt > claim.attempt_cap {
            claimed.buried += 1;
            held.attempt -= 1;
            return self
                .bury(
                    ticket,
                    &held,
                    "its attempts are used up, the last by a lapse or by being handed back",
                )
                .await;
        }
        held.until_ms = asked_ms.saturating_add(held.lease_ms);
        self.queue.0.held.lock().insert((self.name.to_owned(), ticket), held);
        claimed.leases.push(Lease::new(ticket, message.unit(), attempt));
        Ok(())
    }

    /// The consumer, set to this lease, unless nothing was ever pushed.
    async fn consumer(&self, lease: Duration) -> Result<Option<PullConsumer>, FeedError> {
        let known = self.queue.0.consumers.lock().get(self.name).cloned();
        if let Some(known) = known.filter(|known| known.cached_info().config.ack_wait == lease) {
            return Ok(Some(known));
        }
        let Some(stream) = self.find(Part::Units).await? else { return Ok(None) };
        let config = pull::Config {
            durable_name: Some(CONSUMER.to_owned()),
            ack_policy: AckPolicy::Explicit,
            ack_wait: lease,
            max_deliver: -1,
            // Delayed units count as unacknowledged, and a thousand of them would stop the feed.
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        let consumer = stream.create_consumer(config).await.map_err(passing)?;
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

async fn pull(consumer: &PullConsumer, max: usize) -> Result<Vec<jetstream::Message>, FeedError> {
    let fetch = consumer.fetch().max_messages(max.min(1000)).max_bytes(MAX_ANSWER_BYTES);
    let (mut batch, mut deliveries) = (fetch.messages().await.map_err(passing)?, Vec::new());
    loop {
        let error = match timeout(SILENCE, batch.next()).await {
            Ok(Some(Ok(delivery))) => {
                deliveries.push(delivery);
                continue;
            }
            Ok(None) => return Ok(deliveries),
            Ok(Some(Err(error))) => passing(error),
            Err(_) => passing("a pull was not answered"),
        };
        // What has come is leased by now. Reaching the bound on bytes is told as an error too.
        return if deliveries.is_empty() { Err(error) } else { Ok(deliveries) };
    }
}
