//! A row of `thalweg_blocks`: about a page of one partition's rows. They are kept together because SQLite's
//! cost is mostly by the row of its own.

use rusqlite::{Connection, Row, params_from_iter, types::ToSql};
use thalweg_store::{Packed, ReadingRows};
use thalweg_wire::rows::write_key;

use super::lines;
use crate::{
    checksum,
    error::{Fault, Result},
};

/// The columns that hold a block.
macro_rules! contents {
    () => {
        "checksum, lines, digits, count, first_time, step, skipped, skipped_width, replicate, replicate_width,
         significand, significand_width, exponent, exponent_width, pass, pass_width, qualifier, qualifier_width"
    };
}

/// What a query must select first for [`Block::open`].
macro_rules! block_columns {
    () => {
        concat!("id, last_key, ", $crate::rows::block::contents!())
    };
}
pub(crate) use {block_columns, contents};

/// A block as it is stored.
pub(crate) enum Block<'a> {
    Lines(&'a str),
    Packed(Packed),
}

/// Where a block is stored.
pub(super) struct Place {
    pub(super) id: i64,
    pub(super) last_key: String,
}

impl Place {
    pub(super) fn of(row: &Row<'_>) -> Result<Self> {
        Ok(Self { id: row.get(0)?, last_key: row.get(1)? })
    }

    pub(super) fn delete(self, db: &Connection) -> Result<()> {
        let mut delete = db.prepare_cached("DELETE FROM thalweg_blocks WHERE id = ?")?;
        Ok(delete.execute([self.id]).map(drop)?)
    }
}

impl<'a> Block<'a> {
    /// Verifies a row that begins with [`block_columns`].
    pub(crate) fn open(row: &'a Row<'_>) -> Result<Self> {
        let lines = row.get_ref(3)?.as_str()?;
        let block = match row.get_ref(4)?.as_blob_or_null()? {
            None => Self::Lines(lines),
            Some(digits) => {
                let mut shape = [0; Packed::SHAPE];
                for (at, number) in shape.iter_mut().enumerate() {
                    *number = row.get_ref(5 + at)?.as_i64()?;
                }
                Self::Packed(Packed::from_parts(shape, lines, digits).ok_or_else(undecodable)?)
            }
        };
        checksum::verify(block.checksum(), row.get(2)?, "a block of rows")?;
        Ok(block)
    }

    /// Shows `visit` each key and value from `lowest` on, until it returns `false`. Returns whether it took them all.
    pub(crate) fn rows_from(
        &self,
        lowest: &str,
        mut visit: impl FnMut(&str, &str) -> bool,
    ) -> Result<bool> {
        match self {
            Self::Lines(lines) => {
                for row in lines::rows(&lines[lines::place_of(lowest, lines)..]) {
                    let (key, value) = row?;
                    if !visit(key, value) {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            Self::Packed(packed) => {
                let rows = unpack(packed)?;
                Ok(rows.spell(rows.place_of(lowest)..rows.len(), visit))
            }
        }
    }

    /// The key that it is filed under.
    pub(crate) fn last_key(&self) -> String {
        match self {
            Self::Lines(lines) => lines::last_key(lines).to_owned(),
            Self::Packed(packed) => {
                let mut key = String::new();
                write_key(&mut key, packed.last_id());
                key
            }
        }
    }

    /// Stores it in a partition, over the block that is `replaced` if there is one.
    pub(super) fn store(
        &self,
        db: &Connection,
        partition: i64,
        replaced: Option<Place>,
    ) -> Result<()> {
        macro_rules! values {
            () => {
                "?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20"
            };
        }
        let last_key = self.last_key();
        let (sql, id) = match replaced {
            // Setting the key, even to what it is, would write a page of the index too.
            Some(old) if old.last_key == last_key => (
                concat!(
                    "UPDATE thalweg_blocks SET (",
                    contents!(),
                    ") = (",
                    values!(),
                    ") WHERE id = ?1"
                ),
                old.id,
            ),
            Some(old) => (
                concat!(
                    "UPDATE thalweg_blocks SET (last_key, ",
                    contents!(),
                    ") = (?2, ",
                    values!(),
                    ") WHERE id = ?1"
                ),
                old.id,
            ),
            None => (
                concat!(
                    "INSERT INTO thalweg_blocks (partition_id, last_key, ",
                    contents!(),
                    ") VALUES (?1, ?2, ",
                    values!(),
                    ")"
                ),
                partition,
            ),
        };
        let (text, digits, shape) = match self {
            Self::Lines(lines) => (*lines, None, [None; Packed::SHAPE]),
            Self::Packed(Packed { shape, qualifiers, digits, .. }) => {
                (&**qualifiers, Some(digits), shape.map(Some))
            }
        };
        let own: [&dyn ToSql; _] = [&id, &last_key, &self.checksum(), &text, &digits];
        let columns = own.into_iter().chain(shape.iter().map(|number| number as &dyn ToSql));
        Ok(db.prepare_cached(sql)?.execute(params_from_iter(columns)).map(drop)?)
    }

    fn checksum(&self) -> i64 {
        match self {
            Self::Lines(lines) => checksum::of([], &[lines.as_bytes()]),
            Self::Packed(Packed { shape, qualifiers, digits, .. }) => {
                checksum::of(*shape, &[qualifiers.as_bytes(), digits])
            }
        }
    }
}

pub(super) fn unpack(packed: &Packed) -> Result<ReadingRows> {
    packed.unpack().ok_or_else(undecodable)
}

#[cold]
pub(super) fn undecodable() -> Fault {
    Fault::damaged("a block of rows will not decode")
}
