//! Tools for tests: a [feed that a test scripts](scripted_feed), and conformance suites.
//!
//! ```
//! use thalweg_feed::{Feed, Unit};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let (feed, script) = thalweg_testkit::scripted_feed();
//!     let receipt = script.deliver(Unit::new("weir.jpg", Vec::new()));
//!     for delivery in feed.receive(10)? {
//!         feed.acknowledge(delivery.receipt)?; // The code under test would do this.
//!     }
//!     assert_eq!(script.acknowledged(), [receipt]);
//!     Ok(())
//! }
//! ```
//!
//! Every engine in the project passes [`log_suite!`], [`store_suite!`] and [`queue_suite!`], and
//! one of your own can run them from its `tests/` folder:
//!
//! ```
//! use thalweg_log::MemoryLog;
//! use thalweg_testkit::{Engine, TestClock};
//!
//! struct Memory(MemoryLog);
//!
//! impl Engine for Memory {
//!     type Handle = MemoryLog;
//!
//!     async fn create(clock: TestClock) -> Self {
//!         Self(MemoryLog::with_clock(move || clock.now()))
//!     }
//!
//!     async fn open(&self) -> MemoryLog {
//!         self.0.clone()
//!     }
//! }
//!
//! thalweg_testkit::log_suite!(Memory);
//! ```
//!
//! Each rule becomes a test of its own. One more runs random operations, reopening among them,
//! against a plain model; `PROPTEST_CASES` and `PROPTEST_RNG_SEED` vary it. An attribute after the
//! engine goes on every test, as in `log_suite!(Remote, #[ignore = "needs a server"])`.
#![allow(clippy::unwrap_used, reason = "a suite reports a broken rule by panicking")]

mod engine;
pub mod log;
pub mod queue;
pub mod run;
mod scripted;
pub mod store;

pub use engine::{Engine, TestClock};
pub use scripted::{Call, FeedScript, Method, ScriptedFeed, scripted_feed};
