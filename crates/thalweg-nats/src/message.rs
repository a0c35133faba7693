//! A unit as a message: its body is the payload, and the rest is in headers. Text there is in base64,
//! since a header cannot hold a line break or keep a space at its ends.

use async_nats::HeaderMap;
use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use thalweg_feed::{DeadLetter, Unit};

/// Room for the headers of a dead letter, which must fit in the server's `max_payload` too.
pub(crate) const HEADER_BYTES: usize = 8 << 10;

const ID: &str = "Thalweg-Id";
const DUE: &str = "Thalweg-Due-Ms";
const PARENT: &str = "Thalweg-Parent";
const REASON: &str = "Thalweg-Reason";
const ATTEMPTS: &str = "Thalweg-Attempts";
const BURIED: &str = "Thalweg-Buried-At";

#[derive(Clone)]
pub(crate) struct Message {
    pub(crate) headers: HeaderMap,
    pub(crate) payload: Bytes,
}

impl Message {
    /// Within two minutes the server stores only one message with the same `once`.
    pub(crate) fn of(Unit { id, body }: Unit, once: &str) -> Self {
        let mut headers = HeaderMap::new();
        headers.insert(async_nats::header::NATS_MESSAGE_ID, once);
        Self { headers, payload: body.into() }.with(ID, STANDARD.encode(id))
    }

    pub(crate) fn due_at(self, unix_ms: i64) -> Self {
        self.with(DUE, unix_ms)
    }

    pub(crate) fn caused_by(self, parent: Option<i64>) -> Self {
        parent.into_iter().fold(self, |message, offset| message.with(PARENT, offset))
    }

    pub(crate) fn parent(&self) -> Option<i64> {
        self.number(PARENT)
    }

    pub(crate) fn buried(self, reason: &str, attempts: u32, at: i64) -> Self {
        let reason = STANDARD.encode(thalweg_feed::engine::storable(reason));
        self.with(REASON, reason).with(ATTEMPTS, attempts).with(BURIED, at)
    }

    fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.insert(name, value.to_string());
        self
    }

    pub(crate) fn unit(&self) -> Unit {
        Unit::new(self.text(ID).unwrap_or_else(|| "unnamed".to_owned()), self.payload.to_vec())
    }

    /// When it may be worked on, if it was pushed with a delay.
    pub(crate) fn due_ms(&self) -> Option<i64> {
        self.number(DUE)
    }

    pub(crate) fn dead_letter(&self, number: i64) -> DeadLetter {
        let (attempts, buried_at) = (self.number(ATTEMPTS), self.number(BURIED));
        let reason = self.text(REASON).unwrap_or_default();
        DeadLetter::new(number, self.unit(), reason, attempts.unwrap_or(0), buried_at.unwrap_or(0))
    }

    fn text(&self, name: &str) -> Option<String> {
        String::from_utf8(STANDARD.decode(self.headers.get(name)?.as_str()).ok()?).ok()
    }

    fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.headers.get(name)?.as_str().parse().ok()
    }
}

impl From<async_nats::jetstream::message::StreamMessage> for Message {
    fn from(stored: async_nats::jetstream::message::StreamMessage) -> Self {
        Self { headers: stored.headers, payload: stored.payload }
    }
}
