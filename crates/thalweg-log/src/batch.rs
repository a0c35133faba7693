use std::{ops::Range, time::Duration};

use thalweg_wire::{RESERVED_PREFIX, check_name, limits};

use crate::{Error, Event, engine::EventRef};

/// How long the log remembers an [idempotency key](Batch::idempotency_key).
pub const IDEMPOTENCY_WINDOW: Duration = Duration::from_secs(24 * 60 * 60);

/// Events to append together: they get consecutive offsets, or none is stored.
///
/// ```
/// # use thalweg_log::{Batch, Event, Log, MemoryLog};
/// # futures::executor::block_on(async {
/// # let log = MemoryLog::new();
/// let mut batch = Batch::new();
/// batch.push(Event::new("accounts/7", &-25)?)?;
/// batch.push(Event::new("accounts/9", &25)?)?;
/// batch.expect_last("accounts/7", 0)?.idempotency_key("transfer-1")?;
///
/// assert_eq!(log.append(batch.clone()).await?.offsets, 1..3);
/// assert!(log.append(batch).await?.repeated);
/// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Batch {
    /// The stream, key and payload of each event, end to end.
    text: String,
    entries: Vec<Entry>,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) expected: Vec<(String, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Entry {
    stream_len: u16,
    /// Zero when there is no key, since a key is never empty.
    key_len: u16,
    payload_len: u32,
    parent: Option<i64>,
}

impl Batch {
    /// A batch with no events. Appending one succeeds and stores nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an event. If its names are not acceptable, the batch is left as it was.
    pub fn push(&mut self, event: Event<'_>) -> Result<&mut Self, Error> {
        let Event { stream, key, parent, payload } = event;
        check_name("stream name", &stream)?;
        if stream.starts_with(RESERVED_PREFIX) {
            return Err(Error::Reserved { stream: stream.into_owned() });
        }
        if let Some(key) = &key {
            check_name("key", key)?;
        }
        if let Some(parent @ ..=0) = parent {
            return Err(Error::InvalidParent { parent });
        }
        let key = key.unwrap_or_default();
        self.text.extend([&*stream, &*key, &*payload]);
        self.entries.push(Entry {
            stream_len: stream.len() as u16,
            key_len: key.len() as u16,
            payload_len: payload.len() as u32,
            parent,
        });
        Ok(self)
    }

    /// Makes the batch safe to send twice. For 24 hours, any batch with the same key stores nothing
    /// and returns the offsets of the first, whatever its own events are.
    pub fn idempotency_key(&mut self, key: impl Into<String>) -> Result<&mut Self, Error> {
        let key = key.into();
        check_name("idempotency key", &key)?;
        self.idempotency_key = Some(key);
        Ok(self)
    }

    /// Has the batch refused unless the last event of `stream`, kept or trimmed, is at `offset`.
    /// Zero means that the stream has never had one.
    pub fn expect_last(
        &mut self,
        stream: impl Into<String>,
        offset: i64,
    ) -> Result<&mut Self, Error> {
        let stream = stream.into();
        check_name("stream name", &stream)?;
        self.expected.push((stream, offset));
        Ok(self)
    }

    /// Its [idempotency key](Self::idempotency_key), if it has one.
    pub fn get_idempotency_key(&self) -> Option<&str> {
        self.idempotency_key.as_deref()
    }

    /// Each stream and offset that it [expects](Self::expect_last).
    pub fn expectations(&self) -> impl Iterator<Item = (&str, i64)> {
        self.expected.iter().map(|(stream, offset)| (stream.as_str(), *offset))
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The bytes of its payloads, keys and stream names, which one append limits to 64 MiB.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// The events, in order.
    pub fn events(&self) -> impl Iterator<Item = EventRef<'_>> {
        let mut rest = self.text.as_str();
        let mut take = move |len: usize| {
            let (taken, left) = rest.split_at(len);
            rest = left;
            taken
        };
        self.entries.iter().map(move |entry| EventRef {
            stream: take(entry.stream_len.into()),
            key: Some(take(entry.key_len.into())).filter(|key| !key.is_empty()),
            payload: take(entry.payload_len as usize).as_bytes(),
            parent: entry.parent,
        })
    }

    pub(crate) fn check_size(&self) -> Result<(), Error> {
        Ok(limits::check("the append", self.bytes(), limits::MAX_APPEND_BYTES, "bytes")?)
    }
}

/// The confirmation that a batch is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Appended {
    /// The offsets of its events, in order.
    pub offsets: Range<i64>,
    /// Whether its idempotency key was known, so that the offsets are those of an earlier batch.
    pub repeated: bool,
}

impl Appended {
    /// The confirmation of events that were stored just now.
    pub fn stored(offsets: Range<i64>) -> Self {
        Self { offsets, repeated: false }
    }

    /// The confirmation of a batch whose idempotency key was known.
    pub fn repeated(offsets: Range<i64>) -> Self {
        Self { offsets, repeated: true }
    }
}
