use rusqlite::Connection;
use thalweg_log::{
    Pattern, Trim, Trimmed,
    engine::{Due, Floor, Trimming},
};

use super::{ChunkRow, chunk::Builder, columns, consumers, marks, streams::Stream};
use crate::{error::Result, meta::Meta, transaction::Writes};

pub(crate) fn trim(writes: &mut Writes<'_>, trim: &Trim) -> Result<Trimmed> {
    writes.flush()?;
    let db = writes.db;
    let meta = Meta::load(db)?;
    let due = Due::of(trim, writes.now_seconds());
    let through = due.through.min(last_created_before(db, due.created_before, meta.head)?);
    let mut trimming = Trimming::new(trim, consumers::records(db, &Pattern::all())?);
    let this_trim = meta.trims + 1;

    for stream in Stream::matching(db, &trim.pattern)? {
        let last_due = stream.position(db, through)?;
        if last_due.total == stream.start.total {
            continue;
        }
        let start = stream.position(db, trimming.limit(&stream.name, last_due.offset))?;
        if start.total == stream.start.total {
            continue;
        }
        // Counted first, since a position is read from the events that are about to go.
        let mut unread = Vec::new();
        for offset in trimming.passed(&stream.name, start.offset) {
            unread.push(start.total - stream.position(db, offset)?.total);
        }
        trimming.cut(
            &stream.name,
            start.offset,
            (start.total - stream.start.total) as u64,
            &unread,
        );
        remove_through(db, &stream, start.offset)?;
        let floor = Floor { offset: start.offset, trim: this_trim };
        Stream { floor, start, ..stream }.store(db)?;
    }
    let (report, overtaken) = trimming.finish();
    overtaken.iter().try_for_each(|consumer| consumers::put(db, consumer))?;
    if report.events > 0 {
        // The head is stored too, since its chunk may be gone.
        Meta::change(db, |stored| *stored = Meta { trims: this_trim, ..meta })?;
    }
    Ok(report)
}

/// An offset that parts the events created before `second` from the rest. Time never runs
/// backwards along the log, so a binary search finds it without an index on time.
fn last_created_before(db: &Connection, second: i64, head: i64) -> Result<i64> {
    let (mut old, mut young) = (0, head + 1);
    while young - old > 1 {
        let middle = old.midpoint(young);
        match marks::created_at(db, middle)? {
            Some(created_at) if created_at >= second => young = middle,
            _ => old = middle,
        }
    }
    Ok(old)
}

fn remove_through(db: &Connection, stream: &Stream, floor: i64) -> Result<()> {
    // A chunk with events on both sides of the floor is written again without the older ones.
    let mut last_chunk = db.prepare_cached(concat!(
        "SELECT ",
        columns!(),
        " FROM thalweg_chunks WHERE stream = ? AND first <= ? ORDER BY first DESC LIMIT 1"
    ))?;
    let mut rows = last_chunk.query([stream.id, floor])?;
    let Some(row) = rows.next()? else { return Ok(()) };
    let (about, mut events) = ChunkRow::open(row)?;
    let mut kept = Builder::default();
    while let Some((offset, event)) = events.next(&stream.name)? {
        if offset > floor {
            kept.push(offset, &event);
        }
    }
    drop(rows);

    db.prepare_cached("DELETE FROM thalweg_chunks WHERE stream = ? AND first <= ?")?
        .execute([stream.id, floor])?;
    if !kept.is_empty() {
        about.insert(db, kept)?;
    }
    Ok(())
}
