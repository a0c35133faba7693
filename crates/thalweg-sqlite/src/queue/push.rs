use rusqlite::{Connection, OptionalExtension, params};
use thalweg_feed::{
    Push, Pushed,
    engine::{Admission, UnitTable},
};

use super::{
    run::Run,
    table::{SqlTable, checksum_of},
};
use crate::{error::Result, meta::Meta};

pub(super) fn push(
    db: &Connection,
    name: &str,
    units: &[Push],
    now_ms: i64,
) -> Result<Vec<Pushed>> {
    if units.is_empty() {
        return Ok(Vec::new());
    }
    db.prepare_cached("INSERT OR IGNORE INTO thalweg_feeds (name) VALUES (?)")?.execute([name])?;
    SqlTable::with(db, name, |table| {
        let feed = table.feed;
        let admission = Admission::of(
            units,
            now_ms,
            |key| has_key(db, feed, key),
            |unique_key| waiting_with(db, feed, unique_key),
        )?;
        let count = admission.new.len() as i64;
        let first = Meta::change(db, |meta| meta.last_unit += count)?.last_unit + 1;
        let mut insert = db.prepare_cached(
            "INSERT INTO thalweg_units (number, id, checksum, body, key, unique_key, parent, key_feed)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        )?;
        for (number, (push, state)) in (first..).zip(&admission.new) {
            let Push { unit, key, unique_key, parent, .. } = push;
            let checksum = checksum_of(unit);
            insert.execute(params![
                number, unit.id, checksum, unit.body, key, unique_key, parent, feed
            ])?;
            table.save(number, *state, None)?;
        }
        table.wake_claimants()?;
        Ok(admission.answer(|place| first + place as i64))
    })
}

pub(super) fn push_once(
    db: &Connection,
    feed: &str,
    sender: &str,
    sequence: i64,
    units: &[Push],
    now_ms: i64,
) -> Result<bool> {
    let mut find =
        db.prepare_cached("SELECT sequence FROM thalweg_senders WHERE feed = ? AND sender = ?")?;
    let highest = find.query_row([feed, sender], |row| row.get(0)).optional()?;
    if highest < Some(sequence) {
        db.prepare_cached("REPLACE INTO thalweg_senders VALUES (?, ?, ?)")?
            .execute((feed, sender, sequence))?;
        push(db, feed, units, now_ms)?;
    }
    Ok(highest <= Some(sequence))
}

fn has_key(db: &Connection, feed: i64, key: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM thalweg_units WHERE key_feed = ? AND key = ?";
    Ok(db.prepare_cached(sql)?.exists(params![feed, key])?)
}

fn waiting_with(db: &Connection, feed: i64, unique_key: &str) -> Result<Option<i64>> {
    let mut find = db.prepare_cached(
        "SELECT number FROM thalweg_units WHERE key_feed = ? AND unique_key = ? ORDER BY number DESC LIMIT 1",
    )?;
    let Some(newest) = find.query_row(params![feed, unique_key], |row| row.get(0)).optional()?
    else {
        return Ok(None);
    };
    Ok(Run::holding(db, newest)?.filter(|run| run.state.stage.is_waiting()).map(|_| newest))
}
