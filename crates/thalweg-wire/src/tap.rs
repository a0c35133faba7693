use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::value};

use crate::Error;

/// What a tap reports about one message. There is no field for the payload, so none can leak.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TapMessage {
    /// `<device>:<offset>` for a message that was admitted, and otherwise `<device>:x<n>`, where
    /// `n` counts observations.
    pub id: String,
    /// The name of the stream.
    pub subject: String,
    /// The length of the payload in bytes.
    pub size: u64,
    /// What became of the message.
    pub outcome: Outcome,
    /// When it was first seen, in Unix milliseconds.
    pub t: u64,
    /// The id of the sender's connection, or `thalweg.<device>` for the node itself.
    pub from: String,
    /// The sender's station. The node itself has none, nor has a connection that registered none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_station: Option<String>,
    /// The id of the device that saw it.
    pub to: String,
    /// The stations on this device whose inboxes took it, each once, in the order of delivery.
    ///
    /// An empty list means that it reached no station. `None` means that this was not recorded:
    /// show it as "not known", never as "none".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to_stations: Option<Vec<String>>,
    /// The steps of its path that were measured.
    pub hops: Vec<Hop>,
    /// The id of the message that caused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    /// Whether a rule held it.
    pub held: bool,
    /// The feed to which a rule diverted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diverted: Option<String>,
}

/// What became of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// At least one subscriber took it.
    Delivered,
    /// No subscriber matched it.
    Nobody,
    /// Subscribers matched it, and none of them took it.
    Unaccepted,
    /// It was not admitted to the log.
    Refused,
    /// The engine cannot tell whether it was stored.
    Unresolved,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for Outcome {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self, Error> {
        let outcome = Self::deserialize(value::StrDeserializer::<value::Error>::new(word));
        outcome.map_err(|error| Error::Rejected(error.to_string()))
    }
}

/// One measured step on a message's path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hop {
    /// Where the message was.
    pub node: String,
    /// Microseconds since it was first seen.
    pub at_us: u64,
}
