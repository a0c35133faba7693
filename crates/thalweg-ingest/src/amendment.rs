//! What people do to a source's record, as opposed to what the source sends.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_wire::limits::{MAX_CORRECTIONS_AT_ONCE, MAX_LISTED, at_most};

use crate::{Correction, Derivation, Guard, Metadata, Pattern};

/// One atomic change to a source, for [`Target::amend`](crate::Target::amend). If it changes what a
/// reader sees, it is a pass of that source, with a number, a record and events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Amendment {
    /// The source's name.
    pub source: String,
    /// Who makes it. A server puts the station of the caller's token here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// What is done.
    pub operation: Operation,
}

impl Amendment {
    /// An amendment with no author.
    pub fn new(source: impl Into<String>, operation: Operation) -> Self {
        Self { source: source.into(), author: None, operation }
    }

    /// Sets the author.
    #[must_use]
    pub fn by(mut self, author: impl Into<String>) -> Self {
        self.author = Some(author.into());
        self
    }
}

/// What an [`Amendment`] does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Operation {
    /// Makes these corrections, in order.
    Correct(
        #[serde(deserialize_with = "at_most::<MAX_CORRECTIONS_AT_ONCE, _, _>")] Vec<Correction>,
    ),
    /// Lets the corrections with these ids stand against what the source now says.
    Keep(#[serde(deserialize_with = "at_most::<MAX_CORRECTIONS_AT_ONCE, _, _>")] Vec<String>),
    /// Ends the corrections with these ids, so that the source's current values show.
    Drop(#[serde(deserialize_with = "at_most::<MAX_CORRECTIONS_AT_ONCE, _, _>")] Vec<String>),
    /// Takes back the pass of this number alone. Where a later pass changed the same reading, that stands.
    Undo(u64),
    /// Brings back the source's readings and settings as they were just after the pass of this number.
    /// Corrections stay.
    Revert(u64),
    /// Lets a refused pass through. With no token it only shows what that would do.
    Approve {
        /// Its number. By default, that of the refusal which has the token, or else the newest.
        #[serde(default)]
        pass: Option<u64>,
        /// The token from its refusal or its review.
        #[serde(default)]
        token: Option<String>,
        /// Only the series that match one of these, with or without their source. The rest stay refused.
        #[serde(default, deserialize_with = "at_most::<MAX_LISTED, _, _>")]
        series: Vec<Pattern>,
    },
    /// Discards a refused pass.
    Reject {
        /// Its number, which is needed if several stand.
        #[serde(default)]
        pass: Option<u64>,
        /// Only the series that match one of these, with or without their source. The rest stay refused.
        #[serde(default, deserialize_with = "at_most::<MAX_LISTED, _, _>")]
        series: Vec<Pattern>,
    },
    /// Replaces what is known of a series.
    Describe {
        /// The series.
        series: String,
        /// All that is known of it.
        metadata: Metadata,
    },
    /// Gives a series, with its history and corrections, a name that no other has. Passes that still use
    /// the old name reach it.
    RenameSeries {
        /// Its name.
        from: String,
        /// Its new name, of the same source.
        to: String,
    },
    /// Makes one series a part of another, now and in later passes.
    JoinSeries {
        /// The series that ends, such as a new logger's column.
        from: String,
        /// The series that goes on. Where both have a reading, they must agree, and its history is kept.
        to: String,
    },
    /// Replaces the guard settings that the source remembers.
    SetGuard(Guard),
    /// Gives a pass a name, which keeps its state from being pruned.
    NamePass {
        /// The name, which begins with a letter.
        name: String,
        /// The applied pass. With none, the name is removed.
        pass: Option<u64>,
    },
    /// Drops the history that had been superseded before this time, but for the states of named passes.
    Prune(DateTime<Utc>),
    /// Makes a new source derived, or replaces the derivation of one that is.
    Derive(Derivation),
    /// Makes a derived source an ordinary one, which keeps its readings.
    StopDeriving,
    /// Gives the source this name.
    RenameSource(String),
    /// Deletes the source with its readings, history, corrections and passes.
    DeleteSource,
}
