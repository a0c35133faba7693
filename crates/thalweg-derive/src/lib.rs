//! Sources that are worked out from others, and stay right when those are revised.
//!
//! ```
//! use thalweg_derive::Deriving;
//! use thalweg_ingest::*;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let target = Deriving::new(thalweg_store::MemoryStore::new());
//!     let mut daily = Derivation::default();
//!     daily.from = Some("weir/*".parse()?);
//!     daily.every = Some("1d".into());
//!     daily.stat = Some(Stat::Mean);
//!     target.amend(&Amendment::new("daily", Operation::Derive(daily)), &SubmitOptions::default()).await?;
//!
//!     let [six, noon] = ["2026-03-01T06:00:00Z".parse()?, "2026-03-01T12:00:00Z".parse()?];
//!     let stage = vec![Reading::new(six, 1.0), Reading::new(noon, 2.0)];
//!     target.submit(&Pass::partial("weir").with(Payload::new("weir/stage", None, stage))).await?;
//!     assert_eq!(target.readings(&Query::new("daily/stage")).await?.versions[0].reading.value, 1.5);
//!     Ok(())
//! }
//! ```
//!
//! # Guarantees
//!
//! - When a write through [`Deriving`] returns, what is derived from it is right, or its report warns.
//! - How far a derived source has come commits with its pass. So what a killed process left undone is made
//!   good by the next to use the store, and any number may do so at once.
//! - A result is always worked out from all the readings of its period, in one state of each input.

mod formula;
mod recipe;
mod target;
mod update;

pub use recipe::inputs_of;
pub use target::Deriving;

use thalweg_ingest::Error;

fn rejected(why: impl ToString) -> Error {
    thalweg_wire::Error::Rejected(why.to_string()).into()
}
