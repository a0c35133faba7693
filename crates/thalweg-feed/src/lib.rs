//! A work queue: units are leased to workers, retried when they fail, and buried when they keep
//! failing.
//!
//! ```
//! use thalweg_feed::{Delivery, Feed, FeedSection, MemoryQueue, Pipeline, Unit};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     // For a durable feed: "sqlite", and below `thalweg_sqlite::SqliteStore::open("thalweg.db")?`.
//!     let section = FeedSection::new("memory");
//!     let pipeline = Pipeline::new("resize", section, |delivery: Delivery| async move {
//!         let width: u32 = String::from_utf8(delivery.unit.body)?.parse()?;
//!         println!("resizing {} to {width}", delivery.unit.id);
//!         Ok(()) // An error or a panic has the unit delivered again.
//!     });
//!     let feed = pipeline.pump(MemoryQueue::new(), "thumbnails")?;
//!     feed.publish(Unit::new("weir.jpg", b"640".to_vec())).await?;
//!
//!     // In place of `pending()`, a signal such as Ctrl-C starts a graceful stop.
//!     let summary = pipeline.until_empty().run(feed, std::future::pending()).await?;
//!     assert_eq!(summary.done, 1);
//!     Ok(())
//! }
//! ```
//!
//! | Part | Job |
//! |---|---|
//! | [`Queue`] | What an engine implements: async, batched, with any number of named feeds |
//! | [`Feed`] | What a worker uses: one feed, and no method ever waits |
//! | `Pump` | Makes a `Feed` of any `Queue`, with prefetch, renewal and batching |
//! | `Pipeline` | Runs a handler over a `Feed` |
//! | [`Metered`] | Wraps a `Feed` in metrics |
//!
//! `Pump`, `MemoryFeed` and `Pipeline` need the feature `tokio`, which is on by default.
//!
//! # Guarantees
//!
//! - Delivery is at least once. A unit is acknowledged only after its handler has succeeded and
//!   what it produced is committed.
//! - Receipts are fenced. Once a unit has a new holder, the old receipt can do nothing to it.
//! - A unit that kills its worker reaches the cap too, and takes no other unit with it: see
//!   [`Queue::claim`].
//! - A graceful stop costs no unit an attempt.
//!
//! An engine on a broker may keep less than the last three, and says so in its [`Guarantees`].

pub mod engine;
mod error;
mod feed;
mod guarantees;
mod memory;
mod metered;
mod pending;
#[cfg(feature = "tokio")]
mod pipeline;
#[cfg(feature = "tokio")]
mod pump;
mod queue;
mod section;
mod unit;

pub use error::{FeedError, FeedErrorKind};
pub use feed::{DepthOf, Feed, FeedWaker, STOP_RESERVE};
pub use guarantees::Guarantees;
pub use memory::MemoryQueue;
pub use metered::{FeedMetricsCtx, Meter, Metered};
pub use pending::{Confirmation, DepthReading, Pending, Settler};
#[cfg(feature = "tokio")]
pub use pipeline::{Failure, Pipeline, PipelineError, Summary};
#[cfg(feature = "tokio")]
pub use pump::{MemoryFeed, Pump};
pub use queue::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, Lease, Push, Queue, Ticket, Verdict,
};
pub use section::{FeedSection, SettingError};
pub use unit::{Delivery, Receipt, Unit};
