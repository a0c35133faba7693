//! One pull from a consumer, which does not wait for messages that are not there.

use std::time::Duration;

use async_nats::{
    StatusCode,
    jetstream::{
        self,
        consumer::{PullConsumer, pull::BatchConfig},
    },
};
use futures::StreamExt;
use thalweg_feed::{FeedError, engine::MAX_ANSWER_BYTES};
use tokio::time::timeout;

use crate::{NatsQueue, feed::passing};

/// A pull that was sent to a leader as it died is never answered.
const SILENCE: Duration = Duration::from_secs(2);

/// From 2.11.2, a cluster holds each delivery back until its replicas have recorded it, so the status
/// that ends a pull can come before its messages. The client's own `fetch` stops at the status, and the
/// messages, which are leased by then, are lost. This reads on until it has as many as were sent.
pub(crate) async fn pull(
    queue: &NatsQueue,
    consumer: &PullConsumer,
    max: usize,
) -> Result<Vec<jetstream::Message>, FeedError> {
    // The server refuses a pull that is past the consumer's limits, which it may have set itself.
    let config = &consumer.cached_info().config;
    let within =
        |wanted: usize, limit: i64| if limit > 0 { wanted.min(limit as usize) } else { wanted };
    let (batch, max_bytes) =
        (within(max.min(1000), config.max_batch), within(MAX_ANSWER_BYTES, config.max_bytes));
    let request = BatchConfig { batch, max_bytes, no_wait: true, ..BatchConfig::default() };
    let inbox = queue.0.client.new_inbox();
    let mut answers = queue.0.client.subscribe(inbox.clone()).await.map_err(passing)?;
    consumer.request_batch(request, inbox.into()).await.map_err(passing)?;

    let mut deliveries = Vec::new();
    let mut expected = batch;
    let mut failure = None;
    while deliveries.len() < expected {
        let Ok(Some(message)) = timeout(SILENCE, answers.next()).await else {
            failure = Some(passing("a pull was not answered"));
            break;
        };
        let status = message.status.unwrap_or(StatusCode::OK);
        if status == StatusCode::OK {
            deliveries.push(jetstream::Message { message, context: queue.0.jetstream.clone() });
            continue;
        }
        expected = unsent(&message).map_or(0, |unsent| batch.saturating_sub(unsent));
        if ![StatusCode::NOT_FOUND, StatusCode::TIMEOUT].contains(&status) {
            let description = message.description.unwrap_or_default();
            failure = Some(passing(format_args!("a pull ended with {status} {description}")));
        }
    }
    // What has come is leased by now. A full batch and the bound on bytes are told as errors too.
    match failure {
        Some(failure) if deliveries.is_empty() => Err(failure),
        _ => Ok(deliveries),
    }
}

/// How many of the messages that were asked for will not come, if the status says.
fn unsent(status: &async_nats::Message) -> Option<usize> {
    status.headers.as_ref()?.get("Nats-Pending-Messages")?.as_str().parse().ok()
}
