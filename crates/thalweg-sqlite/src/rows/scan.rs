//! Reading a page of one partition's rows.

use std::ops::Bound;

use rusqlite::{Connection, Row, params};
use thalweg_store::{Packed, ReadingRows, Revision, RowPage, Scan};

use super::{
    block::{Block, block_columns, undecodable, unpack},
    find,
};
use crate::{error::Result, meta::Meta};

const MAX_RESERVED_ROWS: usize = 1 << 16;

pub(crate) fn scan(db: &Connection, scan: &Scan) -> Result<RowPage> {
    walk(db, scan, |page: &mut RowPage, row, lowest| {
        Block::open(row)?.rows_from(lowest, |key, value| {
            is_before_end(scan, key) && page.offer(scan, key, value)
        })
    })
}

pub(crate) fn scan_readings(db: &Connection, scan: &Scan) -> Result<RowPage<ReadingRows>> {
    walk(db, scan, |page: &mut RowPage<ReadingRows>, row, lowest| {
        let room = scan.max_rows.max(1) - page.rows.len();
        let ends_inside = !is_before_end(scan, row.get_ref(1)?.as_str()?);
        let rows = match Block::open(row)? {
            Block::Packed(packed) if lowest.is_empty() && !ends_inside && packed.len() <= room => {
                // After a few blocks it is likely to be filled, and growing it step by step would copy it twice.
                if page.rows.len() > 4 * Packed::MAX_ROWS && room <= MAX_RESERVED_ROWS {
                    page.rows.reserve(room);
                }
                return packed.unpack_into(&mut page.rows).map(|()| true).ok_or_else(undecodable);
            }
            Block::Packed(packed) => unpack(&packed)?,
            lines => {
                let (mut rows, mut parsed) = (ReadingRows::default(), Ok(()));
                lines.rows_from(lowest, |key, json| {
                    is_before_end(scan, key) && {
                        parsed = scan.reading_in(key, json).map(|row| rows.push(row));
                        parsed.is_ok()
                    }
                })?;
                parsed.map(|()| rows)?
            }
        };
        let start = rows.place_of(lowest);
        let end = scan.before.as_ref().map_or(rows.len(), |key| rows.place_of(key)).max(start);
        page.has_more = end - start > room;
        page.rows.extend_from(&rows, start..start + room.min(end - start));
        Ok(!page.has_more && !ends_inside)
    })
}

fn is_before_end(scan: &Scan, key: &str) -> bool {
    scan.before.as_deref().is_none_or(|end| key < end)
}

/// Gives `take` each block that may have rows of `scan`, and the lowest key wanted of it, until it returns `false`.
fn walk<R: Default>(
    db: &Connection,
    scan: &Scan,
    mut take: impl FnMut(&mut RowPage<R>, &Row<'_>, &str) -> Result<bool>,
) -> Result<RowPage<R>> {
    let head = Meta::load(db)?.head;
    let Some((partition, revision)) = find(db, &scan.table, &scan.scope)? else {
        return Ok(RowPage::new(Revision(0), head));
    };
    // A NUL makes the least text above a key.
    let mut lowest = match &scan.start {
        Bound::Included(key) => key.clone(),
        Bound::Excluded(key) => format!("{key}\0"),
        Bound::Unbounded => String::new(),
    };
    let mut select = db.prepare_cached(concat!(
        "SELECT ",
        block_columns!(),
        " FROM thalweg_blocks WHERE partition_id = ? AND last_key >= ? ORDER BY last_key"
    ))?;
    let mut blocks = select.query(params![partition, lowest])?;
    let mut page = RowPage::new(revision, head);
    while let Some(block) = blocks.next()?
        && take(&mut page, block, &lowest)?
    {
        lowest.clear();
    }
    Ok(page)
}
