//! Rows packed into blocks, because SQLite's cost is mostly by the row of its own.

use std::iter::Peekable;

use rusqlite::{Connection, OptionalExtension, params};

use crate::error::{Fault, Result};

/// The most that stays on one page. A longer row has a block to itself.
const MAX_BYTES: usize = 4000;
/// New blocks are filled this far, so that a few values can grow without a split.
const FILL_BYTES: usize = 3900;

/// Each key and value of a block.
pub(crate) fn rows(lines: &str) -> impl Iterator<Item = Result<(&str, &str)>> {
    let (mut marks, mut start) = (memchr::memchr2_iter(b'\t', b'\n', lines.as_bytes()), 0);
    std::iter::from_fn(move || {
        let from = Some(start).filter(|&start| start < lines.len())?;
        let is = |mark: u8| move |at: &usize| lines.as_bytes()[*at] == mark;
        let found = marks.next().filter(is(b'\t')).zip(marks.next().filter(is(b'\n')));
        start = found.map_or(lines.len(), |(_, end)| end + 1);
        let row = found.map(|(tab, end)| (&lines[from..tab], &lines[tab + 1..end]));
        Some(row.ok_or_else(|| Fault::damaged("a block of rows will not decode")))
    })
}

/// Applies changes, which are in the order of their keys with none twice.
pub(super) fn apply<'c>(
    db: &Connection,
    partition: i64,
    changes: impl Iterator<Item = (&'c str, Option<&'c str>)>,
) -> Result<()> {
    let mut holding = db.prepare_cached(
        "SELECT id, last_key, lines FROM thalweg_blocks
         WHERE partition_id = ? AND last_key >= ? ORDER BY last_key LIMIT 1",
    )?;
    let mut last = db.prepare_cached(
        "SELECT id, last_key, lines FROM thalweg_blocks WHERE partition_id = ? ORDER BY last_key DESC LIMIT 1",
    )?;
    let (mut changes, mut packer) = (changes.peekable(), Packer::new(db, partition));
    while let Some(&(key, _)) = changes.peek() {
        let block = |row: &rusqlite::Row<'_>| <(i64, String, String)>::try_from(row);
        let found = holding.query_row(params![partition, key], block).optional()?;
        let is_at_end = found.is_none();
        let found = if is_at_end { last.query_row([partition], block).optional()? } else { found };
        let (replaced, lines) = found.map(|(id, last_key, lines)| ((id, last_key), lines)).unzip();
        packer.replaced = replaced;
        merge(&lines.unwrap_or_default(), &mut changes, &mut packer)?;
        if is_at_end {
            changes.try_for_each(|(key, value)| packer.push(key, value))?;
        }
        packer.finish(is_at_end)?;
    }
    Ok(())
}

/// Takes the changes up to the block's last key.
fn merge<'c>(
    lines: &str,
    changes: &mut Peekable<impl Iterator<Item = (&'c str, Option<&'c str>)>>,
    packer: &mut Packer<'_>,
) -> Result<()> {
    for row in rows(lines) {
        let ((key, value), mut is_kept) = (row?, true);
        while let Some((changed, new)) = changes.next_if(|(changed, _)| *changed <= key) {
            is_kept = changed != key;
            packer.push(changed, new)?;
        }
        packer.push(key, is_kept.then_some(value))?;
    }
    Ok(())
}

/// Writes rows, which come in order, as blocks.
pub(crate) struct Packer<'db> {
    db: &'db Connection,
    pub(crate) partition: i64,
    lines: String,
    /// The id and last key of a block that these rows take the place of.
    replaced: Option<(i64, String)>,
}

impl<'db> Packer<'db> {
    pub(crate) fn new(db: &'db Connection, partition: i64) -> Self {
        Self { db, partition, lines: String::new(), replaced: None }
    }

    /// Adds a row, unless it has no value.
    #[inline]
    pub(crate) fn push(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        if let Some(value) = value {
            self.lines.push_str(key);
            self.lines.push('\t');
            self.lines.push_str(value);
            self.lines.push('\n');
        }
        while self.lines.len() > 2 * MAX_BYTES {
            self.write(FILL_BYTES)?;
        }
        Ok(())
    }

    /// At a partition's end, where rows are mostly added, blocks are left full. Elsewhere one that has
    /// outgrown its page is halved, so that both parts have room.
    pub(crate) fn finish(&mut self, is_at_end: bool) -> Result<()> {
        while !self.lines.is_empty() {
            self.write(match self.lines.len() {
                ..=MAX_BYTES => MAX_BYTES,
                _ if is_at_end => FILL_BYTES,
                bytes => bytes / 2,
            })?;
        }
        if let Some((emptied, _)) = self.replaced.take() {
            self.db
                .prepare_cached("DELETE FROM thalweg_blocks WHERE id = ?")?
                .execute([emptied])?;
        }
        Ok(())
    }

    /// Writes the rows that fit in `most` bytes, and at least one.
    fn write(&mut self, most: usize) -> Result<()> {
        let bytes = self.lines.as_bytes();
        let end = memchr::memrchr(b'\n', &bytes[..most.min(bytes.len())])
            .or_else(|| memchr::memchr(b'\n', bytes));
        let lines = &self.lines[..end.map_or(bytes.len(), |end| end + 1)];
        let last_line = lines.trim_end_matches('\n').rsplit('\n').next().unwrap_or_default();
        let last_key = last_line.split('\t').next().unwrap_or_default();
        // Setting the key, even to what it is, would write a page of the index too.
        let (sql, id) = match self.replaced.take() {
            Some((id, old)) if old == last_key => {
                ("UPDATE thalweg_blocks SET lines = ?3 WHERE id = ?1", id)
            }
            Some((id, _)) => {
                ("UPDATE thalweg_blocks SET last_key = ?2, lines = ?3 WHERE id = ?1", id)
            }
            None => ("INSERT INTO thalweg_blocks VALUES (NULL, ?1, ?2, ?3)", self.partition),
        };
        self.db.prepare_cached(sql)?.execute(params![id, last_key, lines])?;
        self.lines.drain(..lines.len());
        Ok(())
    }
}
