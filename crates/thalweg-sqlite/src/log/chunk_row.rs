//! A row of `thalweg_chunks`.

use rusqlite::{Connection, Row, params};
use thalweg_log::Tag;

use super::chunk::{Builder, Decoder, undecodable};
use crate::{checksum, error::Result};

/// What a query must select first for [`ChunkRow::open`].
macro_rules! columns {
    () => {
        "first, stream, last, span, total, created_at, tag, size, checksum, data"
    };
}
pub(crate) use columns;

/// The columns that a chunk shares with its neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) span: i64,
    pub(crate) created_at: i64,
    pub(crate) tag: Tag,
}

/// What the row says of its events, beside their offsets.
#[derive(Clone, Copy)]
pub(crate) struct ChunkRow {
    pub(crate) stream: i64,
    pub(crate) total: i64,
    pub(crate) stamp: Stamp,
}

impl ChunkRow {
    pub(super) fn insert(self, db: &Connection, chunk: Builder) -> Result<()> {
        let Self { stream, total, stamp: Stamp { span, created_at, tag: Tag(tag) } } = self;
        let (first, last) = (chunk.first, chunk.last);
        let (size, data) = chunk.finish();
        let sum = self.checksum(first, last, size, &data);
        db.prepare_cached("INSERT INTO thalweg_chunks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![first, stream, last, span, total, created_at, tag, size, sum, data])?;
        Ok(())
    }

    /// Verifies a row that begins with [`columns`].
    pub(crate) fn open<'r>(row: &'r Row<'_>) -> Result<(Self, Decoder<'r>)> {
        let (first, stream, last, span, total, created_at, tag, size) = row.try_into()?;
        let stamp = Stamp { span, created_at, tag: Tag(tag) };
        let (about, data) = (Self { stream, total, stamp }, row.get_ref(9)?.as_blob()?);
        if about.checksum(first, last, size, data) != row.get::<_, i64>(8)? {
            return Err(undecodable(first));
        }
        Ok((about, Decoder::new(first, last, size, data)?))
    }

    fn checksum(self, first: i64, last: i64, size: Option<i64>, data: &[u8]) -> i64 {
        let Self { stream, total, stamp: Stamp { span, created_at, tag: Tag(tag) } } = self;
        checksum::of(
            [first, stream, last, span, total, created_at, tag, size.unwrap_or(0)],
            &[data],
        )
    }
}
