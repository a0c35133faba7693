//! The stored writes.
//!
//! | State | Shown | What is known | What comes next |
//! |---|---|---|---|
//! | `pending` | yes | Nothing: a reply may have been lost | It is sent |
//! | `sent` | yes | The store has applied it | A pull asks whether the rows hold it |
//! | `applied` | no | The pulled rows hold it | Nothing, unless it is doubted |
//! | `doubted` | no | The table was bootstrapped again, or the store has gone back | A pull asks again, before more is sent |
//! | `rejected` | no | The store's reason | Someone settles it |
//!
//! A write stops being shown in the transaction that stores the page which holds it, so a reader never
//! sees the old value in between. One that a pull does not find is pending again.

use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use thalweg_store::Checksum;
use thalweg_wire::{
    limits,
    write::{Rejection, Verdict, Write},
};

use crate::{Error, error::Result, partition::execute};

/// A write that was made on this replica, and is not yet among the rows that it has pulled.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LocalWrite {
    /// Its number in this file. Writes are sent in the order of these.
    pub number: u64,
    /// What it changes.
    pub write: Write,
    /// What the store has said of it, if anything. One that is rejected waits to be settled.
    pub verdict: Option<Verdict>,
}

impl LocalWrite {
    /// Why the store has rejected it, if it has.
    pub fn rejection(&self) -> Option<&Rejection> {
        match &self.verdict {
            Some(Verdict::Rejected(rejection)) => Some(rejection),
            _ => None,
        }
    }
}

fn read(row: &Row<'_>) -> Result<LocalWrite> {
    let (number, id, state, rejection, checksum, record): (
        i64,
        String,
        String,
        Option<String>,
        i64,
        String,
    ) = row.try_into()?;
    let damaged = || Error::DamagedWrite(number as u64);
    if Checksum::of_row(&id, &record) != Checksum(checksum) {
        return Err(damaged());
    }
    let verdict = match (&*state, rejection) {
        ("pending", None) => None,
        ("sent" | "applied" | "doubted", None) => Some(Verdict::Applied),
        ("rejected", Some(json)) => {
            Some(Verdict::Rejected(serde_json::from_str(&json).map_err(|_| damaged())?))
        }
        _ => return Err(damaged()),
    };
    let write = serde_json::from_str(&record).map_err(|_| damaged())?;
    Ok(LocalWrite { number: number as u64, write, verdict })
}

/// Hands `visit` the writes that `condition` picks, oldest first, until it returns `false`.
pub(crate) fn each(
    db: &Connection,
    condition: &str,
    arguments: impl Params,
    mut visit: impl FnMut(LocalWrite) -> bool,
) -> Result<()> {
    // The numbers are sorted apart, so that no record is read that is not visited.
    let mut statement = db.prepare_cached(&format!(
        "SELECT number, id, state, rejection, checksum, record FROM thalweg_writes
         WHERE number IN (SELECT number FROM thalweg_writes WHERE {condition}) ORDER BY number"
    ))?;
    let mut rows = statement.query(arguments)?;
    while let Some(row) = rows.next()?
        && visit(read(row)?)
    {}
    Ok(())
}

fn select(db: &Connection, condition: &str, arguments: impl Params) -> Result<Vec<LocalWrite>> {
    let mut found = Vec::new();
    each(db, condition, arguments, |write| {
        found.push(write);
        true
    })?;
    Ok(found)
}

pub(crate) fn open(db: &Connection) -> Result<Vec<LocalWrite>> {
    select(db, "state IN ('pending', 'sent', 'rejected')", [])
}

pub(crate) fn find_open(db: &Connection, number: u64) -> Result<Option<LocalWrite>> {
    Ok(select(db, "number = ? AND +state IN ('pending', 'sent', 'rejected')", [number as i64])?
        .pop())
}

pub(crate) fn is_damaged(db: &Connection, number: u64) -> bool {
    matches!(select(db, "number = ?", [number as i64]), Err(Error::DamagedWrite(_)))
}

pub(crate) fn any_pending(db: &Connection) -> Result<bool> {
    Ok(db.prepare_cached("SELECT 1 FROM thalweg_writes WHERE state = 'pending'")?.exists([])?)
}

