//! An ordered log of JSON events in named streams.
//!
//! [`Log`] is what an engine implements, and [`LogExt`] is what a program calls. This crate has the
//! [`MemoryLog`]; `thalweg-sqlite` has a durable engine. Nothing here needs a particular runtime.
//!
//! ```
//! use futures::TryStreamExt;
//! use thalweg_log::{LogExt, MemoryLog};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let log = MemoryLog::new();
//!     log.publish("gauges/weir", &1.25).await?;
//!
//!     // A named consumer replays what it has not yet seen, and then waits for more.
//!     let alarms = log.consumer("alarms", "gauges/*".parse()?).await?;
//!     let mut events = alarms.follow().await?;
//!     while let Some(event) = events.try_next().await? {
//!         assert_eq!(event.payload_as::<f64>()?, 1.25);
//!         alarms.commit(event.offset).await?;
//!         break; // A service would go on.
//!     }
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - All streams share one sequence of offsets, from 1. Once an offset is visible, no lower one
//!   appears later, and none is ever given twice.
//! - A [`Batch`] is stored whole or not at all, and an [`AppendError`] says whether it is known
//!   which.
//! - A reader never skips in silence. If trimming removes an event that it has yet to read, its
//!   next read is [`Error::Trimmed`]. If the log is restored from a backup, it is
//!   [`Error::PastHead`] or [`Error::HistoryChanged`].
//! - Of those who follow one consumer, one gets its events, and another takes over if that one dies.
//! - Only a forced trim removes an event that a consumer has yet to commit.

mod batch;
mod consumer;
pub mod engine;
mod error;
mod event;
mod ext;
mod follow;
mod holding;
pub mod locked_files;
mod log;
mod memory;
mod read;
mod retention;
mod trim;

pub use batch::{Appended, Batch, IDEMPOTENCY_WINDOW};
pub use consumer::{Consumer, ConsumerChange, ConsumerInfo};
pub use error::{AppendError, Error, StorageError, StorageErrorKind};
pub use event::Event;
pub use ext::LogExt;
pub use follow::Follow;
pub use log::{Log, StreamInfo, Tag};
pub use memory::MemoryLog;
pub use read::{Cursor, Mark, Page, Read, Start};
pub use retention::Retention;
pub use thalweg_wire::{Pattern, StreamEvent};
pub use trim::{Cutoff, Trim, Trimmed};
