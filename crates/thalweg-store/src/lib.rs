//! Rows beside a log, where a row and the event that tells of it commit together.
//!
//! A *partition* is a table and a scope. A row is a text key and a JSON value, and a partition's
//! rows are ordered bytewise by key. The store does not know what any row means. It
//! knows the shape of a [`ReadingRow`], so that an engine can keep such rows as columns.
//!
//! ```
//! use thalweg_log::{Log, Read};
//! use thalweg_store::{Changes, Commit, MemoryStore, Scan, Store};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let store = MemoryStore::new();
//!
//!     // Read, decide, and write on condition that nothing changed in between.
//!     let before = store.scan(Scan::new("gauges", "north")).await?;
//!     let mut north = Changes::new("gauges", "north")?;
//!     north.expect(before.revision).put("weir", &[47.1, 8.4])?;
//!     store.commit(Commit::from(north)).await?;
//!
//!     // The change is in the log, for whoever keeps a copy.
//!     let page = store.read(Read::new("thalweg/rows/gauges".parse()?)).await?;
//!     assert_eq!(page.events[0].payload, br#"{"scope":"north","rows":[["weir",[47.1,8.4]]],"end":true}"#);
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - A [`Commit`] applies whole or not at all: rows in any number of partitions, events, and a
//!   consumer's place. With an idempotency key it applies once, however often it is sent.
//! - Every change to a table is in the log as a [`ChangeEvent`], derived from the rows as they are
//!   written. Replaying those events rebuilds the table.
//! - A [`Partition`] has the [`Checksum`] of its rows, by which a copy can be verified.
//! - Tables under `thalweg/` are private. They write no change events.

mod change_event;
mod changes;
mod commit;
mod error;
mod memory;
#[doc(hidden)]
pub mod parts;
mod rows;
mod scan;
mod store;

pub use change_event::{ChangeEvent, change_stream};
pub use changes::{Changes, Part};
pub use commit::Commit;
pub use error::CommitError;
pub use memory::MemoryStore;
pub use rows::Rows;
pub use scan::{Partition, Partitions, Revision, RowPage, Scan};
pub use store::{Committed, Store};
pub use thalweg_log::Error;
pub use thalweg_wire::{
    Checksum, ReadingVec,
    rows::{Packed, ReadingRow, ReadingRows},
};
