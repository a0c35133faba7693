use serde::{Deserialize, Serialize};
use thalweg_wire::{Pattern, RESERVED_PREFIX, StreamEvent};

use crate::Tag;

/// Where reading begins.
///
/// A place past the head is [`Error::PastHead`](crate::Error::PastHead), since the reader would miss
/// what is published at the offsets between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// At the oldest event that is still kept, whatever was trimmed before.
    #[default]
    Oldest,
    /// Just after this offset. It is an error if a later event has been trimmed, so `After(0)`
    /// asks for a history that is whole.
    After(i64),
    /// Where an earlier page or a consumer left off.
    Resume(Cursor),
}

impl Start {
    /// The log's whole history: it is an error if a matching event has been trimmed.
    pub const BEGINNING: Self = Self::After(0);

    /// The mark that a read from here must find in the log.
    pub fn mark(self) -> Option<Mark> {
        match self {
            Self::Resume(cursor) => cursor.mark,
            Self::Oldest | Self::After(_) => None,
        }
    }
}

impl From<Cursor> for Start {
    fn from(cursor: Cursor) -> Self {
        Self::Resume(cursor)
    }
}

/// A reader's place in the log.
///
/// An offset alone would not do. Streams are trimmed to different floors, so a reader that began at
/// [`Start::Oldest`] can be below one stream's floor without having lost anything that it was
/// promised: the cursor tells trims that came before the reader from those that overtook it. And a
/// log that is restored from a backup gives its offsets out again, which the cursor's [`Mark`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Cursor {
    /// Every matching event up to this offset has been read.
    pub offset: i64,
    /// How many trims the log had been through when the reader began.
    pub trims_before: i64,
    /// The end of the log as the reader last saw it. A stored consumer needs none, since it goes
    /// back with its log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub mark: Option<Mark>,
}

impl Cursor {
    /// A cursor with no mark.
    pub fn new(offset: i64, trims_before: i64) -> Self {
        Self { offset, trims_before, mark: None }
    }

    /// The same reader's cursor, once it has had the event at `offset`.
    #[must_use]
    pub fn at(self, offset: i64) -> Self {
        Self { offset, ..self }
    }

    /// The same place, with this mark.
    #[must_use]
    pub fn marked(self, mark: Option<Mark>) -> Self {
        Self { mark, ..self }
    }
}

/// An offset, and the commit that wrote it. A log that has this commit has all that came
/// before it too. One that does not answers [`Error::HistoryChanged`](crate::Error::HistoryChanged).
///
/// As text it is the three fields, with `.` between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Mark {
    /// The offset.
    pub offset: i64,
    /// When it was committed, in seconds since 1970.
    pub created_at: i64,
    /// The tag of its commit.
    pub tag: Tag,
}

impl From<Mark> for String {
    fn from(mark: Mark) -> Self {
        format!("{}.{}.{}", mark.offset, mark.created_at, Self::from(mark.tag))
    }
}

impl TryFrom<String> for Mark {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut fields = text.splitn(3, '.');
        let mut next = || fields.next().unwrap_or_default().to_owned();
        Ok(Self { offset: next().parse()?, created_at: next().parse()?, tag: next().try_into()? })
    }
}

/// A request for one page of events.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Read {
    /// The streams to read.
    pub pattern: Pattern,
    /// Where to begin.
    pub start: Start,
    /// The most events to return.
    pub max_events: usize,
    /// The most bytes of payloads, keys and stream names to return.
    pub max_bytes: usize,
    /// Whether to pass over the streams under `thalweg/`, as if the pattern did not match them.
    pub skips_reserved: bool,
}

impl Read {
    /// Up to 1,000 events or 4 MiB, from the oldest kept.
    pub fn new(pattern: Pattern) -> Self {
        Self {
            pattern,
            start: Start::Oldest,
            max_events: 1000,
            max_bytes: 4 << 20,
            skips_reserved: false,
        }
    }

    /// Whether it is after the events of `stream`.
    #[inline]
    pub fn selects(&self, stream: &str) -> bool {
        self.pattern.matches(stream)
            && !(self.skips_reserved && stream.starts_with(RESERVED_PREFIX))
    }

    /// Begins at `start`.
    #[must_use]
    pub fn start(mut self, start: impl Into<Start>) -> Self {
        self.start = start.into();
        self
    }

    /// Begins just after `offset`.
    #[must_use]
    pub fn after(self, offset: i64) -> Self {
        self.start(Start::After(offset))
    }

    /// Passes over the streams under `thalweg/`.
    #[must_use]
    pub fn skip_reserved(mut self, skip: bool) -> Self {
        self.skips_reserved = skip;
        self
    }

    /// Bounds the page in events. The first event is returned whatever the bounds.
    #[must_use]
    pub fn max_events(mut self, events: usize) -> Self {
        self.max_events = events;
        self
    }

    /// Bounds the page in bytes. The first event is returned whatever the bounds.
    #[must_use]
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }
}

/// Events in the order of their offsets, from one snapshot of the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Page {
    /// The events. There are none only if the reader has caught up.
    pub events: Vec<StreamEvent>,
    /// Where the next page begins. It moves past the events of other streams too.
    pub next: Cursor,
    /// The last offset in the whole log.
    pub head: i64,
}

impl Page {
    /// Whether the snapshot held no matching event beyond this page.
    pub fn is_last(&self) -> bool {
        self.next.offset >= self.head
    }
}
