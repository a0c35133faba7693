use rusqlite::{Connection, Row, params};
use thalweg_log::{ConsumerChange, ConsumerInfo, Cursor, Pattern, engine::ConsumerRecord};

use super::{Meta, streams::Stream};
use crate::{
    checksum,
    error::{Fault, Result},
    transaction::Writes,
};

pub(crate) fn records(db: &Connection, names: &Pattern) -> Result<Vec<ConsumerRecord>> {
    records_between(db, names.stem(), &names.end())
}

fn records_between(db: &Connection, from: &str, end: &[u8]) -> Result<Vec<ConsumerRecord>> {
    let mut statement = db.prepare_cached(
        "SELECT name, pattern, position, trims_before, pinned, checksum FROM thalweg_consumers
         WHERE name >= ? AND name < CAST(? AS TEXT) ORDER BY name",
    )?;
    let record = |row: &Row<'_>| {
        let record = ConsumerRecord {
            name: row.get(0)?,
            pattern: Pattern::new(row.get::<_, String>(1)?).map_err(Fault::damaged)?,
            cursor: Cursor::new(row.get(2)?, row.get(3)?),
            pinned: row.get(4)?,
        };
        if checksum_of(&record) != row.get::<_, i64>(5)? {
            return Err(Fault::damaged(format_args!(
                "consumer {:?} fails its checksum",
                record.name
            )));
        }
        Ok(record)
    };
    statement.query_and_then(params![from, end], record)?.collect()
}

pub(crate) fn consumers(db: &Connection, names: &Pattern) -> Result<Vec<ConsumerInfo>> {
    let with_lag = |record: ConsumerRecord| {
        let mut lag = 0;
        for stream in Stream::matching(db, &record.pattern)? {
            lag += stream.end(db)?.total - stream.position(db, record.cursor.offset)?.total;
        }
        Ok(record.with_lag(lag as u64))
    };
    records(db, names)?.into_iter().map(with_lag).collect()
}

pub(crate) fn update_consumer(
    writes: &mut Writes<'_>,
    name: &str,
    change: &ConsumerChange,
) -> Result<()> {
    writes.flush()?;
    let db = writes.db;
    let meta = Meta::load(db)?;
    let stored = records_between(db, name, &[name.as_bytes(), &[0]].concat())?.pop();
    match ConsumerRecord::apply(name, stored.clone(), change, meta.head, meta.trims)? {
        // Writing nothing saves the sync.
        record if record == stored => Ok(()),
        Some(record) => put(db, &record),
        None => Ok(db.execute("DELETE FROM thalweg_consumers WHERE name = ?", [name]).map(drop)?),
    }
}

pub(crate) fn put(db: &Connection, record: &ConsumerRecord) -> Result<()> {
    let ConsumerRecord { name, pattern, cursor, pinned } = record;
    let (pattern, checksum) = (pattern.as_str(), checksum_of(record));
    db.prepare_cached("INSERT OR REPLACE INTO thalweg_consumers VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![name, pattern, cursor.offset, cursor.trims_before, pinned, checksum])?;
    Ok(())
}

fn checksum_of(ConsumerRecord { name, pattern, cursor, pinned }: &ConsumerRecord) -> i64 {
    let numbers = [cursor.offset, cursor.trims_before, (*pinned).into()];
    checksum::of(numbers, &[name.as_bytes(), pattern.as_str().as_bytes()])
}
