//! Telling that something has gone wrong with a source, or has come right.

use std::fmt;

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use thalweg_log::Event;
use thalweg_store::Commit;
use thalweg_wire::{limits::MAX_REMARK_BYTES, series::notice_stream};

/// The payload of an event on `notice/<source>`, whose key is the source, so that a route keeps its notices in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// What has happened.
    pub kind: NoticeKind,
    /// To which source.
    pub source: String,
    /// When.
    pub at: DateTime<Utc>,
    /// The same for a person, with the cause.
    pub message: String,
    /// What it has recovered from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ended: Vec<NoticeKind>,
}

/// What a [`Notice`] tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoticeKind {
    /// It could not be fetched, or what came could not be read.
    Failed,
    /// No new reading has come for longer than was expected.
    Silent,
    /// A guard has stopped a pass.
    Refused,
    /// It has changed a reading that a person had corrected.
    Contested,
    /// One of those has ended.
    Recovered,
}

impl Notice {
    /// A notice of a trouble that begins. A long message is cut.
    pub fn new(kind: NoticeKind, source: &str, at: DateTime<Utc>, mut message: String) -> Self {
        message.truncate(message.floor_char_boundary(MAX_REMARK_BYTES));
        Self {
            kind,
            source: source.to_owned(),
            at: at.trunc_subsecs(3),
            message,
            ended: Vec::new(),
        }
    }

    /// A notice of troubles that have ended.
    pub fn recovered(source: &str, at: DateTime<Utc>, ended: Vec<NoticeKind>) -> Self {
        let words: Vec<_> = ended.iter().map(NoticeKind::to_string).collect();
        let message = format!("no longer {}", words.join(" or "));
        Self { ended, ..Self::new(NoticeKind::Recovered, source, at, message) }
    }

    /// Adds it to the commit of the state that it reports.
    #[doc(hidden)]
    pub fn publish_in(&self, commit: &mut Commit) -> Result<(), thalweg_log::Error> {
        let event = Event::new(notice_stream(&self.source), self)?;
        commit.publish(event.with_key(&self.source)).map(drop)
    }
}

impl fmt::Display for NoticeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Failed => "failed",
            Self::Silent => "silent",
            Self::Refused => "refused",
            Self::Contested => "contested",
            Self::Recovered => "recovered",
        })
    }
}