pub(crate) fn any_doubted(db: &Connection, table: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM thalweg_writes WHERE state = 'doubted' AND table_name = ?";
    Ok(db.prepare_cached(sql)?.exists([table])?)
}

/// The id of the last write that the store is known to have taken.
pub(crate) fn last_taken(db: &Connection) -> Result<Option<String>> {
    Ok(db
        .prepare_cached("SELECT last_taken FROM thalweg_replica")?
        .query_one([], |row| row.get(0))?)
}

/// Takes word that the store lacks the write `id`. If that is the last that it took, it has gone back, and
/// no other can be relied on. Returns those that are pending again.
pub(crate) fn take_lack(db: &Connection, id: &str) -> Result<Vec<Write>> {
    if last_taken(db)?.as_deref() != Some(id) {
        return Ok(Vec::new());
    }
    let sent = select(db, "state = 'sent'", [])?;
    db.execute_batch(
        "UPDATE thalweg_replica SET last_taken = NULL;
         UPDATE thalweg_writes SET state = 'doubted' WHERE state = 'applied';
         UPDATE thalweg_writes SET state = 'pending' WHERE state = 'sent'",
    )?;
    Ok(sent.into_iter().map(|local| local.write).collect())
}

/// The oldest pending writes: as many as make about `max_bytes`, and at least one if there is any.
pub(crate) fn next_pending(db: &Connection, max_bytes: usize) -> Result<Vec<Write>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    let oldest = "state = 'pending' ORDER BY number LIMIT ?";
    each(db, oldest, [limits::MAX_WRITES_AT_ONCE as i64], |local| {
        bytes += local.write.bytes();
        let fits = batch.is_empty() || bytes <= max_bytes.min(limits::MAX_WRITE_BYTES);
        batch.extend(fits.then_some(local.write));
        fits
    })?;
    Ok(batch)
}

/// The ids of the next writes to `table` about which a pull is to ask. The doubted ones come first, being older.
pub(crate) fn unconfirmed(db: &Connection, table: &str) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    let mut select = db.prepare_cached(
        "SELECT id FROM thalweg_writes WHERE state = ? AND table_name = ? ORDER BY number LIMIT ?",
    )?;
    for state in ["doubted", "sent"] {
        let room = (limits::MAX_WRITES_AT_ONCE - ids.len()) as i64;
        for id in select.query_map(params![state, table, room], |row| row.get(0))? {
            ids.push(id?);
        }
    }
    Ok(ids)
}

/// Stores a pending write, in place of the one with `number` if that is given. Returns its number.
pub(crate) fn put(db: &Connection, number: Option<u64>, write: &Write) -> Result<u64> {
    write.check()?;
    let record = serde_json::json!(write).to_string();
    let checksum = Checksum::of_row(&write.id, &record).0;
    let number = db
        .prepare_cached("REPLACE INTO thalweg_writes VALUES (?, ?, ?, 'pending', NULL, ?, ?)")?
        .insert(params![
            number.map(|number| number as i64),
            write.id,
            write.table,
            checksum,
            record
        ])?;
    show(db, number as u64, write)?;
    Ok(number as u64)
}

pub(crate) fn delete(db: &Connection, number: u64) -> Result<()> {
    hide(db, number)?;
    execute(db, "DELETE FROM thalweg_writes WHERE number = ?", [number as i64])
}

/// Takes the store's verdict on `sent`. Returns the write as it now is, unless someone else has dealt with it
/// meanwhile.
pub(crate) fn take_verdict(
    db: &Connection,
    sent: &Write,
    verdict: Verdict,
) -> Result<Option<LocalWrite>> {
    let found = select(db, "id = ? AND +state = 'pending'", [&sent.id])?.pop();
    let Some(mut local) = found.filter(|local| local.write == *sent) else { return Ok(None) };
    local.verdict = Some(verdict);
    let rejection = local.rejection().map(|rejection| serde_json::json!(rejection).to_string());
    if rejection.is_some() {
        hide(db, local.number)?;
    } else {
        execute(db, "UPDATE thalweg_replica SET last_taken = ?", [&sent.id])?;
    }
    let state = if rejection.is_some() { "rejected" } else { "sent" };
    let sql = "UPDATE thalweg_writes SET state = ?, rejection = ? WHERE number = ?";
    execute(db, sql, params![state, rejection, local.number as i64])?;
    Ok(Some(local))
}

