use rusqlite::{Connection, Row, params};
use thalweg_log::{
    ConsumerChange, ConsumerInfo, Cursor, Pattern,
    engine::{ConsumerRecord, Hold, Missed},
};

use super::{marks, streams::Stream};
use crate::{
    checksum,
    error::{Fault, Result},
    transaction::Writes,
};

pub(crate) fn records(db: &Connection, names: &Pattern) -> Result<Vec<ConsumerRecord>> {
    let mut records = records_between(db, names.stem(), &names.end())?;
    records.retain(|record| names.matches(&record.name));
    Ok(records)
}

fn records_between(db: &Connection, from: &str, end: &[u8]) -> Result<Vec<ConsumerRecord>> {
    let mut statement = db.prepare_cached(
        "SELECT name, pattern, position, trims_before, pinned, checksum, missed, missed_through, holder, held_until
         FROM thalweg_consumers WHERE name >= ? AND name < CAST(? AS TEXT) ORDER BY name",
    )?;
    let record = |row: &Row<'_>| {
        let record = ConsumerRecord {
            name: row.get(0)?,
            pattern: Pattern::new(row.get::<_, String>(1)?).map_err(Fault::damaged)?,
            cursor: Cursor::new(row.get(2)?, row.get(3)?),
            pinned: row.get(4)?,
            missed: Missed { events: row.get(6)?, through: row.get(7)? },
            hold: row
                .get::<_, Option<String>>(8)?
                .zip(row.get(9)?)
                .map(|(holder, until_ms)| Hold { holder, until_ms }),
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
        let mut kept = 0;
        let mut overtaken = 0;
        for stream in Stream::matching(db, &record.pattern)? {
            kept += stream.end(db)?.total - stream.position(db, record.cursor.offset)?.total;
            overtaken += u64::from(stream.floor.overtakes(record.cursor));
        }
        Ok(record.with_lag(kept as u64, overtaken))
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
    let snapshot = marks::snapshot(db, change.mark())?;
    let stored = records_between(db, name, &[name.as_bytes(), &[0]].concat())?.pop();
    match ConsumerRecord::apply(name, stored.clone(), change, &snapshot, writes.now_ms)? {
        // Writing nothing saves the sync.
        record if record == stored => Ok(()),
        Some(record) => put(db, &record),
        None => Ok(db.execute("DELETE FROM thalweg_consumers WHERE name = ?", [name]).map(drop)?),
    }
}

pub(crate) fn put(db: &Connection, record: &ConsumerRecord) -> Result<()> {
    let ConsumerRecord { name, pattern, cursor, pinned, missed, hold } = record;
    db.prepare_cached(
        "INSERT OR REPLACE INTO thalweg_consumers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?
    .execute(params![
        name,
        pattern.as_str(),
        cursor.offset,
        cursor.trims_before,
        pinned,
        checksum_of(record),
        missed.events,
        missed.through,
        hold.as_ref().map(|hold| &hold.holder),
        hold.as_ref().map(|hold| hold.until_ms),
    ])?;
    Ok(())
}

fn checksum_of(
    ConsumerRecord { name, pattern, cursor, pinned, missed, .. }: &ConsumerRecord,
) -> i64 {
    let numbers = [cursor.offset, cursor.trims_before, (*pinned).into()];
    let sum = checksum::of(numbers, &[name.as_bytes(), pattern.as_str().as_bytes()]);
    // Folded in only when there is something, so that a migration need not vouch for old rows anew.
    if *missed == Missed::default() {
        sum
    } else {
        checksum::of([sum, missed.events, missed.through], &[])
    }
}
