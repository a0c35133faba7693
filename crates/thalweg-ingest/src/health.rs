//! How a source is doing, as plain data. `thalweg-sources` works it out.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{NoticeKind, PassRecord, SourceInfo};

/// How a source is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Health {
    /// Its name.
    pub source: String,
    /// When it was last fetched, or a watched file of it was last read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_attempt: Option<DateTime<Utc>>,
    /// When a pass last brought a new reading.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_new: Option<DateTime<Utc>>,
    /// When a server is to fetch it next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_poll: Option<DateTime<Utc>>,
    /// What is wrong with it, the worst first.
    pub troubles: Vec<Trouble>,
    /// Its watched files that could not be ingested.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<UnreadableFile>,
}

impl Health {
    /// What a source's passes and corrections tell of it.
    pub fn of(source: &SourceInfo) -> Self {
        let mut troubles = Vec::from_iter(source.refused.as_ref().map(Trouble::refused));
        if source.contested > 0 {
            let message =
                format!("{} of its corrections; see `thalweg correction list`", source.contested);
            troubles.push(Trouble::new(NoticeKind::Contested, message));
        }
        // Format 1 kept only the last pass.
        let applied = source.applied.as_ref().filter(|record| record.counts.new > 0);
        let last_new = source.last_new_at.or(applied.map(|record| record.at));
        Self { source: source.name.clone(), last_new, troubles, ..Self::default() }
    }

    /// Whether this is among its troubles.
    pub fn is(&self, kind: NoticeKind) -> bool {
        self.troubles.iter().any(|trouble| trouble.kind == kind)
    }
}

/// Something that is wrong with a source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Trouble {
    /// Which it is.
    pub kind: NoticeKind,
    /// Its cause.
    pub message: String,
}

impl Trouble {
    /// A trouble of this kind and cause.
    pub fn new(kind: NoticeKind, message: String) -> Self {
        Self { kind, message }
    }

    pub(crate) fn refused(record: &PassRecord) -> Self {
        let message = format!("pass {}: {}", record.pass, record.reasons.join("; "));
        Self::new(NoticeKind::Refused, message)
    }
}

/// A watched file that could not be ingested.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct UnreadableFile {
    /// The source that it is of.
    pub source: String,
    /// Its name.
    pub file: String,
    /// What is wrong with it.
    pub error: String,
}

impl UnreadableFile {
    /// The file of this source and name, and what is wrong with it.
    pub fn new(source: String, file: String, error: String) -> Self {
        Self { source, file, error }
    }
}
