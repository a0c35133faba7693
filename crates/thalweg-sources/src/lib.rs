//! From a file to a stored pass. The command, uploads and watched folders all come this way.
//!
//! ```
//! use thalweg_ingest::StoreTarget;
//! use thalweg_sources::{File, FileOptions, ingest_file};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let target = StoreTarget::new(thalweg_store::MemoryStore::new());
//!     let mut options = FileOptions::default();
//!     options.set("zone", "Europe/Berlin")?;
//!     let monday = File::new("weir.csv", "time,stage\n2026-03-01 13:00,1.31\n".as_bytes());
//!     ingest_file(&target, monday, &options).await?;
//!
//!     // The source `weir` remembers its zone.
//!     let tuesday = File::new("weir.csv", "time,stage\n2026-03-01 13:00,1.29\n".as_bytes());
//!     let ingested = ingest_file(&target, tuesday, &FileOptions::default()).await?;
//!     assert_eq!(ingested.report.counts.changed, 1);
//!     Ok(())
//! }
//! ```
//!
//! To run unattended, hand [`Source`]s to a [`Scheduler`]: a [`Folder`] to watch, or a [`Fetch`] that is
//! [`Polled`]. `thalweg-connectors` has those for URLs, databases and commands. A scheduler needs a tokio
//! runtime, and [`ingest_file`] needs none.
//!
//! # Guarantees
//!
//! - A file is read with the options that its source remembers, unless others are given.
//! - Only the series that differ from what is stored are sent.
//! - A scheduled file's checkpoint commits with its pass. So neither a restart, a second scheduler nor a
//!   file that turns up late puts an old file over a newer one.
//! - A scheduled file that was undone stays so, until its content changes or a person ingests it.
//! - Of the schedulers on one store, one takes each poll.
//! - A [`Notice`](thalweg_ingest::Notice) that a source has failed, gone silent or recovered commits with that
//!   state, once.

mod capture;
mod checkpoint;
mod corrections;
mod dating;
mod error;
mod fetch;
mod file;
mod folder;
mod git;
mod health;
mod ingest;
mod intake;
mod naming;
mod options;
mod polled;
mod roster;
mod schedule;
mod scheduler;
mod state;
mod vintages;
mod watch;

pub use corrections::{CorrectionTimes, read_corrections};
pub use dating::At;
pub use error::Error;
pub use fetch::{Fetch, FetchError, Reply, Request};
pub use file::File;
pub use folder::Folder;
pub use git::{GitVersion, git_versions};
pub use health::health;
pub use ingest::{Ingested, ingest_file, read_file};
pub use intake::{Intake, Once, Outcome};
pub use naming::check_sources_differ;
pub use options::FileOptions;
pub use polled::{PollOptions, Polled};
pub use schedule::{Cadence, parse_duration, parse_interval};
pub use scheduler::{Scheduler, Source};
pub use watch::Watch;
