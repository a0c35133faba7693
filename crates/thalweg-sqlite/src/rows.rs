//! The store's rows in SQL.

use std::{ops::Bound, sync::LazyLock};

use rusqlite::{Connection, OptionalExtension, Row, params};
use thalweg_store::{
    Changes, Commit, CommitError, Committed, Partition, Partitions, Revision, RowPage, Scan,
};

use crate::{error::Result, log::Meta, transaction::Writes};

/// Starting a statement costs about as much as inserting a row, so rows go in many at a time.
const ROWS_PER_INSERT: usize = 64;

const INSERT: &str = "INSERT OR REPLACE INTO thalweg_partition_rows VALUES (?1, ?, ?)";

static INSERT_MANY: LazyLock<String> =
    LazyLock::new(|| INSERT.to_owned() + &", (?1, ?, ?)".repeat(ROWS_PER_INSERT - 1));

pub(crate) fn commit(
    writes: &mut Writes<'_>,
    commit: &Commit,
) -> Result<Result<Committed, CommitError>> {
    let db = writes.db;
    for changes in commit.partitions() {
        let (_, revision) = find(db, changes.table(), changes.scope())?.unwrap_or_default();
        if let Err(conflict) = changes.check(revision) {
            return Ok(Err(conflict));
        }
    }
    for changes in commit.partitions().filter(|changes| !changes.is_empty()) {
        apply(db, changes)?;
    }
    let appender = writes.appender()?;
    let first = appender.next_offset();
    commit.write_events(|event| appender.push(event))?;
    Ok(Ok(Committed::new(first..appender.next_offset())))
}

fn apply(db: &Connection, changes: &Changes) -> Result<()> {
    let partition: i64 = db
        .prepare_cached(
            "INSERT INTO thalweg_partitions (table_name, scope, revision) VALUES (?, ?, 1)
             ON CONFLICT DO UPDATE SET revision = revision + 1 RETURNING id",
        )?
        .query_one([changes.table(), changes.scope()], |row| row.get(0))?;
    let mut delete =
        db.prepare_cached("DELETE FROM thalweg_partition_rows WHERE partition_id = ? AND key = ?")?;
    let mut puts = Vec::with_capacity(ROWS_PER_INSERT);
    for (key, value) in changes.iter() {
        puts.extend(value.map(|value| (key, value)));
        // Earlier puts go in before a delete, which may be of one of them.
        if value.is_none() || puts.len() == ROWS_PER_INSERT {
            insert(db, partition, &puts)?;
            puts.clear();
        }
        if value.is_none() {
            delete.execute(params![partition, key])?;
        }
    }
    insert(db, partition, &puts)
}

fn insert(db: &Connection, partition: i64, rows: &[(&str, &str)]) -> Result<()> {
    let (sql, at_once) = match rows.len() {
        0 => return Ok(()),
        ROWS_PER_INSERT => (INSERT_MANY.as_str(), ROWS_PER_INSERT),
        _ => (INSERT, 1),
    };
    let mut statement = db.prepare_cached(sql)?;
    statement.raw_bind_parameter(1, partition)?;
    for rows in rows.chunks(at_once) {
        for (index, &(key, value)) in rows.iter().enumerate() {
            statement.raw_bind_parameter(2 + 2 * index, key)?;
            statement.raw_bind_parameter(3 + 2 * index, value)?;
        }
        statement.raw_execute()?;
    }
    Ok(())
}

fn find(db: &Connection, table: &str, scope: &str) -> Result<Option<(i64, Revision)>> {
    let sql = "SELECT id, revision FROM thalweg_partitions WHERE table_name = ? AND scope = ?";
    let partition = |row: &Row<'_>| Ok((row.get(0)?, Revision(row.get(1)?)));
    Ok(db.prepare_cached(sql)?.query_row([table, scope], partition).optional()?)
}

pub(crate) fn scan(db: &Connection, scan: &Scan) -> Result<RowPage> {
    let head = Meta::load(db)?.head;
    let Some((partition, revision)) = find(db, &scan.table, &scan.scope)? else {
        return Ok(RowPage::new(Revision(0), head));
    };
    // A NUL makes the least text above a key, and 0xFF is above all UTF-8.
    let lowest = match &scan.start {
        Bound::Included(key) => key.clone(),
        Bound::Excluded(key) => format!("{key}\0"),
        Bound::Unbounded => String::new(),
    };
    let end = scan.before.as_ref().map_or(&[0xFF][..], String::as_bytes);
    let mut statement = db.prepare_cached(
        "SELECT key, value FROM thalweg_partition_rows
         WHERE partition_id = ? AND key >= ? AND key < CAST(? AS TEXT) ORDER BY key",
    )?;
    let mut rows = statement.query(params![partition, lowest, end])?;
    let mut page = RowPage::new(revision, head);
    while let Some(row) = rows.next()?
        && page.offer(scan, row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?)
    {}
    Ok(page)
}

pub(crate) fn partitions(db: &Connection, request: &Partitions) -> Result<Vec<Partition>> {
    let Partitions { table, scopes, after, limit, .. } = request;
    let lowest = format!("{after}\0").max(scopes.stem().to_owned());
    let mut statement = db.prepare_cached(
        "SELECT scope, revision FROM thalweg_partitions
         WHERE table_name = ? AND scope >= ? AND scope < CAST(? AS TEXT) ORDER BY scope",
    )?;
    let found = statement.query_map(params![table, lowest, scopes.end()], |row| {
        Ok(Partition { scope: row.get(0)?, revision: Revision(row.get(1)?) })
    })?;
    Ok(found.take(*limit).collect::<Result<_, _>>()?)
}
