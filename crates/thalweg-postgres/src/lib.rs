//! Thalweg's engine for PostgreSQL 14 and later: a [`Log`](thalweg_log::Log), a
//! [`Store`](thalweg_store::Store) and a [`Queue`](thalweg_feed::Queue) that any number of processes
//! on any number of machines share.
//!
//! ```no_run
//! use thalweg_log::LogExt;
//! use thalweg_postgres::PostgresStore;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let url = "postgres://thalweg@db.example.org/river?sslmode=verify-full";
//!     let store = PostgresStore::open(url).await?;
//!     assert_eq!(store.publish("gauges/weir", &1.25).await?, 1);
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - No follower skips an offset. Offsets come from one row, which a writer locks last and holds
//!   until it commits. Appends that arrive meanwhile share the next commit.
//! - A confirmed write is on the server's disk, even where `synchronous_commit` is off by default.
//! - A call outlasts a restart of the server, a failover, and a connection that goes silent. A write is repeated only if it is known to have been
//!   rolled back. One whose `COMMIT` the server does not answer, even if a pooler answers in its place,
//!   fails at once with an unknown outcome.
//! - Events and units can commit together with an application's own rows. From any library,
//!   `INSERT INTO thalweg_outbox (stream, payload) VALUES (…)`; from `tokio-postgres`, also
//!   [`PostgresStore::append_in`] and [`PostgresStore::push_in`].
//!
//! Everything lives in one schema, and it needs a tokio runtime.

mod connection;
mod copying;
mod db;
mod deadline;
mod error;
mod log;
mod options;
mod queue;
mod rows;
mod schema;
mod session;
mod statement;
mod store;
mod text;
mod waking;

pub use error::OpenError;
pub use options::Options;
pub use store::PostgresStore;
/// The version of `tokio-postgres` whose transactions this engine can join.
pub use tokio_postgres;
