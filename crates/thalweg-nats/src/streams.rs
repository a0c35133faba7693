//! Making a feed's streams, within what the server and the account allow.

use async_nats::jetstream::{
    ErrorCode,
    context::CreateStreamErrorKind,
    stream::{Config, DiscardPolicy, RetentionPolicy},
};
use serde_json::Value;
use thalweg_feed::{FeedError, FeedErrorKind};

use crate::feed::{Feed, Part, Unconfirmed, passing};

/// Unless the URL says otherwise, or the server is not part of a cluster.
const REPLICAS: usize = 3;

/// Where an account has every stream reserve its room, one takes this share of the account's, and at most this much.
const SHARE: i64 = 16;
const MOST_RESERVED: i64 = 1 << 30;

impl Feed<'_> {
    /// It succeeds if the stream is there already.
    pub(crate) async fn create(&self, part: Part) -> Result<(), Unconfirmed> {
        let (jetstream, settings) = (&self.queue.0.jetstream, &self.queue.0.settings);
        let mut config = Config {
            name: self.stream_name(part),
            description: Some(self.name.to_owned()),
            subjects: vec![self.subject(part)],
            retention: match part {
                Part::Units => RetentionPolicy::WorkQueue,
                Part::Dead => RetentionPolicy::Limits,
            },
            // By default a full stream drops its oldest work, and confirms the new.
            discard: DiscardPolicy::New,
            num_replicas: settings.replicas.unwrap_or(REPLICAS),
            max_bytes: settings.max_bytes.unwrap_or(0),
            ..Config::default()
        };
        // The server that we talk to need not be one that has JetStream, so only these answers tell what is needed.
        let refusal = loop {
            let Err(error) = jetstream.create_stream(config.clone()).await else { return Ok(()) };
            let CreateStreamErrorKind::JetStream(refusal) = error.kind() else {
                return Err(Unconfirmed::for_now(error));
            };
            match refusal.error_code() {
                ErrorCode::STREAM_NAME_EXIST => return Ok(()),
                ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED
                    if settings.replicas.is_none() && config.num_replicas > 1 =>
                {
                    (config.num_replicas, config.max_bytes) = (1, settings.max_bytes.unwrap_or(0));
                }
                ErrorCode::STREAM_MAX_BYTES_REQUIRED if config.max_bytes == 0 => {
                    config.max_bytes = self.room(config.num_replicas).await?;
                }
                _ => break refusal,
            }
        };
        let cannot = format!(
            "cannot make the feed's stream with replicas={}: {refusal}",
            config.num_replicas
        );
        Err(match refusal.error_code() {
            ErrorCode::CLUSTER_NOT_AVAILABLE
            | ErrorCode::CLUSTER_NO_PEERS
            | ErrorCode::INSUFFICIENT_RESOURCES => Unconfirmed::for_now(cannot),
            ErrorCode::STORAGE_RESOURCES_EXCEEDED => Unconfirmed::refused(passing(cannot)),
            _ => {
                Unconfirmed::refused(FeedError::new(FeedErrorKind::Fatal, format!("NATS {cannot}")))
            }
        })
    }

    /// How many bytes a new stream reserves.
    async fn room(&self, replicas: usize) -> Result<i64, Unconfirmed> {
        // The client's own type for the answer needs fields that 2.9 lacks.
        let account: Value =
            self.queue.0.jetstream.request("INFO", b"").await.map_err(Unconfirmed::for_now)?;
        let limits = &account["tiers"].get(format!("R{replicas}")).unwrap_or(&account)["limits"];
        let share = limits["max_storage"].as_i64().map(|all| all / SHARE / replicas as i64);
        let limits = [share, limits["storage_max_stream_bytes"].as_i64()];
        Ok(limits.into_iter().flatten().filter(|&bytes| bytes > 0).fold(MOST_RESERVED, i64::min))
    }
}
