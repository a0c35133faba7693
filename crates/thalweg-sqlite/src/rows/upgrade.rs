//! The rows' part in the migration from format 1.

use rusqlite::{Connection, params};
use thalweg_store::{Checksum, ReadingRows};

use super::{
    Editor,
    block::{Block, Place, block_columns},
    editing::Unpacked,
    lines, set_checksum,
};
use crate::error::Result;

/// This many blocks are read at a time.
const BLOCKS: u32 = 512;

/// Gives each partition its checksum, and packs its readings. `progress` is told the share that is done. A damaged
/// block is left to fail when it is read.
pub(crate) fn upgrade(db: &Connection, progress: &dyn Fn(f64)) -> Result<()> {
    let all: f64 =
        db.query_one("SELECT count(*) + 1.0 FROM thalweg_blocks", [], |row| row.get(0))?;
    let partitions: Vec<i64> = db
        .prepare("SELECT id FROM thalweg_partitions")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    let mut done = 0.0;
    for partition in partitions {
        let (mut checksum, mut after) = (Checksum::default(), String::new());
        loop {
            let blocks = blocks_after(db, partition, &after)?;
            let Some((last, _)) = blocks.last() else { break };
            after.clone_from(&last.last_key);
            done += blocks.len() as f64;
            checksum += pack(db, partition, blocks)?;
            progress(done / all);
        }
        set_checksum(db, partition, checksum)?;
    }
    Ok(())
}

fn blocks_after(db: &Connection, partition: i64, key: &str) -> Result<Vec<(Place, String)>> {
    let mut select = db.prepare_cached(concat!(
        "SELECT ",
        block_columns!(),
        " FROM thalweg_blocks WHERE partition_id = ? AND last_key > ? ORDER BY last_key LIMIT ?"
    ))?;
    let blocks = select.query_and_then(params![partition, key, BLOCKS], |row| {
        let lines = if let Ok(Block::Lines(lines)) = Block::open(row) { lines } else { "" };
        Ok((Place::of(row)?, lines.to_owned()))
    })?;
    blocks.collect()
}

/// Replaces each run of blocks that hold only readings. Returns the checksum of the rows of all.
fn pack(db: &Connection, partition: i64, blocks: Vec<(Place, String)>) -> Result<Checksum> {
    let write = |run| Editor::new(db, partition).write(Unpacked::Readings(run), None, true);
    let (mut run, mut checksum) = (ReadingRows::default(), Checksum::default());
    for (place, lines) in blocks {
        match lines::to_readings(&lines).filter(|readings| !readings.is_empty()) {
            Some(readings) => {
                checksum += readings.checksum(0..readings.len());
                run.extend_from(&readings, 0..readings.len());
                place.delete(db)?;
            }
            None => {
                checksum += Checksum::of_rows(lines::rows(&lines).flatten());
                write(std::mem::take(&mut run))?;
            }
        }
    }
    write(run).map(|()| checksum)
}