/// Takes a pull's word on whether the rows of `table` hold the write with this id. Returns it, unless that was
/// known, or it is to another table.
pub(crate) fn confirm(
    db: &Connection,
    table: &str,
    id: &str,
    is_held: bool,
) -> Result<Option<Write>> {
    let found =
        select(db, "id = ? AND +table_name = ? AND +state IN ('sent', 'doubted')", [id, table])?
            .pop();
    let Some(LocalWrite { number, write, .. }) = found else { return Ok(None) };
    if is_held {
        hide(db, number)?;
        execute(db, "UPDATE thalweg_writes SET state = 'applied' WHERE id = ?", [id])?;
        let is_later = "UPDATE thalweg_replica SET last_taken = ?1
            WHERE last_taken IS NULL OR ?2 > (SELECT number FROM thalweg_writes WHERE id = last_taken AND state = 'applied')";
        execute(db, is_later, params![id, number as i64])?;
    } else {
        put(db, Some(number), &write)?;
    }
    Ok(Some(write))
}

/// For when a bootstrap has replaced the table's rows.
pub(crate) fn doubt(db: &Connection, table: &str) -> Result<()> {
    execute(
        db,
        "UPDATE thalweg_writes SET state = 'doubted' WHERE state = 'applied' AND table_name = ?",
        [table],
    )
}

/// What the last pending write before `number` makes of a row, if there is one: a value, or no row.
pub(crate) fn pending_before(
    db: &Connection,
    number: u64,
    table: &str,
    scope: &str,
    key: &str,
) -> Result<Option<Option<String>>> {
    let mut find = db.prepare_cached(
        "SELECT value FROM thalweg_pending_rows WHERE table_name = ? AND scope = ? AND key = ? AND write < ?
            AND (SELECT state FROM thalweg_writes WHERE number = write) = 'pending'
         ORDER BY write DESC LIMIT 1",
    )?;
    Ok(find.query_row(params![table, scope, key, number as i64], |row| row.get(0)).optional()?)
}

/// Whether a later pending write is based on one that is shown.
pub(crate) fn is_built_on(db: &Connection, number: u64) -> Result<bool> {
    let sql = "SELECT 1 FROM thalweg_pending_rows AS own JOIN thalweg_pending_rows AS later USING (table_name, scope, key)
        WHERE own.write = ? AND later.write > own.write";
    Ok(db.prepare_cached(sql)?.exists([number as i64])?)
}

/// Whether the pending rows are those of the writes that are shown.
pub(crate) fn are_shown_rightly(db: &Connection) -> Result<bool> {
    let sql = "SELECT 1 FROM thalweg_pending_rows
        WHERE table_name = ? AND scope = ? AND key = ? AND write = ? AND value IS ?";
    let (mut find, mut rows) = (db.prepare(sql)?, 0);
    for LocalWrite { number, write, .. } in select(db, "state IN ('pending', 'sent')", [])? {
        for row in &write.rows {
            if !find.exists(params![write.table, write.scope, row.key, number as i64, row.value])? {
                return Ok(false);
            }
            rows += 1;
        }
    }
    Ok(db.query_one("SELECT count(*) FROM thalweg_pending_rows", [], |row| row.get::<_, i64>(0))?
        == rows)
}

pub(crate) fn show_afresh(db: &Connection) -> Result<()> {
    execute(db, "DELETE FROM thalweg_pending_rows", [])?;
    let shown = select(db, "state IN ('pending', 'sent')", [])?;
    shown.iter().try_for_each(|local| show(db, local.number, &local.write))
}

fn show(db: &Connection, number: u64, write: &Write) -> Result<()> {
    hide(db, number)?;
    let mut insert =
        db.prepare_cached("INSERT INTO thalweg_pending_rows VALUES (?, ?, ?, ?, ?)")?;
    for row in &write.rows {
        insert.execute(params![write.table, write.scope, row.key, number as i64, row.value])?;
    }
    Ok(())
}

fn hide(db: &Connection, number: u64) -> Result<()> {
    execute(db, "DELETE FROM thalweg_pending_rows WHERE write = ?", [number as i64])
}
