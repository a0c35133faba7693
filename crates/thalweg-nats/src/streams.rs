//! Making a feed's streams, within what the server and the account allow.

use async_nats::jetstream::{
    ErrorCode,
    context::CreateStreamErrorKind,
    stream::{Config, DiscardPolicy, RetentionPolicy},
};
use serde_json::Value;
use thalweg_feed::{FeedError, FeedErrorKind};

use crate::{
    NatsQueue,
    feed::{Feed, Part, Unconfirmed, passing},
};

/// Unless the URL says otherwise, or the server is not part of a cluster.
const REPLICAS: usize = 3;

/// Where an account has every stream reserve its room, one takes this share of the account's, and at most this much.
const SHARE: i64 = 50;
const MOST_RESERVED: i64 = 1 << 30;

impl Feed<'_> {
    /// It succeeds if the stream is there already.
    pub(crate) async fn create(&self, part: Part) -> Result<(), Unconfirmed> {
        let room = self.queue.room().await.map_err(|error| Unconfirmed::for_now(error.reason))?;
        // Otherwise other feeds could reserve all the room, and this one never have a dead letter.
        if room.is_some() && part == Part::Units {
            self.create_with(Part::Dead, room).await?;
        }
        self.create_with(part, room).await
    }

    async fn create_with(&self, part: Part, room: Option<i64>) -> Result<(), Unconfirmed> {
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
            max_bytes: room.unwrap_or(0),
            ..Config::default()
        };
        // The server that we talk to need not be one that has JetStream, so only the answer tells of a cluster.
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
                    config.num_replicas = 1;
                }
                _ => break refusal,
            }
        };
        let cannot = format!(
            "cannot make the feed's stream with replicas={}: {refusal}",
            config.num_replicas
        );
        Err(match refusal.error_code() {
            ErrorCode::CLUSTER_NOT_AVAILABLE => Unconfirmed::for_now(cannot),
            ErrorCode::CLUSTER_NO_PEERS | ErrorCode::INSUFFICIENT_RESOURCES => {
                Unconfirmed::for_now(format_args!(
                    "{cannot}; for a smaller cluster, give replicas in the URL"
                ))
            }
            ErrorCode::STORAGE_RESOURCES_EXCEEDED => Unconfirmed::refused(passing(format_args!(
                "cannot make the feed's stream: {refusal}; make room, or give a smaller max_bytes in the URL"
            ))),
            _ => {
                Unconfirmed::refused(FeedError::new(FeedErrorKind::Fatal, format!("NATS {cannot}")))
            }
        })
    }
}

impl NatsQueue {
    /// How many bytes a new stream may hold, if there is a limit. The account is asked once.
    pub(crate) async fn room(&self) -> Result<Option<i64>, FeedError> {
        if let Some(bytes) = self.0.settings.max_bytes {
            return Ok(Some(bytes));
        }
        // The client's own type for the answer needs fields that 2.9 lacks.
        let ask = async || {
            let account: Value = self.0.jetstream.request("INFO", b"").await.map_err(passing)?;
            match &account["error"] {
                Value::Null => Ok(room_in(&account)),
                error => Err(passing(&error["description"])),
            }
        };
        self.0.room.get_or_try_init(ask).await.copied()
    }
}

/// An account has one set of limits, or a tier for each count of replicas.
fn room_in(account: &Value) -> Option<i64> {
    let tiers = account["tiers"].as_object().into_iter().flat_map(|tiers| tiers.values());
    let demanding = tiers
        .chain([account])
        .map(|tier| &tier["limits"])
        .filter(|limits| limits["max_bytes_required"] == true);
    let bounds = demanding.flat_map(|limits| {
        let share = limits["max_storage"].as_i64().map(|all| all / SHARE);
        [share, limits["storage_max_stream_bytes"].as_i64(), Some(MOST_RESERVED)]
    });
    bounds.flatten().filter(|&bytes| bytes > 0).min()
}
