use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::Error;

/// One entry of the log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StreamEvent {
    /// Its place in the log. All streams share one counter, which starts at 1 and follows the
    /// order of publishing. An offset is never given twice, and none turns up below one
    /// already seen.
    pub offset: i64,
    /// The stream that it was published to.
    pub stream: String,
    /// A label from the publisher. The log carries it, and neither orders nor deduplicates by it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The published value as compact JSON, byte for byte as stored. In the event's own JSON it is
    /// embedded as JSON.
    #[serde(with = "embedded")]
    #[cfg_attr(feature = "openapi", schema(value_type = serde_json::Value))]
    pub payload: Vec<u8>,
    /// When it was published, in Unix seconds by the engine's clock. A later offset never has an
    /// earlier time.
    pub created_at: i64,
    /// The offset of the event that caused this one, if the publisher said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<i64>,
}

impl StreamEvent {
    /// An event with no key or parent. This is for engines, and checks nothing.
    pub fn new(offset: i64, stream: impl Into<String>, payload: Vec<u8>, created_at: i64) -> Self {
        Self { offset, stream: stream.into(), key: None, payload, created_at, parent: None }
    }

    /// Decodes the payload. Any failure is [`Error::Codec`].
    pub fn payload_as<T: DeserializeOwned>(&self) -> Result<T, Error> {
        Ok(serde_json::from_slice(&self.payload)?)
    }
}

/// Writes JSON bytes into a document as they are, and takes them out again.
mod embedded {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
    use serde_json::value::RawValue;

    pub(super) fn serialize<S: Serializer>(json: &[u8], to: S) -> Result<S::Ok, S::Error> {
        serde_json::from_slice::<&RawValue>(json).map_err(ser::Error::custom)?.serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        let raw = Box::<RawValue>::deserialize(from)?;
        // No depth limit: a change event wraps row values that may themselves be at the limit.
        let compact = crate::json::strip_whitespace(raw.get(), usize::MAX);
        Ok(compact.map_err(de::Error::custom)?.into_owned().into_bytes())
    }
}
