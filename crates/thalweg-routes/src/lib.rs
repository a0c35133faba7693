//! Routes copy a log's events into feeds of work, and their rules hold or divert some on the way.
//!
//! ```
//! use thalweg_feed::{MemoryQueue, Queue};
//! use thalweg_log::{LogExt, Pattern, Start};
//! use thalweg_routes::{Route, Routes, StoreRoutes};
//! use thalweg_store::MemoryStore;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let store = MemoryStore::new();
//!     let queue = MemoryQueue::new();
//!     let routes = StoreRoutes::new(store.clone(), queue.clone());
//!     routes.add(Route::new("pack", "orders/*".parse()?, "packing"), Start::BEGINNING).await?;
//!
//!     store.publish("orders/new", "rope").await?;
//!     routes.catch_up(&Pattern::all()).await?; // Or keep a `Router` running.
//!     assert_eq!(queue.depth("packing").await?.ready, 1);
//!     Ok(())
//! }
//! ```
//!
//! With the feature `tokio`, `StoreRoutes::worker` runs a `Pipeline` on a feed and the routes into it
//! together. With `cron`, a [scheduled](Route::scheduled) route brings its feed a unit at each tick.
//!
//! # Guarantees
//!
//! - A [`Route`] copies each event into its feed once, or on JetStream at least once. Trimming does not pass it.
//! - Units whose events share a key are handled one at a time and in order, if the queue keeps keys.
//! - A unit is held exactly once, and keeps its own body until it is released or dropped.
//! - Rules touch only what a route copies: never the log, its readers or replicas.

mod agenda;
mod copying;
mod error;
mod held;
mod router;
mod routes;
mod rule;
mod schedule;
mod stored;
mod ticks;
mod turn;
#[cfg(feature = "tokio")]
mod worker;

pub use error::Error;
pub use held::HeldUnit;
pub use router::Router;
pub use routes::{Route, Routes};
pub use rule::{Action, Rule};
pub use schedule::Schedule;
pub use stored::{RouteList, StoreRoutes};
#[cfg(feature = "tokio")]
pub use worker::Worker;
