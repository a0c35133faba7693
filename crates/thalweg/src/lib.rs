//! A durable change log and the layers around it, for data that gets corrected after the fact.
//!
//! This crate gathers the layers, and [`open`]s a database by its path or URL. Each layer is also a
//! crate of its own, for a program that needs only that one.
//!
//! ```
//! use thalweg::sources::{File, FileOptions, ingest_file};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let folder = tempfile::tempdir()?;
//!     let path = folder.path().join("thalweg.db").display().to_string();
//!     let target = thalweg::open(&path).await?.target();
//!     let options = FileOptions::default();
//!
//!     let monday = File::new("weir.csv", "time,stage\n2026-03-01T12:00Z,1.31\n".as_bytes());
//!     ingest_file(&*target, monday, &options).await?;
//!
//!     let tuesday = File::new("weir.csv", "time,stage\n2026-03-01T12:00Z,1.29\n".as_bytes());
//!     assert_eq!(ingest_file(&*target, tuesday, &options).await?.report.counts.changed, 1);
//!     Ok(())
//! }
//! ```
//!
//! | Module | Feature | What it does |
//! |---|---|---|
//! | [`wire`] | | Serialisable types, names, patterns and limits |
//! | [`log`] | | Events in named streams, with followers and consumers |
//! | [`store`] | | Rows that commit together with their events |
//! | `feed` | `feed`; `tokio` for its workers, and `metrics` | Leased work, with retries and dead letters |
//! | `ingest` | `ingest` | Converges stored readings on a source |
//! | `formats` | `formats` | Reads files into readings |
//! | `sources` | `sources` | Ingests a file, watches a folder, or polls on a schedule |
//! | `connectors` | `connectors` | URLs, queries and programs as sources; webhooks |
//! | `derive` | `derive` | Keeps sums, means and formulas of other series right |
//! | `export` | `export`; `parquet` and `xlsx` for those formats | Writes readings out. `parquet` also lets `formats` read that |
//! | `bus`, `tap` | `bus`, `tap` | Live fan-out, and watching it without payloads |
//! | `routes` | `routes`; `cron` for schedules | Copies events into feeds, under rules |
//! | `sync` | `sync` | Answers replicas' pulls and writes |
//! | `replica` | `replica` | A scoped copy that takes writes offline, and knows how far it has caught up |
//! | `server` | `server` | The HTTP API, its tokens and the console |
//! | `client` | `client` | A server behind the same traits |
//! | `sqlite` | `sqlite`; `bundled` to compile SQLite in | The embedded engine |
//! | `postgres`, `nats` | `postgres`, `nats` | The engines beyond one machine |
//! | `dump` | `dump` | Copying a whole store between engines |
//!
//! All features are on by default but `arrow`, with which `sources` takes data frames and `export` gives them.

#[cfg(all(feature = "ingest", feature = "sync"))]
mod corrections;
mod database;
#[cfg(feature = "feed")]
mod feed_place;
mod open;
#[cfg(feature = "replica")]
mod replica_corrections;
#[cfg(feature = "replica")]
mod replica_readings;
#[cfg(feature = "replica")]
mod replicas;

mod views;

#[cfg(all(feature = "ingest", feature = "sync"))]
pub use corrections::Corrections;
pub use database::Database;
pub use open::{OpenError, Options, open};
#[cfg(feature = "replica")]
pub use replica_corrections::{correct_replica, keep_write};
#[cfg(feature = "replica")]
pub use replica_readings::replica_readings;
#[cfg(feature = "replica")]
pub use replicas::{open_existing_replica, open_replica};
#[cfg(feature = "bus")]
pub use thalweg_bus as bus;
#[cfg(feature = "client")]
pub use thalweg_client as client;
#[cfg(feature = "connectors")]
pub use thalweg_connectors as connectors;
#[cfg(feature = "derive")]
pub use thalweg_derive as derive;
#[cfg(feature = "dump")]
pub use thalweg_dump as dump;
#[cfg(feature = "export")]
pub use thalweg_export as export;
#[cfg(feature = "feed")]
pub use thalweg_feed as feed;
#[cfg(feature = "formats")]
pub use thalweg_formats as formats;
#[cfg(feature = "ingest")]
pub use thalweg_ingest as ingest;
pub use thalweg_log as log;
#[cfg(feature = "nats")]
pub use thalweg_nats as nats;
#[cfg(feature = "postgres")]
pub use thalweg_postgres as postgres;
#[cfg(feature = "replica")]
pub use thalweg_replica as replica;
#[cfg(feature = "routes")]
pub use thalweg_routes as routes;
#[cfg(feature = "server")]
pub use thalweg_server as server;
#[cfg(feature = "sources")]
pub use thalweg_sources as sources;
#[cfg(feature = "sqlite")]
pub use thalweg_sqlite as sqlite;
pub use thalweg_store as store;
#[cfg(feature = "sync")]
pub use thalweg_sync as sync;
#[cfg(feature = "tap")]
pub use thalweg_tap as tap;
pub use thalweg_wire as wire;
