use std::{collections::HashMap, mem};

use rusqlite::Connection;
use thalweg_log::{
    Tag,
    engine::{self, EventRef},
};

use super::{
    chunk,
    chunk_row::{ChunkRow, Stamp},
    streams::{Position, Stream},
};
use crate::{error::Result, meta::Meta};

/// Bounds both what a writer buffers and what a reader must merge.
const SPAN_BYTES: usize = 1 << 20;
/// No more streams than this are remembered between transactions.
const MAX_REMEMBERED: usize = 4096;

/// Numbers the events of one transaction, and packs them into chunks.
pub(crate) struct Appender<'db> {
    db: &'db Connection,
    head: i64,
    stored_head: i64,
    stamp: Stamp,
    span_bytes: usize,
    tails: Vec<Tail>,
    index_by_name: HashMap<String, usize>,
    /// The tails that have had events in this span, in the order of their first.
    open: Vec<usize>,
    /// The tail that took the last event, and will probably take the next.
    recent: usize,
    /// The tail that last began a chunk.
    last_begun: usize,
}

/// The ends of the streams that were lately written to, which hold for as long as the log has this head. Looking
/// them up costs more than an event does.
#[derive(Default)]
pub(crate) struct Tails {
    head: i64,
    list: Vec<Tail>,
    index_by_name: HashMap<String, usize>,
}

/// The end of a stream that the transaction writes to.
struct Tail {
    name: String,
    id: i64,
    end: Position,
    chunk: chunk::Builder,
}

impl<'db> Appender<'db> {
    pub(crate) fn new(db: &'db Connection, now: i64, known: Tails) -> Result<Self> {
        let meta = Meta::load(db)?;
        let known = if known.head == meta.head && known.list.len() <= MAX_REMEMBERED {
            known
        } else {
            Tails::default()
        };
        let created_at = now.max(meta.created_at);
        Ok(Self {
            db,
            head: meta.head,
            stored_head: meta.head,
            stamp: Stamp { span: meta.head + 1, created_at, tag: engine::random_tag()? },
            span_bytes: 0,
            tails: known.list,
            index_by_name: known.index_by_name,
            open: Vec::new(),
            recent: 0,
            last_begun: 0,
        })
    }

    /// It must have been flushed.
    pub(crate) fn into_tails(self) -> Tails {
        Tails { head: self.head, list: self.tails, index_by_name: self.index_by_name }
    }

    /// The offset that the next event will get.
    pub(crate) fn next_offset(&self) -> i64 {
        self.head + 1
    }

    /// The offset of a stream's last event, counting those not yet flushed.
    pub(super) fn last_offset(&self, name: &str) -> Result<i64> {
        if let Some(&index) = self.index_by_name.get(name) {
            return Ok(self.tails[index].end.offset);
        }
        match Stream::find(self.db, name)? {
            Some(stream) => Ok(stream.end(self.db)?.offset),
            None => Ok(0),
        }
    }

    pub(crate) fn push(&mut self, event: EventRef<'_>) -> Result<()> {
        if self.tails.get(self.recent).is_none_or(|tail| tail.name != event.stream) {
            self.recent = self.tail_index(event.stream)?;
        }
        let tail = &mut self.tails[self.recent];
        if tail.chunk.is_empty() {
            self.open.push(self.recent);
        } else if !tail.chunk.has_room_for(&event) {
            tail.close_chunk(self.db, self.stamp)?;
        }
        if tail.chunk.is_empty() {
            self.last_begun = self.recent;
        }
        self.head += 1;
        tail.chunk.push(self.head, &event);
        tail.end.offset = self.head;
        tail.end.total += 1;
        self.span_bytes += chunk::size_of_event(&event);
        if self.span_bytes >= SPAN_BYTES {
            self.close_span()?;
        }
        Ok(())
    }

    /// For a load: gives the next event the offset, time and tag that it had.
    pub(crate) fn resume_at(&mut self, offset: i64, created_at: i64, tag: Tag) -> Result<()> {
        if (created_at, tag) != (self.stamp.created_at, self.stamp.tag) {
            self.close_span()?;
            self.stamp = Stamp { span: offset, created_at, tag };
        }
        self.head = offset - 1;
        Ok(())
    }

    /// Writes what is buffered, and returns the head.
    pub(crate) fn flush(&mut self) -> Result<i64> {
        if self.head > self.stored_head {
            // Mostly the last chunk ends at the head, which saves a third of a small commit.
            if self.last_begun != self.recent {
                Meta::change(self.db, |meta| {
                    (meta.head, meta.created_at) = (self.head, self.stamp.created_at)
                })?;
            }
            self.close_span()?;
            self.stored_head = self.head;
        }
        Ok(self.head)
    }

    fn tail_index(&mut self, name: &str) -> Result<usize> {
        if let Some(&index) = self.index_by_name.get(name) {
            return Ok(index);
        }
        let stream = Stream::find_or_create(self.db, name)?;
        let end = stream.end(self.db)?;
        self.index_by_name.insert(name.to_owned(), self.tails.len());
        self.tails.push(Tail {
            name: stream.name,
            id: stream.id,
            end,
            chunk: chunk::Builder::default(),
        });
        Ok(self.tails.len() - 1)
    }

    fn close_span(&mut self) -> Result<()> {
        for index in self.open.drain(..) {
            self.tails[index].close_chunk(self.db, self.stamp)?;
        }
        self.stamp.span = self.next_offset();
        self.span_bytes = 0;
        Ok(())
    }
}

impl Tail {
    fn close_chunk(&mut self, db: &Connection, stamp: Stamp) -> Result<()> {
        let row = ChunkRow { stream: self.id, total: self.end.total, stamp };
        row.insert(db, mem::take(&mut self.chunk))
    }
}
