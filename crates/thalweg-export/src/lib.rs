//! Writes readings out: now or as they were, long or wide, whole or summed up by periods.
//!
//! ```
//! use thalweg_export::{Export, Format, Options};
//! use thalweg_ingest::*;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let target = StoreTarget::new(thalweg_store::MemoryStore::new());
//!     let stage = vec![Reading::new("2026-03-01T23:30:00Z".parse()?, 1.31)];
//!     target.submit(&Pass::partial("weir").with(Payload::new("weir/stage", None, stage))).await?;
//!
//!     let mut options = Options::default();
//!     for (name, text) in [("every", "1d"), ("stat", "max"), ("zone", "Europe/Berlin"), ("wide", "true")] {
//!         options.set(name, text)?;
//!     }
//!     let mut csv = Vec::new();
//!     Export::new(&target, Some(&target), options).await?.write(Format::Csv, &mut csv).await?;
//!     assert_eq!(csv, b"time,weir/stage\n2026-03-02T00:00:00+01:00,1.31\n");
//!     Ok(())
//! }
//! ```
//!
//! An export is of one state of each source, whatever passes land meanwhile, and its memory does not grow
//! with its length. The features `parquet` and `xlsx` add those formats, and `arrow` an export in memory.

#[cfg(feature = "arrow")]
mod arrow;
mod error;
mod export;
mod field;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod select;
mod sink;
mod text;
mod wide;
#[cfg(feature = "xlsx")]
mod xlsx;

pub use error::Error;
pub use export::Export;
pub use field::Field;
pub use options::{AsOf, Options};
pub use sink::Format;
pub use text::TextWriter;
