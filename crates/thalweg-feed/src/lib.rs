//! A work queue: units are leased to workers, retried when they fail, and buried when they keep
//! failing.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use thalweg_feed::{Failure, FeedSection, Job, MemoryQueue, Pipeline, Push, Queue, job_fn};
//!
//! #[derive(Serialize, Deserialize)]
//! struct Resize {
//!     width: u32,
//! }
//!
//! async fn resize(job: Job<Resize>, folder: &'static str) -> Result<(), Failure> {
//!     if job.args.width == 0 {
//!         return Err(Failure::give_up("no width")); // Any other error, or a panic, is tried again.
//!     }
//!     println!("resizing {folder}/{} to {}", job.id, job.args.width);
//!     Ok(())
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     // For a durable feed: `thalweg_sqlite::SqliteStore::open("thalweg.db")?`.
//!     let queue = MemoryQueue::new();
//!     queue.push("thumbnails", vec![Push::json("weir.jpg", &Resize { width: 640 })?]).await?;
//!
//!     // `job_fn` makes a tower service of a handler and its state, to wrap in any layers.
//!     let section = FeedSection::new(queue.backend());
//!     let pipeline = Pipeline::serve("resize", section, job_fn("photos", resize));
//!     let feed = pipeline.pump(queue, "thumbnails")?;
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
//! | [`Queue`] | What an engine implements, with any number of named feeds: push, inspect, cancel, pause |
//! | [`Push`] | A unit with its delay, key, priority or unique key |
//! | [`Feed`] | What a worker uses: one feed, and no method ever waits |
//! | `Pump` | Makes a `Feed` of any `Queue`, with renewal and batching |
//! | `Pipeline` | Runs a tower service, or a plain function, over a `Feed` |
//! | `Metered` | Wraps a `Feed` in metrics, with the feature `metrics` |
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
//! - Units that share a [key](Push::key()) run one at a time, in order.
//!
//! An engine on a broker may keep less than the last four, and says so in its [`Guarantees`].

pub mod engine;
mod error;
mod feed;
mod guarantees;
mod inspection;
mod memory;
mod meter;
#[cfg(feature = "metrics")]
mod metered;
mod pending;
#[cfg(feature = "tokio")]
mod pipeline;
#[cfg(feature = "tokio")]
mod pump;
mod push;
mod queue;
mod section;
mod unit;

pub use error::{FeedError, FeedErrorKind};
pub use feed::{DepthOf, Feed, FeedWaker, Origin, Retry, STOP_RESERVE};
pub use guarantees::Guarantees;
pub use inspection::{Selection, UnitInfo, UnitStatus};
pub use memory::MemoryQueue;
pub use meter::{FeedMetricsCtx, Meter};
#[cfg(feature = "metrics")]
pub use metered::Metered;
pub use pending::{Confirmation, DepthReading, Pending, Settler};
#[cfg(feature = "tokio")]
pub use pipeline::{Failure, Job, JobFn, JobService, Pipeline, PipelineError, Summary, job_fn};
#[cfg(feature = "tokio")]
pub use pump::{MemoryFeed, Pump};
pub use push::{Push, Pushed};
pub use queue::{Claim, Claimed, DeadLetter, DeadLetters, Depth, Lease, Queue, Ticket, Verdict};
pub use section::{FeedSection, SettingError};
pub use unit::{Delivery, Receipt, Unit};
