//! The log in SQL.
//!
//! A row holds a *chunk* of one stream's events, because SQLite's cost is mostly by the row.
//! Offsets follow the order of publishing across streams, so chunks can interleave, but only within
//! a *span*: about a mebibyte of one transaction, after which every open chunk is closed. A reader
//! finds the span that its cursor is in, and merges chunks from there.

mod append;
mod appender;
mod chunk;
mod consumers;
mod read;
mod streams;
mod trim;

use rusqlite::Connection;
use thalweg_log::Tag;

pub(crate) use self::{
    append::append,
    appender::Appender,
    chunk::Decoder,
    consumers::{consumers, records as consumer_records, update_consumer},
    read::read,
    streams::{streams, tag_at},
    trim::trim,
};
use crate::error::Result;

/// The one row of `thalweg_meta`.
pub(crate) struct Meta {
    pub(crate) tag: Tag,
    pub(crate) head: i64,
    created_at: i64,
    trims: i64,
    pub(crate) feed_news: i64,
}

impl Meta {
    pub(crate) fn load(db: &Connection) -> Result<Self> {
        let sql = "SELECT tag, head, created_at, trims, feed_news FROM thalweg_meta";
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
