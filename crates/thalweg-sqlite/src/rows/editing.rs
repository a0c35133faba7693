//! Changing one partition's rows, a block at a time.

use std::collections::BTreeMap;

use rusqlite::{Connection, Row, params};
use thalweg_store::{Checksum, Packed, Part, ReadingRow, ReadingRows, Rows};
use thalweg_wire::rows::{parse_key, write_key};

use super::{
    block::{Block, Place, block_columns, unpack},
    lines,
};
use crate::error::Result;

/// The most text that stays on one page. A longer row has a block to itself.
const MAX_LINES_BYTES: usize = 3980;
/// New blocks of text are filled this far, so that a few values can grow without a split.
const FILL_BYTES: usize = 3900;
/// About this much of the changes is merged at a time.
const MERGED_BYTES: usize = 256 << 10;
/// Fewer readings than this join the block before them.
const FEWEST_ROWS: usize = 256;
/// Before 3.47, SQLite takes 1 March 300 for 29 February. So readings before the year 400 stay text.
const PACKED_FROM_MICROS: i64 = -49_544_438_400_000_000;

type Change<'c> = (&'c str, Option<&'c str>);

/// A block's rows, while they are changed.
pub(super) enum Unpacked {
    Lines(String),
    Readings(ReadingRows),
}

pub(crate) struct Editor<'db> {
    db: &'db Connection,
    partition: i64,
    /// What the changes so far add to the partition's checksum.
    pub(super) checksum: Checksum,
}

impl<'db> Editor<'db> {
    pub(crate) fn new(db: &'db Connection, partition: i64) -> Self {
        Self { db, partition, checksum: Checksum::default() }
    }

    pub(super) fn apply(&mut self, part: &Part) -> Result<()> {
        let (packed, checksum) = match part {
            Part::Text(rows) => return self.apply_text(rows),
            Part::Packed { rows, checksum, .. } => (rows, *checksum),
        };
        // As all of a first load is.
        if packed.len() >= FEWEST_ROWS
            && packed.first_micros() >= PACKED_FROM_MICROS
            && self.ends_before(packed.first_micros())?
        {
            self.checksum += checksum;
            return Block::Packed(packed.clone()).store(self.db, self.partition, None);
        }
        self.apply_text(&Rows::of_packed(packed))
    }

    pub(crate) fn apply_text(&mut self, rows: &Rows) -> Result<()> {
        if rows.iter().is_sorted_by(|earlier, later| earlier.0 < later.0) {
            return self.apply_in_order(rows.changes());
        }
        let mut last_of_each = BTreeMap::new();
        last_of_each.extend(rows.changes());
        self.apply_in_order(last_of_each.into_iter())
    }

    fn ends_before(&self, micros: i64) -> Result<bool> {
        let mut key = String::new();
        write_key(&mut key, (micros, 0));
        let sql = "SELECT 1 FROM thalweg_blocks WHERE partition_id = ? AND last_key >= ?";
        Ok(!self.db.prepare_cached(sql)?.exists(params![self.partition, key])?)
    }

