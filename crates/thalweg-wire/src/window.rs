use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// A claim about one series: the readings sent with it are all that the source has in `[from, to)`.
///
/// The store converges on the claim. It adds what is new, replaces what changed, withdraws what is
/// gone, and touches nothing outside the window.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SourceWindow {
    /// The first instant inside the window.
    pub from: DateTime<Utc>,
    /// The first instant after the window.
    pub to: DateTime<Utc>,
    /// How many rows of the source were scanned to produce the readings.
    pub source_rows_read: u64,
    /// Instants at which the source has a cell that would not decode. A reading stored at one of
    /// them is retained, not withdrawn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_times: Vec<DateTime<Utc>>,
    /// The sender's fingerprint of the window and its readings. The store never interprets it: it
    /// keeps it from a clean pass and hands it back, so that the sender can skip unchanged
    /// content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_digest: Option<String>,
}
