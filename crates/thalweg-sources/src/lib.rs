//! From a file to a stored pass. The command, uploads and watched folders all come this way.
//!
//! ```
//! use thalweg_ingest::StoreTarget;
//! use thalweg_sources::{File, FileOptions, ingest_file};
//!
//! # futures::executor::block_on(async {
//! let target = StoreTarget::new(thalweg_store::MemoryStore::new());
//! let mut options = FileOptions::default();
//! options.set("zone", "Europe/Berlin")?;
//! let monday = File::new("weir.csv", "time,stage\n2026-03-01 13:00,1.31\n".as_bytes());
//! ingest_file(&target, monday, &options).await?;
//!
//! // The source `weir` remembers its zone.
//! let tuesday = File::new("weir.csv", "time,stage\n2026-03-01 13:00,1.29\n".as_bytes());
//! let ingested = ingest_file(&target, tuesday, &FileOptions::default()).await?;
//! assert_eq!(ingested.report.counts.changed, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! To ingest files as they come, hand a [`Source`], such as a [`Folder`], to a [`Scheduler`]. That needs
//! a tokio runtime, and [`ingest_file`] needs none.
//!
//! # Guarantees
//!
//! - A file is read with the options that its source remembers, unless others are given.
//! - Only the series that differ from what is stored are sent.
//! - A scheduled file's bookmark commits with its pass. So neither a restart, a second scheduler nor a
//!   file that turns up late puts an old file over a newer one.
//! - A scheduled file that was undone stays so, until its content changes or a person ingests it.

mod checkpoint;
mod corrections;
mod dating;
mod error;
mod file;
mod folder;
mod git;
mod ingest;
mod naming;
mod options;
mod scheduler;
mod unreadable;
mod vintages;
mod watch;

pub use checkpoint::{Checkpoint, Unread};
pub use corrections::{CorrectionTimes, read_corrections};
pub use dating::At;
pub use error::Error;
pub use file::File;
pub use folder::Folder;
pub use git::{GitVersion, git_versions};
pub use ingest::{Ingested, ingest_file, read_file};
pub use naming::check_sources_differ;
pub use options::FileOptions;
pub use scheduler::{Fetched, Scheduler, Source};
pub use unreadable::{Failures, unreadable_files};
pub use watch::Watch;
