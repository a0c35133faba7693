//! The one row of `thalweg_meta`.

use rusqlite::{Connection, Row};
use thalweg_log::Tag;

use crate::{checksum, error::Result};

/// The store's counters.
#[derive(Clone, Copy)]
pub(crate) struct Meta {
    pub(crate) tag: Tag,
    pub(crate) head: i64,
    pub(crate) created_at: i64,
    pub(crate) trims: i64,
    pub(crate) last_unit: i64,
    pub(crate) feed_news: i64,
}

const SELECT: &str = "
    SELECT meta.tag, head, meta.created_at, trims, last_unit, feed_news, meta.checksum,
        ifnull(last, 0), ifnull(newest.created_at, 0)
    FROM thalweg_meta AS meta
    LEFT JOIN thalweg_chunks AS newest ON first = (SELECT max(first) FROM thalweg_chunks)";

impl Meta {
    /// The row, brought up to date by the last chunk.
    pub(crate) fn load(db: &Connection) -> Result<Self> {
        let read =
            |row: &Row<'_>| Ok((Self::unverified(row)?, row.get(6)?, row.get(7)?, row.get(8)?));
        let (meta, stored, last, newest) = db.prepare_cached(SELECT)?.query_row([], read)?;
        checksum::verify(meta.checksum(), stored, "the table thalweg_meta")?;
        Ok(Self { head: meta.head.max(last), created_at: meta.created_at.max(newest), ..meta })
    }

    /// Stores what `change` makes of it, and returns it as it was.
    pub(crate) fn change(db: &Connection, change: impl FnOnce(&mut Self)) -> Result<Self> {
        let before = Self::load(db)?;
        let mut after = before;
        change(&mut after);
        after.store(db).map(|()| before)
    }

    /// For the migration that adds the checksum.
    pub(crate) fn fill_in_checksum(db: &Connection) -> Result<()> {
        db.query_row(SELECT, [], Self::unverified)?.store(db)
    }

    fn unverified(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (tag, head, created_at, trims, last_unit, feed_news) = row.try_into()?;
        Ok(Self { tag: Tag(tag), head, created_at, trims, last_unit, feed_news })
    }

    fn store(self, db: &Connection) -> Result<()> {
        let mut update = db.prepare_cached(
            "UPDATE thalweg_meta SET (tag, head, created_at, trims, last_unit, feed_news, checksum)
                = (?, ?, ?, ?, ?, ?, ?)",
        )?;
        let columns = self.numbers().into_iter().chain([self.checksum()]);
        Ok(update.execute(rusqlite::params_from_iter(columns)).map(drop)?)
    }

    fn numbers(self) -> [i64; 6] {
        [self.tag.0, self.head, self.created_at, self.trims, self.last_unit, self.feed_news]
    }

    fn checksum(self) -> i64 {
        checksum::of(self.numbers(), &[])
    }
}
