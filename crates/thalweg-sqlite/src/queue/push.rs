use rusqlite::{Connection, OptionalExtension, params};
use thalweg_feed::{
    Push, Pushed,
    engine::{Admission, Stage, UnitTable},
};

use super::table::{SqlTable, checksum_of};
use crate::error::Result;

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
        let take_numbers =
            "UPDATE thalweg_meta SET last_unit = last_unit + ?1 RETURNING last_unit - ?1 + 1";
        let count = admission.new.len() as i64;
        let first: i64 = db.prepare_cached(take_numbers)?.query_one([count], |row| row.get(0))?;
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
        "SELECT number, (SELECT stage FROM thalweg_unit_states WHERE first <= number ORDER BY first DESC LIMIT 1)
         FROM thalweg_units WHERE key_feed = ? AND unique_key = ? ORDER BY number DESC LIMIT 1",
    )?;
    let newest: Option<(i64, u8)> =
        find.query_row(params![feed, unique_key], |row| row.try_into()).optional()?;
    let is_waiting =
        |stage| Stage::ALL.get(usize::from(stage)).is_some_and(|stage| stage.is_waiting());
    Ok(newest.filter(|&(_, stage)| is_waiting(stage)).map(|(number, _)| number))
}
