use rusqlite::{Connection, OptionalExtension, Params, Row, params};
use thalweg_log::{
    Pattern, Start, StreamInfo, Tag,
    engine::{self, Floor},
};

use super::ChunkRow;
use crate::{checksum, error::Result, meta::Meta};

/// A row of `thalweg_streams`.
pub(crate) struct Stream {
    pub(super) id: i64,
    pub(crate) name: String,
    pub(crate) floor: Floor,
    /// Where the stream stands just after its floor.
    pub(crate) start: Position,
}

/// A stream as it was just after one of its events, or before the first.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(super) offset: i64,
    /// How many events it had had.
    pub(super) total: i64,
    pub(crate) tag: Option<Tag>,
}

impl Stream {
    pub(super) fn find(db: &Connection, name: &str) -> Result<Option<Self>> {
        Ok(Self::select(db, "WHERE name = ?", [name])?.pop())
    }

    pub(super) fn find_or_create(db: &Connection, name: &str) -> Result<Self> {
        if let Some(stream) = Self::find(db, name)? {
            return Ok(stream);
        }
        Self::create(db, name.to_owned(), Floor::default(), None)
    }

    pub(crate) fn create(
        db: &Connection,
        name: String,
        floor: Floor,
        tag: Option<Tag>,
    ) -> Result<Self> {
        let sql = "INSERT INTO thalweg_streams (name) VALUES (?)";
        let id = db.prepare_cached(sql)?.insert([&name])?;
        let stream =
            Self { id, name, floor, start: Position { offset: floor.offset, total: 0, tag } };
        stream.store(db).map(|()| stream)
    }

    pub(super) fn store(&self, db: &Connection) -> Result<()> {
        let mut update = db.prepare_cached(
            "UPDATE thalweg_streams SET (trimmed, floor, floor_trim, floor_tag, checksum) = (?, ?, ?, ?, ?)
             WHERE id = ?",
        )?;
        let Self { id, floor, start, .. } = self;
        let tag = start.tag.map(|Tag(tag)| tag);
        update.execute(params![start.total, floor.offset, floor.trim, tag, self.checksum(), id])?;
        Ok(())
    }

    /// For the migration that adds checksums.
    pub(crate) fn fill_in_checksums(db: &Connection) -> Result<()> {
        Self::unverified(db, "", [])?.iter().try_for_each(|(stream, _)| stream.store(db))
    }

    fn checksum(&self) -> i64 {
        let Self { id, name, floor, start } = self;
        let tag = start.tag.map_or(0, |Tag(tag)| tag);
        checksum::of([*id, start.total, floor.offset, floor.trim, tag], &[name.as_bytes()])
    }

    pub(crate) fn matching(db: &Connection, pattern: &Pattern) -> Result<Vec<Self>> {
        let mut streams = Self::in_range_of(db, pattern, i64::MAX)?;
        streams.retain(|stream| pattern.matches(&stream.name));
        Ok(streams)
    }

    /// The first streams among which the pattern's matches lie. Not all of them need match.
    pub(super) fn in_range_of(db: &Connection, of: &Pattern, limit: i64) -> Result<Vec<Self>> {
        let clauses = "WHERE name >= ? AND name < CAST(? AS TEXT) ORDER BY name LIMIT ?";
        Self::select(db, clauses, params![of.stem(), of.end(), limit])
    }

    /// The streams whose floors are above `offset` because of a trim after the `trims`th.
    pub(super) fn trimmed_past(db: &Connection, offset: i64, trims: i64) -> Result<Vec<Self>> {
        Self::select(db, "WHERE floor > 0 AND floor > ? AND floor_trim > ?", [offset, trims])
    }

    pub(super) fn select(
        db: &Connection,
        clauses: &str,
        arguments: impl Params,
    ) -> Result<Vec<Self>> {
        let verified = |(stream, stored): (Self, i64)| {
            checksum::verify(stream.checksum(), stored, format_args!("stream {:?}", stream.name))?;
            Ok(stream)
        };
        Self::unverified(db, clauses, arguments)?.into_iter().map(verified).collect()
    }

    /// Each with its stored checksum.
    fn unverified(
        db: &Connection,
        clauses: &str,
        arguments: impl Params,
    ) -> Result<Vec<(Self, i64)>> {
        let sql = format!(
            "SELECT id, name, floor, floor_trim, trimmed, floor_tag, checksum FROM thalweg_streams {clauses}"
        );
        let stream = |row: &Row<'_>| {
            let floor = Floor { offset: row.get(2)?, trim: row.get(3)? };
            let tag = row.get::<_, Option<i64>>(5)?.map(Tag);
            let start = Position { offset: floor.offset, total: row.get(4)?, tag };
            Ok((Self { id: row.get(0)?, name: row.get(1)?, floor, start }, row.get(6)?))
        };
        Ok(db.prepare_cached(&sql)?.query_map(arguments, stream)?.collect::<Result<_, _>>()?)
    }

    pub(super) fn end(&self, db: &Connection) -> Result<Position> {
        self.position(db, i64::MAX)
    }

    /// Where the stream stands at its last kept event up to `offset`, or else at its floor.
    pub(super) fn position(&self, db: &Connection, offset: i64) -> Result<Position> {
        let mut statement = db.prepare_cached(
            "SELECT first, stream, last, span, total, created_at, tag, size, checksum,
                 iif(last > ?2, data, NULL)
             FROM thalweg_chunks
             WHERE stream = ?1 AND first <= ?2 ORDER BY first DESC LIMIT 1",
        )?;
        let mut rows = statement.query([self.id, offset])?;
        let Some(row) = rows.next()? else { return Ok(self.start) };
        let tag = Some(Tag(row.get(6)?));
        let mut position = Position { offset: row.get(2)?, total: row.get(4)?, tag };
        if position.offset > offset {
            let (_, mut chunk) = ChunkRow::open(row)?;
            while let Some((at, _)) = chunk.next(&self.name)? {
                if at <= offset {
                    position.offset = at;
                } else {
                    position.total -= 1;
                }
            }
        }
        Ok(position)
    }
}

pub(crate) fn streams(db: &Connection, pattern: &Pattern) -> Result<Vec<StreamInfo>> {
    let mut oldest = db.prepare_cached(
        "SELECT first FROM thalweg_chunks WHERE stream = ? ORDER BY first LIMIT 1",
    )?;
    let info = |stream: Stream| {
        let end = stream.end(db)?;
        let first: Option<i64> = oldest.query_row([stream.id], |row| row.get(0)).optional()?;
        let kept = first.map(|first| (first, end.offset));
        let events = (end.total - stream.start.total) as u64;
        Ok(StreamInfo::new(stream.name, events, kept, stream.floor.offset))
    };
    Stream::matching(db, pattern)?.into_iter().map(info).collect()
}

pub(crate) fn tag_at(db: &Connection, name: &str, offset: i64) -> Result<Tag> {
    let meta = Meta::load(db)?;
    let Some(stream) = Stream::find(db, name)? else { return Ok(meta.tag) };
    engine::check_floors(
        engine::resolve(Start::After(offset), meta.trims),
        [(name, stream.floor)],
    )?;
    Ok(stream.position(db, offset)?.tag.unwrap_or(meta.tag))
}
