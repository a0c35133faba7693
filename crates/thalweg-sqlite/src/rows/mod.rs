//! The store's rows in SQL.

pub(crate) mod block;
mod editing;
mod lines;
mod scan;
mod upgrade;

use rusqlite::{Connection, OptionalExtension, Row, params};
use thalweg_store::{
    Changes, Checksum, Commit, CommitError, Committed, Partition, Partitions, Revision,
};

pub(crate) use self::{
    editing::Editor,
    scan::{scan, scan_readings},
    upgrade::upgrade,
};
use crate::{error::Result, log, transaction::Writes};

pub(crate) fn commit(
    writes: &mut Writes<'_>,
    commit: &Commit,
) -> Result<Result<Committed, CommitError>> {
    let db = writes.db;
    let now = writes.now_seconds();
    if let Some(key) = commit.get_idempotency_key()
        && let Some(offsets) = log::recall(db, key, now)?
    {
        return Ok(Ok(Committed::repeated(offsets)));
    }
    for changes in commit.partitions() {
        let (_, revision) = find(db, changes.table(), changes.scope())?.unwrap_or_default();
        if let Err(conflict) = changes.check(revision) {
            return Ok(Err(conflict));
        }
    }
    // The last step that can refuse, so a refusal leaves nothing to undo.
    if let Some((consumer, change)) = commit.consumer_change() {
        log::update_consumer(writes, consumer, change)?;
    }
    for changes in commit.partitions().filter(|changes| !changes.is_empty()) {
        apply(db, changes)?;
    }
    let appender = writes.appender()?;
    let first = appender.next_offset();
    commit.write_packed_events(|event| appender.push(event))?;
    let offsets = first..appender.next_offset();
    if let Some(key) = commit.get_idempotency_key() {
        log::remember(db, key, &offsets, now)?;
    }
    Ok(Ok(Committed::new(offsets)))
}

fn apply(db: &Connection, changes: &Changes) -> Result<()> {
    let (partition, before): (i64, i64) = db
        .prepare_cached(
            "INSERT INTO thalweg_partitions (table_name, scope, revision) VALUES (?, ?, 1)
             ON CONFLICT DO UPDATE SET revision = revision + 1 RETURNING id, checksum",
        )?
        .query_one([changes.table(), changes.scope()], |row| row.try_into())?;
    let mut editor = Editor::new(db, partition);
    changes.parts().iter().try_for_each(|part| editor.apply(part))?;
    set_checksum(db, partition, Checksum(before) + editor.checksum)
}

fn set_checksum(db: &Connection, partition: i64, checksum: Checksum) -> Result<()> {
    let sql = "UPDATE thalweg_partitions SET checksum = ? WHERE id = ?";
    Ok(db.prepare_cached(sql)?.execute([checksum.0, partition]).map(drop)?)
}

fn find(db: &Connection, table: &str, scope: &str) -> Result<Option<(i64, Revision)>> {
    let sql = "SELECT id, revision FROM thalweg_partitions WHERE table_name = ? AND scope = ?";
    let partition = |row: &Row<'_>| Ok((row.get(0)?, Revision(row.get(1)?)));
    Ok(db.prepare_cached(sql)?.query_row([table, scope], partition).optional()?)
}

pub(crate) fn partitions(db: &Connection, request: &Partitions) -> Result<Vec<Partition>> {
    let Partitions { table, scopes, after, max_partitions, .. } = request;
    let lowest = format!("{after}\0").max(scopes.stem().to_owned());
    let mut statement = db.prepare_cached(
        "SELECT scope, revision, checksum FROM thalweg_partitions
         WHERE table_name = ? AND scope >= ? AND scope < CAST(? AS TEXT) ORDER BY scope",
    )?;
    let found = statement.query_map(params![table, lowest, scopes.end()], |row| {
        Ok(Partition::new(row.get(0)?, Revision(row.get(1)?), Checksum(row.get(2)?)))
    })?;
    let found = found.filter(|found| found.as_ref().map_or(true, |one| scopes.matches(&one.scope)));
    Ok(found.take(*max_partitions).collect::<Result<_, _>>()?)
}
