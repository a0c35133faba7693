use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use thalweg_log::StorageError;

use crate::{SourceError, Span};

/// Why a pass or a query failed. A pass that a guard stops is not an error, but a
/// [`Report`](crate::Report) that says so.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name breaks the rule for names, or the pass is over a limit.
    #[error(transparent)]
    Invalid(#[from] thalweg_wire::Error),

    /// A series does not belong to the pass's source.
    #[error("series {series:?} is not of source {of:?}: its name must be \"{of}/\" and more")]
    #[non_exhaustive]
    ForeignSeries {
        /// The series.
        series: String,
        /// The pass's source.
        of: String,
    },

    /// A pass names a series more than once.
    #[error("series {series:?} is in the pass twice")]
    #[non_exhaustive]
    RepeatedSeries {
        /// The series.
        series: String,
    },

    /// A window does not end after it begins.
    #[error("the window {window} is empty: its start must come before its end")]
    #[non_exhaustive]
    EmptyWindow {
        /// The window.
        window: Span,
    },

    /// A reading lies outside the window that it was sent with.
    #[error("series {series:?} has a reading at {time:?}, outside the window {window}")]
    #[non_exhaustive]
    OutsideWindow {
        /// The series.
        series: String,
        /// The reading's instant.
        time: DateTime<Utc>,
        /// The window.
        window: Span,
    },

    /// A reading lies outside the years 1 to 9999.
    #[error("series {series:?} has a reading at {time:?}, outside the years 1 to 9999")]
    #[non_exhaustive]
    OutsideYears {
        /// The series.
        series: String,
        /// The reading's instant.
        time: DateTime<Utc>,
    },

    /// A value is infinite or NaN.
    #[error("series {series:?} has the value {value} at {time:?}; values must be finite")]
    #[non_exhaustive]
    NotFinite {
        /// The series.
        series: String,
        /// The reading's instant.
        time: DateTime<Utc>,
        /// Its value.
        value: f64,
    },

    /// Two readings have the same instant and replicate, and differ.
    #[error("series {series:?} has two different readings at {time:?}")]
    #[non_exhaustive]
    ConflictingDuplicates {
        /// The series.
        series: String,
        /// Their instant.
        time: DateTime<Utc>,
    },

    /// A payload has more instants than the rows that it is said to come from.
    #[error("series {series:?} has readings at {instants} instants, from only {rows} source rows")]
    #[non_exhaustive]
    TooFewRows {
        /// The series.
        series: String,
        /// The window's `source_rows_read`.
        rows: u64,
        /// The distinct instants in the payload.
        instants: u64,
    },

    /// A tolerance or a guard's setting is out of range.
    #[error("{what} must be {range}, not {value}")]
    #[non_exhaustive]
    BadSetting {
        /// The setting.
        what: &'static str,
        /// What it may be.
        range: &'static str,
        /// What it was.
        value: f64,
    },

    /// Series were [skipped](crate::Skipped) under digests that the store does not have.
    #[error("{} skipped series must be sent: their stored digests differ", series.len())]
    StaleDigests {
        /// The series whose readings must be sent.
        series: Vec<String>,
    },

    /// The source has no applied pass of this number.
    #[error("source {of:?} has no applied pass {pass}; `thalweg passes` lists them")]
    #[non_exhaustive]
    UnknownPass {
        /// The source.
        of: String,
        /// The number asked for.
        pass: u64,
    },

    /// A pass's number was given for the series of more than one source.
    #[error("each source numbers its own passes, so --as-of PASS needs --source")]
    PassOfSeveralSources,

    /// What was asked for needs history that has been pruned.
    #[error("that needs the history of source {of:?} before pass {before}, which has been pruned")]
    #[non_exhaustive]
    Pruned {
        /// The source.
        of: String,
        /// The first pass from which its history is whole.
        before: u64,
    },

    /// A pass is dated before the source's last.
    #[error(
        "it is dated {at:?}, and source {of:?} already has a version of {last:?}. Load \
         versions oldest first: to put older ones beneath what is there, load them all into a new --source"
    )]
    DatedTooEarly {
        /// The source.
        of: String,
        /// The date that was given.
        at: DateTime<Utc>,
        /// That of the source's last pass.
        last: DateTime<Utc>,
    },

    /// There is no source of this name.
    #[error("there is no source named {of:?}; `thalweg status` lists them")]
    #[non_exhaustive]
    UnknownSource {
        /// The name.
        of: String,
    },

    /// There is no series of this name.
    #[error("there is no series {series:?}; `thalweg series list` lists them")]
    #[non_exhaustive]
    UnknownSeries {
        /// The name.
        series: String,
    },

    /// A source or a series has another name now.
    #[error("{from:?} has been renamed to {to:?}")]
    #[non_exhaustive]
    Renamed {
        /// The name that was given.
        from: String,
        /// The name that it has.
        to: String,
    },

    /// A watched file is to be read again another way, and the first such file awaits a person's word.
    #[error("it waits until pass {pass} of {of:?}, which reads times another way, is approved")]
    #[non_exhaustive]
    AwaitingApproval {
        /// The source.
        of: String,
        /// The refused pass.
        pass: u64,
    },

    /// There is nothing to review, approve or reject.
    #[error("source {of:?} has no refused pass that still stands")]
    NoRefusal {
        /// The source.
        of: String,
    },

    /// The refused pass was [too large](thalweg_wire::limits::MAX_KEPT_REFUSAL_BYTES) to keep.
    #[error(
        "the refused pass of source {of:?} was too large to keep; to let it through, send it again \
         with the approval {token}, as in `thalweg ingest FILE --approve {token}`"
    )]
    #[non_exhaustive]
    RefusalNotKept {
        /// The source.
        of: String,
        /// The token for [`SubmitOptions::approve`](crate::SubmitOptions::approve).
        token: String,
    },

    /// The [checkpoint](crate::SubmitOptions::checkpoint) is not at the revision that it expects.
    #[error("another sender has moved the checkpoint of source {of:?}")]
    #[non_exhaustive]
    Overtaken {
        /// The source.
        of: String,
    },

    /// Readings have changed since a correction of them was made on a replica.
    #[error("{} readings have changed since they were corrected", found.len())]
    #[non_exhaustive]
    BaseChanged {
        /// By key, the row that each has now, if any.
        found: BTreeMap<String, Option<String>>,
    },

    /// Other passes of the same source kept committing first.
    #[error("source {of:?} is being changed by other passes all the time; try again")]
    #[non_exhaustive]
    Contended {
        /// The source.
        of: String,
    },

    /// The store failed, and applied nothing.
    #[error(transparent)]
    Store(#[from] thalweg_log::Error),

    /// The store failed while committing. Submitting the pass again is safe.
    #[error("the pass may or may not have been applied, and is safe to repeat: {0}")]
    Unknown(StorageError),

    /// A [`Source`](crate::Source) could not produce its pass.
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// The error for a request that makes no sense, for this reason.
pub(crate) fn rejected(why: impl Into<String>) -> Error {
    thalweg_wire::Error::Rejected(why.into()).into()
}

impl Error {
    /// Whether the same call may succeed later with nothing mended in between.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Contended { .. } | Self::Unknown(_) => true,
            Self::Store(error) => error.is_transient(),
            Self::Source(error) => error.is_transient(),
            _ => false,
        }
    }
}
