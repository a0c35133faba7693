use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, value::RawValue};

use super::{Reading, Span};
use crate::{ReadingVec, SourceWindow, limits};

/// One atomic ingest of a source: what it holds, and where that came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Pass {
    /// The source's name, which holds no `/`.
    pub source: String,
    /// The span for which the pass speaks for the whole source. A series that the source has had
    /// and the pass lacks counts as an empty payload over it. With `None` such series are left
    /// alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Span>,
    /// The series that are sent.
    #[serde(default, deserialize_with = "limits::at_most::<{ limits::MAX_PASS_SERIES }, _, _>")]
    pub series: Vec<Payload>,
    /// The series that are not sent because the store has them already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(deserialize_with = "limits::at_most::<{ limits::MAX_PASS_SERIES }, _, _>")]
    pub skipped: Vec<Skipped>,
    /// Where the data came from, such as a file's name, for the pass's record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Why it was made.
    #[serde(default, skip_serializing_if = "Cause::is_source")]
    pub cause: Cause,
    /// Who sent it. A server puts the station of the caller's token here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// When the source published it, if that is known. Reading as of a time then goes by this. It must
    /// not be before that of the source's last pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published_at: Option<DateTime<Utc>>,
    /// The options that its file was read with, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "fits_a_row")]
    pub read_with: BTreeMap<String, Setting>,
    /// A value that differs from the stored one by less than this is no change.
    #[serde(default)]
    pub tolerance: f64,
    /// What the sender wants the source to remember for its next pass, such as how to read its files.
    /// It replaces what was there, unless the pass is refused.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "fits_a_row")]
    pub settings: Option<Value>,
    /// The sender's fingerprint of all the content, by which a report can warn that it is that of
    /// an older pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_digest: Option<String>,
    /// A fingerprint of its file's bytes, by which that file is known when it is read another way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_digest: Option<String>,
    /// What the sender itself holds against it, such as that its file is of another station. It is then
    /// refused until a person approves.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "fits_a_row")]
    pub objections: Vec<String>,
}

/// Why a pass was made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The source said so.
    #[default]
    Source,
    /// Someone brought back the state of an earlier pass.
    Revert,
    /// Someone took back an earlier pass.
    Undo,
    /// Someone made, kept or dropped corrections, or set a valid range.
    Correction,
    /// Someone renamed the source or a series, or joined two series.
    Rename,
    /// An input of a derived source changed.
    Derived,
}

impl Cause {
    fn is_source(&self) -> bool {
        *self == Self::Source
    }
}

/// The value of an option for reading files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(untagged)]
#[non_exhaustive]
pub enum Setting {
    /// A word, a name or a pattern.
    Text(String),
    /// An amount.
    Number(f64),
    /// The values of an option that may be repeated.
    List(Vec<String>),
}

/// Measures a value while it is still text, since once parsed it can take sixteen times as much.
fn fits_a_row<'de, D: Deserializer<'de>, T: de::DeserializeOwned>(from: D) -> Result<T, D::Error> {
    let json = Box::<RawValue>::deserialize(from)?;
    limits::check("the value", json.get().len(), limits::MAX_ROW_VALUE_BYTES, "bytes")
        .map_err(de::Error::custom)?;
    serde_json::from_str(json.get()).map_err(de::Error::custom)
}

impl Pass {
    /// A pass that speaks for every series of `source` within `window`.
    pub fn whole(source: impl Into<String>, window: Span) -> Self {
        Self { window: Some(window), ..Self::partial(source) }
    }

    /// A pass that speaks only for the series that it names.
    pub fn partial(source: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            window: None,
            series: Vec::new(),
            skipped: Vec::new(),
            label: None,
            cause: Cause::Source,
            author: None,
            published_at: None,
            read_with: BTreeMap::new(),
            tolerance: 0.0,
            settings: None,
            content_digest: None,
            file_digest: None,
            objections: Vec::new(),
        }
    }

    /// Adds a series.
    #[must_use]
    pub fn with(mut self, payload: Payload) -> Self {
        self.series.push(payload);
        self
    }
}

/// What a pass says of one series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Payload {
    /// The series, by its full [name](super::series_name).
    pub name: String,
    /// The period that the readings are all of. Without one they are only added where absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<SourceWindow>,
    /// The readings, in any order. One may be repeated, but not contradicted.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<Reading>))]
    pub readings: ReadingVec,
    /// The unit that the source states. It becomes the series' own, unless a person has set another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

impl Payload {
    /// Readings under a window, or with `None`, readings to add where the series has none.
    pub fn new(
        name: impl Into<String>,
        window: Option<SourceWindow>,
        readings: Vec<Reading>,
    ) -> Self {
        Self { name: name.into(), window, readings: readings.into(), unit: None }
    }

    /// All the readings of a series within `span`, from one source row each, with none dropped.
    pub fn within(name: impl Into<String>, span: Span, readings: Vec<Reading>) -> Self {
        let window = SourceWindow {
            from: span.from,
            to: span.to,
            source_rows_read: readings.len() as u64,
            dropped_times: Vec::new(),
            content_digest: None,
        };
        Self::new(name, Some(window), readings)
    }

    /// The digest of its window, if it has one.
    pub fn digest(&self) -> Option<&String> {
        self.window.as_ref()?.content_digest.as_ref()
    }
}

/// A series that a pass covers without sending it. If the store's digest turns out to be another,
/// the pass fails, and names the series that must be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Skipped {
    /// The series.
    pub name: String,
    /// The digest of what would have been sent.
    pub digest: String,
}

impl Skipped {
    /// The series of this name, whose content has this digest.
    pub fn new(name: impl Into<String>, digest: impl Into<String>) -> Self {
        Self { name: name.into(), digest: digest.into() }
    }
}
