//! Keeps stored time series equal to sources that revise their past.
//!
//! A source sends a [`Pass`]: for each series, all that it holds in a [`SourceWindow`]. The store
//! works out which readings are new, changed or withdrawn, applies that in one commit, keeps what
//! it replaced, and publishes a [`SeriesChanged`] on `ingest/<source>`.
//!
//! ```
//! use thalweg_ingest::{Pass, Payload, Reading, Span, Status, StoreTarget, Target};
//! use thalweg_store::MemoryStore;
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let target = StoreTarget::new(MemoryStore::new());
//!     let march = Span::new("2026-03-01T00:00:00Z".parse()?, "2026-04-01T00:00:00Z".parse()?);
//!     let noon = "2026-03-01T12:00:00Z".parse()?;
//!     let download = |stage| {
//!         let stage = Payload::within("weir/stage", march, vec![Reading::new(noon, stage)]);
//!         Pass::whole("weir", march).with(stage)
//!     };
//!
//!     assert_eq!(target.submit(&download(1.31)).await?.counts.new, 1);
//!     assert_eq!(target.submit(&download(1.29)).await?.counts.changed, 1);
//!
//!     // A download that came back empty is refused, and erases nothing.
//!     assert_eq!(target.submit(&Pass::whole("weir", march)).await?.status, Status::Refused);
//!     Ok(())
//! }
//! ```
//!
//! People change the record with an [`Amendment`]. A [`Correction`] lies over what the source says:
//!
//! ```
//! # use thalweg_ingest::*;
//! # futures::executor::block_on(async {
//! # let target = StoreTarget::new(thalweg_store::MemoryStore::new());
//! # let noon = "2026-03-01T12:00:00Z".parse()?;
//! # let download = |stage| {
//! #     let stage = Payload::within("weir/stage", Span::ALL, vec![Reading::new(noon, stage)]);
//! #     Pass::whole("weir", Span::ALL).with(stage)
//! # };
//! target.submit(&download(9.99)).await?;
//! let mut fix = Correction::new("weir/stage", Span::covering(noon, noon), "a spike");
//! fix.value = Some(1.3);
//! let amendment = Amendment::new("weir", Operation::Correct(vec![fix]));
//! target.amend(&amendment, &SubmitOptions::default()).await?;
//!
//! // The source revises that reading. The correction stands, and is contested.
//! assert_eq!(target.submit(&download(1.4)).await?.corrections, ["weir:1"]);
//! let stage = Query::new("weir/stage");
//! assert_eq!(target.readings(&stage).await?.versions[0].reading.value, 1.3);
//! assert_eq!(target.readings(&stage.raw()).await?.versions[0].reading.value, 1.4);
//! # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
//! ```
//!
//! To poll an API, implement [`Source`] and hand it to a [`Driver`], which retries, and sends only
//! the series that differ from what is stored. For files, see `thalweg-sources`.
//!
//! # Guarantees
//!
//! - A pass commits whole: readings, history, digests, its own record and its events.
//! - Nothing outside a window is touched. With no window, nothing is changed or withdrawn.
//! - A pass that looks like a broken download is refused: see [`Guard`].
//! - A [`Notice`] commits with the refusal or the contested correction that it tells of.
//! - Repeating a pass writes nothing.
//! - A correction outlasts every later pass, and never changes what the source is kept as having said.
//! - Every value that a reading has had stays readable: see [`View`].
//! - The pages of a [`Query`], and the series of a [`snapshot`], are of one state of their source.

mod amendment;
mod blind;
mod changes;
mod correction;
mod derivation;
mod digest;
mod driver;
mod error;
mod guard;
mod health;
mod history;
mod metadata;
mod named;
mod normalise;
mod notice;
mod overlay;
mod plan;
mod query;
mod report;
mod snapshot;
mod stored;
mod submission;
mod summary;
mod target;
mod timeline;
mod track;
mod undoing;
mod versions;
mod wide;

pub use amendment::{Amendment, Operation};
/// For implementing [`Source`].
pub use async_trait::async_trait;
pub use blind::Receipt;
pub use changes::{Change, ChangeReader};
/// The version of `chrono` that times are of.
pub use chrono;
pub use correction::{Correction, CorrectionRecord, parse_correction_id};
pub use derivation::Derivation;
pub use digest::stamp;
pub use driver::{Driver, Source, SourceError};
pub use error::Error;
pub use guard::Guard;
pub use health::{Health, Trouble, UnreadableFile};
pub use metadata::{Metadata, OUT_OF_RANGE};
pub use named::{metadata_of, series_named, source_named};
pub use notice::{Notice, NoticeKind};
pub use query::{ColumnPage, Query, Version, VersionPage, View};
pub use report::{Counts, Difference, Report, SeriesChanged, SeriesReport, Status};
pub use snapshot::snapshot;
pub use stored::{CHECKPOINTS_TABLE, READINGS_TABLE, Shown, StoreTarget, apply_write, times_of};
pub use submission::{Submission, SubmitOptions, submit_changed};
pub use summary::{Stat, joined_qualifiers, summarise};
pub use target::{PassRecord, Pruned, Readings, SeriesInfo, SourceInfo, Target};
pub use thalweg_wire::{
    Pattern, ReadingVec, SourceWindow,
    series::{
        Cause, Pass, Payload, Reading, Setting, Skipped, Span, check_source, series_name,
        source_of, source_pattern,
    },
};
pub use timeline::{Step, timeline};
pub use versions::{PassId, compare, passes_after};
pub use wide::{ReadingStream, WideRow, read_together, side_by_side, wide};

/// A reading's time and replicate.
type Id = (chrono::DateTime<chrono::Utc>, u32);

/// How the warning begins that a file starts later than the last did. A poll of a moving window always does.
#[doc(hidden)]
pub const BEGINS_LATE: &str = "it reaches back to";
