use super::EventRef;
use crate::{Cursor, Error, Mark, Page, Read, Start, StreamEvent, Tag};

/// The cursor that `start` stands for in a log that has been through `trims` trims.
pub fn resolve(start: Start, trims: i64) -> Cursor {
    match start {
        Start::Oldest => Cursor::new(0, trims),
        Start::After(offset) => Cursor::new(offset.max(0), 0),
        Start::Resume(cursor) => cursor,
    }
}

/// The log as one snapshot has it.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    /// Its last offset, with the tag of that commit or, if it is empty, its own.
    pub head: Mark,
    /// How many trims it has been through.
    pub trims: i64,
    /// The tag that it has at the offset of the caller's mark. It has none if the caller has no mark,
    /// or if trimming has left no trace of that event.
    pub marked: Option<Tag>,
    /// When the last event that it keeps up to that offset was created, if there is one.
    pub marked_at: Option<i64>,
}

impl Snapshot {
    /// The cursor that `start` stands for, unless that is a place in some other history.
    pub fn resolve(&self, start: Start) -> Result<Cursor, Error> {
        let cursor = resolve(start, self.trims);
        if cursor.offset > self.head.offset {
            return Err(Error::PastHead { offset: cursor.offset, head: self.head.offset });
        }
        self.check(cursor.mark)?;
        Ok(cursor)
    }

    pub(super) fn check(&self, mark: Option<Mark>) -> Result<(), Error> {
        let Some(Mark { offset, created_at, tag }) = mark else { return Ok(()) };
        let is_other = match self.marked {
            Some(found) => found != tag,
            // The tag went with a trim. But time never runs backwards along a log, so an event that
            // is younger than the mark and not after it was written after a restore.
            None => self.marked_at.is_some_and(|found| found > created_at),
        };
        if offset > self.head.offset || is_other {
            return Err(Error::HistoryChanged { offset });
        }
        Ok(())
    }
}

/// How far a stream is trimmed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Floor {
    /// The offset of the last event that it lost, or 0.
    pub offset: i64,
    /// Which of the log's trims took that event, counted from 1.
    pub trim: i64,
}

impl Floor {
    /// Whether the stream has lost an event that a reader at `cursor` was yet to get.
    pub fn overtakes(self, cursor: Cursor) -> bool {
        self.offset > cursor.offset && self.trim > cursor.trims_before
    }
}

/// Fails if a trim has overtaken `cursor` on one of these streams.
pub fn check_floors<'a>(
    cursor: Cursor,
    floors: impl IntoIterator<Item = (&'a str, Floor)>,
) -> Result<(), Error> {
    let overtaking = floors.into_iter().filter(|(_, floor)| floor.overtakes(cursor));
    match overtaking.max_by_key(|(_, floor)| floor.offset) {
        Some((stream, floor)) => Err(Error::Trimmed {
            stream: stream.to_owned(),
            floor: floor.offset,
            after: cursor.offset,
        }),
        None => Ok(()),
    }
}

/// How many events show what a page will need.
const SAMPLE: usize = 64;

/// Fills a page up to its bounds.
///
/// Events are packed, and become values of their own only in [`finish`](Self::finish). An engine can so
/// leave that to the thread that will free them, which the allocator does several times as fast.
#[derive(Debug)]
pub struct PageBuilder {
    next: Cursor,
    head: i64,
    /// The stream and key of each event, end to end.
    names: String,
    payloads: Vec<u8>,
    entries: Vec<Entry>,
    max_events: usize,
    max_bytes: usize,
    is_full: bool,
}

#[derive(Debug)]
struct Entry {
    offset: i64,
    created_at: i64,
    parent: Option<i64>,
    stream_len: u32,
    key_len: Option<u32>,
    payload_len: u32,
}

impl PageBuilder {
    /// An empty page that begins at `cursor`, in a snapshot that ends at `head`.
    pub fn new(read: &Read, cursor: Cursor, head: Mark) -> Self {
        Self {
            next: cursor.marked(Some(head)),
            head: head.offset,
            names: String::new(),
            payloads: Vec::new(),
            entries: Vec::new(),
            max_events: read.max_events,
            max_bytes: read.max_bytes,
            is_full: false,
        }
    }

    /// Offers the next matching event. Returns `false` if it does not fit, and the page is done.
    #[inline]
    pub fn push(&mut self, offset: i64, created_at: i64, event: EventRef<'_>) -> bool {
        let EventRef { stream, key, parent, payload } = event;
        let bytes = payload.len() + stream.len() + key.map_or(0, str::len);
        let fits = self.entries.len() < self.max_events
            && self.names.len() + self.payloads.len() + bytes <= self.max_bytes;
        if !fits && !self.entries.is_empty() {
            self.is_full = true;
            return false;
        }
        if self.entries.len() == SAMPLE {
            self.reserve_the_rest();
        }
        self.next.offset = offset;
        self.names.push_str(stream);
        self.names.push_str(key.unwrap_or_default());
        self.payloads.extend_from_slice(payload);
        let (stream_len, key_len) = (stream.len() as u32, key.map(|key| key.len() as u32));
        self.entries.push(Entry {
            offset,
            created_at,
            parent,
            stream_len,
            key_len,
            payload_len: payload.len() as u32,
        });
        true
    }

    /// Makes room at once for a full page of events like those so far, which spares copying them.
    #[cold]
    fn reserve_the_rest(&mut self) {
        let left = usize::try_from(self.head - self.next.offset).unwrap_or(0);
        let bytes = (self.names.len() + self.payloads.len()).div_ceil(SAMPLE);
        let events =
            (self.max_events - SAMPLE).min(left).min(self.max_bytes.min(4 << 20) / bytes.max(32));
        self.entries.reserve(events);
        self.names.reserve(self.names.len().div_ceil(SAMPLE) * events);
        self.payloads.reserve(self.payloads.len().div_ceil(SAMPLE) * events);
    }

    /// The page, once it is full or every matching event has been offered.
    pub fn finish(self) -> Page {
        let (bounds, events) = self.into_parts();
        Page { events: events.collect(), ..bounds }
    }

    /// The page without its events, and those.
    pub(crate) fn into_parts(self) -> (Page, impl ExactSizeIterator<Item = StreamEvent>) {
        let Self { mut next, head, names, payloads, entries, is_full, .. } = self;
        if !is_full {
            next.offset = head;
        }
        let (mut name_at, mut payload_at) = (0, 0);
        let events = entries.into_iter().map(move |entry| {
            let stream = &names[advance(&mut name_at, entry.stream_len)];
            let key = entry.key_len.map(|len| &names[advance(&mut name_at, len)]);
            let payload = &payloads[advance(&mut payload_at, entry.payload_len)];
            EventRef { stream, key, parent: entry.parent, payload }
                .at(entry.offset, entry.created_at)
        });
        (Page { events: Vec::new(), next, head }, events)
    }
}

/// The `len` bytes from `at`, which moves past them.
fn advance(at: &mut usize, len: u32) -> std::ops::Range<usize> {
    let start = *at;
    *at += len as usize;
    start..*at
}
