//! Rows packed into blocks, because SQLite's cost is mostly by the row of its own.

use std::iter::Peekable;

use rusqlite::{Connection, Row, params};

use thalweg_store::Checksum;

use crate::{
    checksum,
    error::{Fault, Result},
};

/// The most that stays on one page. A longer row has a block to itself.
const MAX_BYTES: usize = 4000;
/// New blocks are filled this far, so that a few values can grow without a split.
const FILL_BYTES: usize = 3900;

/// The block in a row that begins with the columns `checksum, lines`.
pub(crate) fn lines_in<'r>(row: &'r Row<'_>) -> Result<&'r str> {
    let lines = row.get_ref(1)?.as_str()?;
    checksum::verify(checksum::of([], &[lines.as_bytes()]), row.get(0)?, "a block of rows")?;
    Ok(lines)
}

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

/// Applies changes, which are in the order of their keys with none twice. Returns what they add to the
/// partition's checksum.
pub(super) fn apply<'c>(
    db: &Connection,
    partition: i64,
    changes: impl Iterator<Item = (&'c str, Option<&'c str>)>,
) -> Result<Checksum> {
    let mut holding = db.prepare_cached(
        "SELECT checksum, lines, id, last_key FROM thalweg_blocks
         WHERE partition_id = ? AND last_key >= ? ORDER BY last_key LIMIT 1",
    )?;
    let mut last = db.prepare_cached(
        "SELECT checksum, lines, id, last_key FROM thalweg_blocks
         WHERE partition_id = ? ORDER BY last_key DESC LIMIT 1",
    )?;
    let (mut changes, mut packer) = (changes.peekable(), Packer::new(db, partition));
    while let Some(&(key, _)) = changes.peek() {
        let block = |row: &Row<'_>| -> Result<_> {
            Ok(((row.get(2)?, row.get(3)?), lines_in(row)?.to_owned()))
        };
        let found = holding.query_and_then(params![partition, key], block)?.next();
        let is_at_end = found.is_none();
        let found = if is_at_end { last.query_and_then([partition], block)?.next() } else { found };
        let (replaced, lines) = found.transpose()?.unzip();
        packer.replaced = replaced;
        merge(&lines.unwrap_or_default(), &mut changes, &mut packer)?;
        if is_at_end {
            changes.try_for_each(|(key, value)| packer.push(key, value))?;
        }
        packer.finish(is_at_end)?;
    }
    Ok(packer.difference)
}

/// Takes the changes up to the block's last key.
fn merge<'c>(
    lines: &str,
    changes: &mut Peekable<impl Iterator<Item = (&'c str, Option<&'c str>)>>,
    packer: &mut Packer<'_>,
) -> Result<()> {
    let mut rest = lines;
    while let Some(&(key, value)) = changes.peek() {
        // Rows that stay are copied as they are, without being taken apart.
        let (before, from_key) = rest.split_at(place_of(key, rest));
        packer.lines.push_str(before);
        rest = from_key;
        if rest.is_empty() {
            break;
        } else if let Some(after) =
            rest.strip_prefix(key).and_then(|after| after.strip_prefix('\t'))
        {
            let old;
            (old, rest) = after.split_once('\n').unwrap_or((after, ""));
            packer.difference -= Checksum::of_row(key, old);
        }
        packer.push(key, value)?;
        changes.next();
    }
    packer.lines.push_str(rest);
    packer.write_full_blocks()
}

/// Where the first line begins whose key is not below `key`. A tab sorts before all that a key can
/// hold, so a whole line compares as its key does.
fn place_of(key: &str, lines: &str) -> usize {
    let (bytes, mut low, mut high) = (lines.as_bytes(), 0, lines.len());
    while low < high {
        let middle = low.midpoint(high);
        let start = memchr::memrchr(b'\n', &bytes[..middle]).map_or(0, |end| end + 1);
        if bytes[start..] < *key.as_bytes() {
            low = memchr::memchr(b'\n', &bytes[middle..]).map_or(high, |end| middle + end + 1);
        } else {
            high = start;
        }
    }
    low
}

/// Writes rows, which come in order, as blocks.
pub(crate) struct Packer<'db> {
    db: &'db Connection,
    pub(crate) partition: i64,
    lines: String,
    /// The id and last key of a block that these rows take the place of.
    replaced: Option<(i64, String)>,
    /// The checksum of the rows that were pushed, less that of those which they replace.
    difference: Checksum,
}

impl<'db> Packer<'db> {
    pub(crate) fn new(db: &'db Connection, partition: i64) -> Self {
        Self {
            db,
            partition,
            lines: String::new(),
            replaced: None,
            difference: Checksum::default(),
        }
    }

    /// Adds a row, unless it has no value.
    #[inline]
    pub(crate) fn push(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        if let Some(value) = value {
            self.difference += Checksum::of_row(key, value);
            self.lines.push_str(key);
            self.lines.push('\t');
            self.lines.push_str(value);
            self.lines.push('\n');
        }
        self.write_full_blocks()
    }

    fn write_full_blocks(&mut self) -> Result<()> {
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
                ("UPDATE thalweg_blocks SET checksum = ?3, lines = ?4 WHERE id = ?1", id)
            }
            Some((id, _)) => (
                "UPDATE thalweg_blocks SET last_key = ?2, checksum = ?3, lines = ?4 WHERE id = ?1",
                id,
            ),
            None => ("INSERT INTO thalweg_blocks VALUES (NULL, ?1, ?2, ?3, ?4)", self.partition),
        };
        let checksum = checksum::of([], &[lines.as_bytes()]);
        self.db.prepare_cached(sql)?.execute(params![id, last_key, checksum, lines])?;
        self.lines.drain(..lines.len());
        Ok(())
    }
}
