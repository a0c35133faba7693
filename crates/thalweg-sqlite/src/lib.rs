//! Thalweg's embedded engine: a durable [`Log`](thalweg_log::Log), [`Store`](thalweg_store::Store)
//! and [`Queue`](thalweg_feed::Queue) in one SQLite file.
//!
//! ```
//! use thalweg_log::{Log, LogExt, Read};
//! use thalweg_sqlite::SqliteStore;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let folder = tempfile::tempdir()?;
//!     let path = folder.path().join("thalweg.db");
//!     let store = SqliteStore::open(&path)?;
//!     let offset = store.publish("gauges/weir", &1.25).await?; // On disk when this returns.
//!
//!     let page = store.read(Read::new("gauges/*".parse()?)).await?;
//!     assert_eq!(page.events[0].offset, offset);
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - A confirmed write survives a power failure, unless [`Options::sync`] is turned off.
//! - Events, rows and units are stored with checksums, so damage to one is an error when it is read.
//! - Any number of processes on one machine may read, write and follow the same file. It must be on
//!   a local disk: SQLite's write-ahead log does not work over a network share.
//! - Events and units of work can commit together with an application's own rows. From any library,
//!   `INSERT INTO thalweg_outbox (stream, payload) VALUES (…)`; from `rusqlite`, also
//!   [`SqliteStore::append_in`] and [`SqliteStore::push_in`].
//!
//! The work is done on the engine's own threads, so calls never block and any runtime will do.
//! Writes that arrive while one is being synced share the next sync.
//!
//! | Feature | What it adds |
//! |---|---|
//! | `bundled`, the default | SQLite itself. Any that is used must have the fix for corrupting a write-ahead log, as 3.51.3 has |
//! | `watch` | Hearing of other processes' writes at once, and not within 100 ms |
//! | `copying` | `backup`, and `thalweg_dump::Dump` |
//!
//! While a store is open, do not open its file by other means than SQLite in the same process, not
//! even to copy it. On Unix, closing that descriptor drops the process's locks.
#![cfg_attr(
    not(feature = "copying"),
    allow(dead_code, unused_imports, reason = "only a copy reads and writes every record")
)]

mod checksum;
#[cfg(feature = "copying")]
mod copying;
mod error;
mod log;
mod meta;
mod open;
mod queue;
mod rows;
mod store;
mod threads;
mod transaction;

pub use error::OpenError;
pub use open::Options;
/// The version of `rusqlite` whose transactions this engine can join.
pub use rusqlite;
pub use store::SqliteStore;

#[cfg(fuzzing)]
pub use log::fuzz_chunk;
