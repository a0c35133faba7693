//! Answers "who sent this, who got it, and why did nobody?" without showing anyone's data.
//!
//! A message system calls a [`Hook`] as each message passes. An operator opens a [`Tap`] on it, and
//! gets a [`TapMessage`] for each. No function here takes a payload or the text of an error, so
//! neither can leak.
//!
//! ```
//! use thalweg_tap::{Facts, Filter, Hook, Outcome};
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let hook = Hook::new("gateway");
//!     let mut tap = hook.tap(Filter::default().subject("orders/*".parse()?), 1024)?;
//!
//!     // In the message system:
//!     let mut trace = hook.begin();
//!     trace.hop("queued");
//!     trace.reached("packing");
//!     hook.finish(trace, || Facts::new("orders/new", 212, Outcome::Delivered).admitted(7).from("c1", None));
//!
//!     let message = &tap.drain().messages[0];
//!     assert_eq!((&*message.id, &message.to_stations), ("gateway:7", &Some(vec!["packing".into()])));
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - With no tap live, each call on the hook is one atomic load, and nothing is allocated.
//! - With taps live, the hook never waits for a reader to drain.
//! - A tap that cannot keep up says so: see [`TapBatch`].

mod facts;
mod hook;
mod tap;

pub use facts::{Facts, Trace};
pub use hook::Hook;
pub use tap::{Filter, Tap, TapBatch};
pub use thalweg_wire::{Hop, Outcome, TapMessage};
