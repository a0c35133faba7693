//! One feed on the server: its two streams, and publishing to them.

use std::{error::Error, fmt::Display, time::Duration};

use async_nats::jetstream::{
    self, ErrorCode,
    context::{GetStreamErrorKind, PublishError, PublishErrorKind},
    stream::Stream,
};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use thalweg_feed::{FeedError, FeedErrorKind};
use tokio::time::{Instant, sleep};

use crate::{NatsQueue, message::Message};

/// For how long a publish is repeated, which covers the election of a leader. It is well within the
/// server's window for telling a repeat.
const PATIENCE: Duration = Duration::from_secs(30);

/// Nearly every failure here is of a server that is away for now.
pub(crate) fn passing(cause: impl Display) -> FeedError {
    FeedError::new(FeedErrorKind::Retryable, format!("NATS: {cause}"))
}

/// Why messages were not all confirmed.
pub(crate) struct Unconfirmed {
    error: FeedError,
    /// Otherwise it is the server's own word, such as that the stream is full.
    may_pass: bool,
}

impl Unconfirmed {
    pub(crate) fn for_now(cause: impl Display) -> Self {
        Self { error: passing(cause), may_pass: true }
    }

    pub(crate) fn refused(error: FeedError) -> Self {
        Self { error, may_pass: false }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Units,
    Dead,
}

pub(crate) struct Feed<'q> {
    pub(crate) queue: &'q NatsQueue,
    pub(crate) name: &'q str,
    /// Stands for the name, which may hold anything and be longer than a stream's.
    key: String,
}

impl<'q> Feed<'q> {
    pub(crate) fn of(queue: &'q NatsQueue, name: &'q str) -> Self {
        Self { queue, name, key: blake3::hash(name.as_bytes()).to_hex()[..24].to_owned() }
    }

    pub(crate) fn subject(&self, part: Part) -> String {
        self.topic(if part == Part::Units { "units" } else { "dead" })
    }

    fn topic(&self, last: &str) -> String {
        format!("{}.{}.{last}", self.queue.0.settings.prefix, self.key)
    }

    pub(crate) fn stream_name(&self, part: Part) -> String {
        self.subject(part).replace('.', "_")
    }

    /// The stream, unless it was never needed.
    pub(crate) async fn find(&self, part: Part) -> Result<Option<Stream>, FeedError> {
        match self.queue.0.jetstream.get_stream(self.stream_name(part)).await {
            Ok(stream) => Ok(Some(stream)),
            Err(error) => match error.kind() {
                GetStreamErrorKind::JetStream(error)
                    if error.error_code() == ErrorCode::STREAM_NOT_FOUND =>
                {
                    Ok(None)
                }
                _ => Err(passing(error)),
            },
        }
    }

    /// Stores messages in order, making the stream if need be. A batch that is not all confirmed is sent
    /// again, and the server passes over those that it has. Returns their numbers.
    pub(crate) async fn publish(
        &self,
        part: Part,
        messages: &[Message],
    ) -> Result<Vec<i64>, FeedError> {
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(1))
            .with_max_delay(Duration::from_millis(100))
            .without_max_times();
        let mut numbers = Vec::new();
        for batch in messages.chunks(500) {
            let mut failing_since = None;
            let may_pass = |failure: &Unconfirmed| {
                failure.may_pass
                    && failing_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE
            };
            let sending = (|| self.send(part, batch)).retry(pauses).sleep(sleep).when(may_pass);
            numbers.extend(sending.await.map_err(|failure| failure.error)?);
        }
        Ok(numbers)
    }

    async fn send(&self, part: Part, messages: &[Message]) -> Result<Vec<i64>, Unconfirmed> {
        let error = match self.pipeline(part, messages).await {
            // Some servers answer so to the repeat of a message that their replicas have yet to take, and may not.
            Ok(numbers) if numbers.contains(&0) => {
                return Err(Unconfirmed::for_now("an earlier try is not stored yet"));
            }
            Ok(numbers) => return Ok(numbers),
            Err(error) => error,
        };
        let code =
            error.source().and_then(|cause| cause.downcast_ref()).map(jetstream::Error::error_code);
        Err(match (error.kind(), code) {
            // A stream that has no leader does not answer either.
            (PublishErrorKind::StreamNotFound, _) => {
                self.create(part).await?;
                Unconfirmed::for_now(error)
            }
            (PublishErrorKind::TimedOut | PublishErrorKind::BrokenPipe, _)
            | (
                _,
                Some(
                    ErrorCode::CLUSTER_NOT_AVAILABLE | ErrorCode::STREAM_DUPLICATE_MESSAGE_CONFLICT,
                ),
            ) => Unconfirmed::for_now(error),
            _ => Unconfirmed::refused(passing(error)),
        })
    }

    /// Sends them all before it waits for the first confirmation.
    async fn pipeline(&self, part: Part, messages: &[Message]) -> Result<Vec<i64>, PublishError> {
        let jetstream = &self.queue.0.jetstream;
        let mut acknowledgements = Vec::new();
        for Message { headers, payload } in messages.iter().cloned() {
            acknowledgements
                .push(jetstream.publish_with_headers(self.subject(part), headers, payload).await?);
        }
        let mut numbers = Vec::new();
        for acknowledgement in acknowledgements {
            numbers.push(acknowledgement.await?.sequence as i64);
        }
        Ok(numbers)
    }

    /// Tells waiting claimants to look again. They also do so on a timer.
    pub(crate) async fn wake_claimants(&self) {
        let client = &self.queue.0.client;
        let told = async {
            client.publish(self.topic("news"), Bytes::new()).await.is_ok()
                && client.flush().await.is_ok()
        };
        _ = tokio::time::timeout(Duration::from_secs(1), told).await;
    }
}
