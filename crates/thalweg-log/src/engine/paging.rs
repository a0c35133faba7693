use crate::{Cursor, Error, Page, Read, Start, StreamEvent};

/// The cursor that `start` stands for in a log that has been through `trims` trims.
pub fn resolve(start: Start, trims: i64) -> Cursor {
    match start {
        Start::Oldest => Cursor { offset: 0, trims_before: trims },
        Start::After(offset) => Cursor { offset: offset.max(0), trims_before: 0 },
        Start::Resume(cursor) => cursor,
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

/// Fails if a trim has overtaken `cursor` on one of these streams.
pub fn check_floors<'a>(
    cursor: Cursor,
    floors: impl IntoIterator<Item = (&'a str, Floor)>,
) -> Result<(), Error> {
    let overtaking = floors
        .into_iter()
        .filter(|(_, floor)| floor.offset > cursor.offset && floor.trim > cursor.trims_before);
    match overtaking.max_by_key(|(_, floor)| floor.offset) {
        Some((stream, floor)) => Err(Error::Trimmed {
            stream: stream.to_owned(),
            floor: floor.offset,
            after: cursor.offset,
        }),
        None => Ok(()),
    }
}

/// Fills a page up to its bounds.
#[derive(Debug)]
pub struct PageBuilder {
    page: Page,
    max_events: usize,
    bytes_left: usize,
    is_full: bool,
}

impl PageBuilder {
    /// An empty page that begins at `cursor`, in a snapshot that ends at `head`.
    pub fn new(read: &Read, cursor: Cursor, head: i64) -> Self {
        let page = Page { events: Vec::new(), next: cursor, head };
        Self { page, max_events: read.max_events, bytes_left: read.max_bytes, is_full: false }
    }

    /// Offers the next matching event. Returns `false` if it does not fit, and the page is done.
    #[inline]
    pub fn push(&mut self, event: StreamEvent) -> bool {
        let bytes =
            event.payload.len() + event.stream.len() + event.key.as_ref().map_or(0, String::len);
        let fits = self.page.events.len() < self.max_events && bytes <= self.bytes_left;
        if !fits && !self.page.events.is_empty() {
            self.is_full = true;
            return false;
        }
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        self.page.next.offset = event.offset;
        self.page.events.push(event);
        true
    }

    /// The page, once it is full or every matching event has been offered.
    pub fn finish(mut self) -> Page {
        if !self.is_full {
            self.page.next.offset = self.page.next.offset.max(self.page.head);
        }
        self.page
    }
}
