//! The vocabulary that every Thalweg layer shares: serialisable types, names, patterns and limits.
//!
//! This crate does no I/O, runs nothing asynchronously and reads no clock. Take it alone to speak
//! to a Thalweg node, or to read what one has written.
//!
//! ```
//! use thalweg_wire::{Pattern, StreamEvent};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let line = r#"{"offset":7,"stream":"gauges/weir","payload":[1.2,4.1],"created_at":1772323200}"#;
//!     let event: StreamEvent = serde_json::from_str(line)?;
//!
//!     assert!(Pattern::new("gauges/*")?.matches(&event.stream));
//!     assert_eq!(event.payload_as::<(f64, f64)>()?, (1.2, 4.1));
//!     Ok(())
//! }
//! ```
//!
//! | Type | What it says |
//! |---|---|
//! | [`StreamEvent`] | One entry of the log |
//! | [`SourceWindow`] | "This is all I have for this period" |
//! | [`series::Pass`] | What a source holds, as readings within such windows |
//! | [`TapMessage`] | What became of a message, without its payload |
//! | [`SubscriptionCatchup`] | How far a replica has caught up |
//! | `write::Write` | A change that a replica sends back |
//!
//! Their JSON is stable: keys are snake_case, and an absent option is left out.

mod catchup;
#[cfg(any(feature = "rows", feature = "series"))]
mod column;
mod error;
mod event;
pub mod json;
pub mod limits;
mod lock;
mod name;
mod pattern;
#[cfg(any(feature = "rows", feature = "series"))]
mod reading_vec;
#[cfg(feature = "rows")]
pub mod rows;
#[cfg(feature = "series")]
pub mod series;
mod tap;
mod text;
#[cfg(feature = "series")]
mod window;
#[cfg(feature = "rows")]
pub mod write;

pub use catchup::SubscriptionCatchup;
pub use error::Error;
pub use event::StreamEvent;
#[doc(hidden)]
pub use lock::Mutex;
pub use name::{RESERVED_PREFIX, check_name};
pub use pattern::Pattern;
#[cfg(any(feature = "rows", feature = "series"))]
pub use reading_vec::ReadingVec;
#[cfg(feature = "rows")]
pub use rows::Checksum;
pub use tap::{Hop, Outcome, TapMessage};
pub use text::printable;
#[cfg(feature = "series")]
pub use window::SourceWindow;
