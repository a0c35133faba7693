//! The store's rows in SQL.

pub(crate) mod block;

use std::{collections::BTreeMap, ops::Bound};

use rusqlite::{Connection, OptionalExtension, Row, params};
use thalweg_store::{
    Changes, Checksum, Commit, CommitError, Committed, Partition, Partitions, Revision, RowPage,
    Scan,
};

use crate::{error::Result, log, meta::Meta, transaction::Writes};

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
    commit.write_events(|event| appender.push(event))?;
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
    let difference = if changes.is_in_order() {
        block::apply(db, partition, changes.iter())?
    } else {
        let mut last_of_each = BTreeMap::new();
        last_of_each.extend(changes.iter());
        block::apply(db, partition, last_of_each.into_iter())?
    };
    set_checksum(db, partition, Checksum(before) + difference)
}

fn set_checksum(db: &Connection, partition: i64, checksum: Checksum) -> Result<()> {
    let sql = "UPDATE thalweg_partitions SET checksum = ? WHERE id = ?";
    Ok(db.prepare_cached(sql)?.execute([checksum.0, partition]).map(drop)?)
}

/// For the migration that adds checksums. A damaged block is left to fail when it is read.
pub(crate) fn fill_in_checksums(db: &Connection) -> Result<()> {
    let mut sums = BTreeMap::<i64, Checksum>::new();
    let mut all = db.prepare("SELECT checksum, lines, partition_id FROM thalweg_blocks")?;
    let mut blocks = all.query([])?;
    while let Some(block) = blocks.next()? {
        let rows = block::rows(block::lines_in(block).unwrap_or_default()).flatten();
        *sums.entry(block.get(2)?).or_default() += Checksum::of_rows(rows);
    }
    sums.into_iter().try_for_each(|(partition, sum)| set_checksum(db, partition, sum))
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
    // A NUL makes the least text above a key.
    let lowest = match &scan.start {
        Bound::Included(key) => key.clone(),
        Bound::Excluded(key) => format!("{key}\0"),
        Bound::Unbounded => String::new(),
    };
    let sql = "SELECT checksum, lines FROM thalweg_blocks
        WHERE partition_id = ? AND last_key >= ? ORDER BY last_key";
    let mut statement = db.prepare_cached(sql)?;
    let (mut blocks, mut page) =
        (statement.query(params![partition, lowest])?, RowPage::new(revision, head));
    while let Some(block) = blocks.next()? {
        for row in block::rows(block::lines_in(block)?) {
            let (key, value) = row?;
            let is_wanted = !page.rows.is_empty() || *key >= *lowest;
            if scan.before.as_deref().is_some_and(|end| key >= end)
                || is_wanted && !page.offer(scan, key, value)
            {
                return Ok(page);
            }
        }
    }
    Ok(page)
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
