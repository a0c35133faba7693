//! The log in SQL.
//!
//! A row holds a *chunk* of one stream's events, because SQLite's cost is mostly by the row.
//! Offsets follow the order of publishing across streams, so chunks can interleave, but only within
//! a *span*: about a mebibyte of one transaction, after which every open chunk is closed. A reader
//! finds the span that its cursor is in, and merges chunks from there.

mod append;
mod appender;
mod chunk;
mod chunk_row;
mod consumers;
mod marks;
pub(crate) mod outbox;
mod read;
mod streams;
mod trim;

use rusqlite::Connection;
use thalweg_log::Tag;

#[cfg(fuzzing)]
pub use self::chunk::fuzz_chunk;
pub(crate) use self::{
    append::{append, recall, remember},
    appender::Appender,
    chunk_row::{ChunkRow, columns},
    consumers::{consumers, put as put_consumer, records as consumer_records, update_consumer},
    read::read,
    streams::{streams, tag_at},
    trim::trim,
};
use crate::error::Result;

/// The one row of `thalweg_meta`, brought up to date by the last chunk.
pub(crate) struct Meta {
    pub(crate) tag: Tag,
    pub(crate) head: i64,
    pub(crate) created_at: i64,
    pub(crate) trims: i64,
    pub(crate) feed_news: i64,
}

impl Meta {
    /// Stores the head and its time, where the last chunk will not show them.
    pub(crate) fn store_head(db: &Connection, head: i64, created_at: i64) -> Result<()> {
        let mut update = db.prepare_cached("UPDATE thalweg_meta SET head = ?, created_at = ?")?;
        Ok(update.execute([head, created_at]).map(drop)?)
    }

    pub(crate) fn load(db: &Connection) -> Result<Self> {
        let sql = "SELECT meta.tag, max(head, ifnull(last, 0)), max(meta.created_at, ifnull(newest.created_at, 0)),
                trims, feed_news
            FROM thalweg_meta AS meta
            LEFT JOIN thalweg_chunks AS newest ON first = (SELECT max(first) FROM thalweg_chunks)";
        Ok(db.prepare_cached(sql)?.query_row([], |row| {
            Ok(Self {
                tag: Tag(row.get(0)?),
                head: row.get(1)?,
                created_at: row.get(2)?,
                trims: row.get(3)?,
                feed_news: row.get(4)?,
            })
        })?)
    }
}