    fn apply_in_order<'c>(&mut self, changes: impl Iterator<Item = Change<'c>>) -> Result<()> {
        let (mut changes, mut own) = (changes.peekable(), Vec::new());
        while let Some(&(key, _)) = changes.peek() {
            let (place, rows) = self.block_for(key)?.unzip();
            let end = place.as_ref().map(|place| &*place.last_key).filter(|last| *last >= key);
            let mut bytes = 0;
            own.clear();
            while bytes < MERGED_BYTES
                && let Some(change) = changes.next_if(|(key, _)| end.is_none_or(|end| *key <= end))
            {
                bytes += change.0.len() + change.1.map_or(0, str::len);
                own.push(change);
            }
            let is_at_end = end.is_none();
            let rows =
                self.merged(rows.unwrap_or(Unpacked::Readings(ReadingRows::default())), &own);
            self.write(rows, place, is_at_end)?;
        }
        Ok(())
    }

    /// The first block that reaches `key`, or else the last.
    fn block_for(&self, key: &str) -> Result<Option<(Place, Unpacked)>> {
        let mut select = self.db.prepare_cached(concat!(
            "SELECT ",
            block_columns!(),
            " FROM thalweg_blocks WHERE id = ifnull(
                (SELECT id FROM thalweg_blocks WHERE partition_id = ?1 AND last_key >= ?2 ORDER BY last_key LIMIT 1),
                (SELECT id FROM thalweg_blocks WHERE partition_id = ?1 ORDER BY last_key DESC LIMIT 1))"
        ))?;
        let unpacked = |row: &Row<'_>| {
            let rows = match Block::open(row)? {
                Block::Lines(lines) => Unpacked::Lines(lines.to_owned()),
                Block::Packed(packed) => Unpacked::Readings(unpack(&packed)?),
            };
            Ok((Place::of(row)?, rows))
        };
        select.query_and_then(params![self.partition, key], unpacked)?.next().transpose()
    }

    fn merged(&mut self, rows: Unpacked, changes: &[Change<'_>]) -> Unpacked {
        let lines = match rows {
            Unpacked::Lines(lines) => lines,
            Unpacked::Readings(readings) => match merged_readings(&readings, changes) {
                Some((merged, checksum)) => {
                    self.checksum += checksum;
                    return Unpacked::Readings(merged);
                }
                None => lines::of_readings(&readings),
            },
        };
        let lines = lines::merged(&lines, changes, &mut self.checksum);
        lines::to_readings(&lines).map_or(Unpacked::Lines(lines), Unpacked::Readings)
    }

    /// At a partition's end, where rows are mostly added, blocks are left full. Elsewhere one that has
    /// outgrown its page is halved, so that both parts have room.
    pub(super) fn write(
        &self,
        rows: Unpacked,
        mut replaced: Option<Place>,
        is_at_end: bool,
    ) -> Result<()> {
        let mut store = |block: Block<'_>| block.store(self.db, self.partition, replaced.take());
        let lines = match rows {
            Unpacked::Lines(lines) => lines,
            Unpacked::Readings(rows) if rows.is_empty() => String::new(),
            Unpacked::Readings(rows) if rows.readings().micros()[0] < PACKED_FROM_MICROS => {
                lines::of_readings(&rows)
            }
            Unpacked::Readings(rows) => {
                return pieces(&rows, is_at_end).into_iter().map(Block::Packed).try_for_each(store);
            }
        };
        let mut rest = &*lines;
        while !rest.is_empty() {
            let most = match rest.len() {
                ..=MAX_LINES_BYTES => MAX_LINES_BYTES,
                bytes if is_at_end || bytes > 2 * MAX_LINES_BYTES => FILL_BYTES,
                bytes => bytes / 2,
            };
            let first = lines::first_of(rest, most);
            store(Block::Lines(first))?;
            rest = &rest[first.len()..];
        }
        replaced.map_or(Ok(()), |emptied| emptied.delete(self.db))
    }
}

fn pieces(rows: &ReadingRows, is_at_end: bool) -> Vec<Packed> {
    let in_equal_parts = |parts: usize| {
        let each = rows.len().div_ceil(parts);
        let pack = |start: usize| Packed::new(rows, start..rows.len().min(start + each));
        let pieces = (each <= Packed::MAX_ROWS).then(|| (0..rows.len()).step_by(each).map(pack))?;
        Some(pieces.collect::<Vec<_>>())
            .filter(|all| all.iter().all(|one| one.bytes() <= Packed::MAX_BYTES))
    };
    let most_parts = if is_at_end { 1 } else { 2 };
    (1..=most_parts).find_map(in_equal_parts).unwrap_or_else(|| Packed::pieces(rows).collect())
}

/// The readings with `changes`, and what those add to the checksum. There is nothing if a new row is no reading.
fn merged_readings(old: &ReadingRows, changes: &[Change<'_>]) -> Option<(ReadingRows, Checksum)> {
    let (mut new, mut checksum) = (ReadingRows::default(), Checksum::default());
    let (mut done, mut spare) = (0, String::new());
    for &(key, value) in changes {
        let (id, "") = parse_key(key)? else { return None };
        let place = old.readings().place_of(id);
        new.extend_from(old, done..place);
        done = place;
        if place < old.len() && old.readings().id(place) == id {
            checksum -= Checksum::of_reading(&old.at(place));
            done += 1;
        }
        if let Some(json) = value {
            let row = ReadingRow::parse_exact(key, json, &mut spare)?;
            checksum += Checksum::of_reading(&row);
            new.push(row);
        }
    }
    new.extend_from(old, done..old.len());
    Some((new, checksum))
}
