use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    rc::Rc,
};

use rusqlite::{Connection, OptionalExtension, params_from_iter};
use thalweg_log::{
    Cursor, Read,
    engine::{self, PageBuilder},
};

use super::{
    ChunkRow,
    chunk::{Decoder, unpacked},
    columns, marks,
    streams::Stream,
};
use crate::error::{Fault, Result};

/// Up to this many streams are read by index. More are picked out of a walk along the whole log.
const MAX_INDEXED_STREAMS: usize = 32;

const SELECT_CHUNKS: &str =
    concat!("SELECT ", columns!(), " FROM thalweg_chunks WHERE first >= ?1 AND last > ?2");

pub(crate) fn read(db: &Connection, read: &Read) -> Result<PageBuilder> {
    let snapshot = marks::snapshot(db, read.start.mark())?;
    let cursor = snapshot.resolve(read.start)?;
    let mut merge = Merge::new(PageBuilder::new(read, cursor, snapshot.head), cursor.offset);
    if cursor.offset < snapshot.head.offset {
        merge_chunks(db, read, cursor, &mut merge)?;
    }
    Ok(merge.page)
}

fn merge_chunks(db: &Connection, read: &Read, cursor: Cursor, merge: &mut Merge) -> Result<()> {
    let mut streams = Stream::in_range_of(db, &read.pattern, MAX_INDEXED_STREAMS as i64 + 1)?;
    let walks =
        streams.len() > MAX_INDEXED_STREAMS || read.pattern.is_all() && !read.skips_reserved;
    if walks {
        streams = Stream::trimmed_past(db, cursor.offset, cursor.trims_before)?;
    }
    streams.retain(|stream| read.selects(&stream.name));
    let mut arguments = vec![span_start(db, cursor.offset)?, cursor.offset];
    let sql = if walks {
        format!("{SELECT_CHUNKS} ORDER BY first")
    } else if streams.is_empty() {
        return Ok(());
    } else {
        // SQLite merges the arms of this union as it goes, without sorting.
        arguments.extend(streams.iter().map(|stream| stream.id));
        let arms = vec![format!("{SELECT_CHUNKS} AND stream = ?"); streams.len()];
        format!("{} ORDER BY first", arms.join(" UNION ALL "))
    };
    engine::check_floors(cursor, streams.iter().map(|stream| (&*stream.name, stream.floor)))?;

    let mut names: HashMap<i64, Option<Rc<str>>> =
        streams.into_iter().map(|stream| (stream.id, Some(stream.name.into()))).collect();
    let mut statement = db.prepare_cached(&sql)?;
    let mut rows = statement.query(params_from_iter(arguments))?;
    while let Some(row) = rows.next()? {
        let name = match names.entry(row.get(1)?) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let name = name_of(db, *unknown.key())?;
                unknown.insert(read.selects(&name).then(|| name.into()))
            }
        };
        let Some(stream) = name else { continue };
        if !merge.emit_before(row.get(0)?)? {
            return Ok(());
        }
        let (ChunkRow { stamp, .. }, events) = ChunkRow::open(row)?;
        if !merge.add(Chunk { events, stream: stream.clone(), created_at: stamp.created_at })? {
            return Ok(());
        }
    }
    merge.emit_before(i64::MAX).map(drop)
}

/// No chunk that starts before this has an event after `offset`.
fn span_start(db: &Connection, offset: i64) -> Result<i64> {
    let sql = "SELECT span FROM thalweg_chunks WHERE first <= ? ORDER BY first DESC LIMIT 1";
    let span = db.prepare_cached(sql)?.query_row([offset + 1], |row| row.get(0)).optional()?;
    Ok(span.unwrap_or(0))
}

fn name_of(db: &Connection, stream: i64) -> Result<String> {
    let found = Stream::select(db, "WHERE id = ?", [stream])?.pop();
    Ok(found.ok_or_else(|| Fault::damaged("events belong to no stream"))?.name)
}

struct Chunk<'a> {
    events: Decoder<'a>,
    stream: Rc<str>,
    created_at: i64,
}

/// Puts the events of chunks, which arrive by first offset, into a page by offset.
/// Its methods return `false` once the page is full.
struct Merge {
    page: PageBuilder,
    after: i64,
    /// Chunks with events still to give, by the offset of the next.
    pending: BTreeMap<i64, Chunk<'static>>,
    spare: String,
}

impl Merge {
    fn new(page: PageBuilder, after: i64) -> Self {
        Self { page, after, pending: BTreeMap::new(), spare: String::new() }
    }

    /// Takes a chunk, once everything before its first offset has been emitted.
    fn add(&mut self, mut chunk: Chunk<'_>) -> Result<bool> {
        // Nothing can come between consecutive offsets, so most chunks end here without a copy.
        let mut expected = chunk.events.peek().unwrap_or(0);
        while let Some(offset) = chunk.events.peek() {
            if offset != expected {
                let Chunk { events, stream, created_at } = chunk;
                let events = events.into_owned();
                self.pending.insert(offset, Chunk { events, stream, created_at });
                break;
            }
            if !self.emit_next(&mut chunk)? {
                return Ok(false);
            }
            expected += 1;
        }
        Ok(true)
    }

    fn emit_before(&mut self, end: i64) -> Result<bool> {
        while let Some(entry) = self.pending.first_entry().filter(|entry| *entry.key() < end) {
            let chunk = entry.remove();
            if !self.add(chunk)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    fn emit_next(&mut self, chunk: &mut Chunk<'_>) -> Result<bool> {
        Ok(match chunk.events.next(&chunk.stream)? {
            Some((offset, event)) if offset > self.after => {
                self.page.push(offset, chunk.created_at, unpacked(offset, event, &mut self.spare)?)
            }
            _ => true,
        })
    }
}
