use rusqlite::{Connection, Row};
use thalweg_dump::Record;
use thalweg_log::{Pattern, StreamEvent, Tag, engine::ConsumerRecord};

use thalweg_store::Checksum;

use super::Failed;
use crate::{
    log::{self, ChunkRow, Stream},
    meta::Meta,
    queue::{Run, content_in, run_columns},
    rows::block::{Block, block_columns},
};

type Out<'a> = dyn FnMut(Record) -> Result<(), Failed> + 'a;

pub(super) fn dump(db: &Connection, out: &mut Out<'_>) -> Result<(), Failed> {
    let Meta { tag, head, created_at, trims, last_unit, .. } = Meta::load(db)?;
    out(Record::Head { tag, head, created_at, trims, last_unit })?;
    for Stream { name, floor, start, .. } in Stream::matching(db, &Pattern::all())? {
        out(Record::Stream { name, floor, floor_tag: start.tag })?;
    }
    events(db, out)?;
    each(
        db,
        "SELECT key, first, first + events, used_at FROM thalweg_idempotency ORDER BY key",
        |row| {
            let (key, first, end, used_at) = row.try_into()?;
            out(Record::Key { key, offsets: first..end, used_at })
        },
    )?;
    log::consumer_records(db, &Pattern::all())?
        .into_iter()
        .map(|record| Record::Consumer(ConsumerRecord { hold: None, ..record }))
        .try_for_each(&mut *out)?;

    let mut blocks_of = db.prepare(concat!(
        "SELECT ",
        block_columns!(),
        " FROM thalweg_blocks WHERE partition_id = ? ORDER BY last_key",
    ))?;
    each(
        db,
        "SELECT id, table_name, scope, revision, checksum FROM thalweg_partitions ORDER BY 2, 3",
        |row| {
            let (id, table, scope, revision, checksum): (i64, _, _, _, _) = row.try_into()?;
            out(Record::Partition { table, scope, revision, checksum: Checksum(checksum) })?;
            let mut blocks = blocks_of.query([id])?;
            while let Some(block) = blocks.next()? {
                let mut sent = Ok(());
                Block::open(block)?.rows_from("", |key, value| {
                    sent = out(Record::Row { key: key.into(), value: value.into() });
                    sent.is_ok()
                })?;
                sent?;
            }
            Ok(())
        },
    )?;

    each(db, "SELECT name, is_paused FROM thalweg_feeds ORDER BY name", |row| {
        out(Record::Feed { name: row.get(0)?, is_paused: row.get(1)? })
    })?;
    let runs = concat!(
        "SELECT ",
        run_columns!(),
        ", name FROM thalweg_unit_states CROSS JOIN thalweg_feeds ON id = feed ORDER BY first"
    );
    let mut units_of = db.prepare(
        "SELECT number, id, body, checksum, reason, buried_at, key, unique_key, parent
         FROM thalweg_units WHERE number BETWEEN ? AND ?",
    )?;
    each(db, runs, |row| {
        let (Run { first, last, state, .. }, feed) = (Run::read(row)?, row.get::<_, String>(10)?);
        let mut units = units_of.query([first, last])?;
        while let Some(unit) = units.next()? {
            let (feed, number) = (feed.clone(), unit.get(0)?);
            out(Record::Unit { feed, number, state, content: content_in(unit)? })?;
        }
        Ok(())
    })
}

/// Chunks interleave only within a span, so sorting each span puts the whole log in order.
fn events(db: &Connection, out: &mut Out<'_>) -> Result<(), Failed> {
    let (mut gathered, mut current) = (Vec::<(StreamEvent, Tag)>::new(), 0);
    let mut flush = |gathered: &mut Vec<(StreamEvent, Tag)>| {
        gathered.sort_by_key(|(event, _)| event.offset);
        gathered.drain(..).try_for_each(|(event, tag)| {
            let mut spare = String::new();
            let unpacked = log::unpacked(event.offset, (&event).into(), &mut spare)?;
            out(Record::Event(unpacked.at(event.offset, event.created_at), tag))
        })
    };
    let chunks = concat!(
        "SELECT ",
        log::columns!(),
        ", name FROM thalweg_chunks CROSS JOIN (SELECT id, name FROM thalweg_streams) ON id = stream
         ORDER BY first"
    );
    each(db, chunks, |row| {
        let ((ChunkRow { stamp, .. }, mut chunk), name) =
            (ChunkRow::open(row)?, row.get::<_, String>(10)?);
        if std::mem::replace(&mut current, stamp.span) != stamp.span {
            flush(&mut gathered)?;
        }
        while let Some((offset, event)) = chunk.next(&name)? {
            gathered.push((event.at(offset, stamp.created_at), stamp.tag));
        }
        Ok(())
    })?;
    flush(&mut gathered)
}

fn each(
    db: &Connection,
    sql: &str,
    mut visit: impl FnMut(&Row<'_>) -> Result<(), Failed>,
) -> Result<(), Failed> {
    let mut statement = db.prepare(sql)?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}
