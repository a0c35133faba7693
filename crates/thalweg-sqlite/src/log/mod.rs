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

#[cfg(fuzzing)]
pub use self::chunk::fuzz_chunk;
pub(crate) use self::{
    append::{append, recall, remember},
    appender::{Appender, Tails},
    chunk::unpacked,
    chunk_row::{ChunkRow, columns},
    consumers::{consumers, put as put_consumer, records as consumer_records, update_consumer},
    read::read,
    streams::{Stream, streams, tag_at},
    trim::trim,
};
