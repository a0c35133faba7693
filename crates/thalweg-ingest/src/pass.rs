use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, value::RawValue};
use thalweg_wire::{SourceWindow, limits};

use crate::{Error, Guard, Reading, Span, digest, normalise};

/// One atomic ingest of a source.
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
    /// A value that differs from the stored one by less than this is no change.
    #[serde(default)]
    pub tolerance: f64,
    /// How much a series may lose.
    #[serde(default)]
    pub guard: Guard,
    /// The token from this very pass's refusal, by which an operator lets it through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approve: Option<String>,
    /// Whether only to report what would happen.
    #[serde(default)]
    pub dry_run: bool,
    /// How many [`Difference`](crate::Difference)s the report is to list for each series.
    #[serde(default)]
    pub max_differences: usize,
    /// Anything that the sender wants back in [`SourceInfo`](crate::SourceInfo), such as how to
    /// parse the source's files. It replaces what was there, unless the pass is refused.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "small_settings")]
    pub settings: Option<Value>,
    /// The sender's fingerprint of all the content, by which a report can warn that it is that of
    /// an older pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_digest: Option<String>,
}

/// Measures the settings while they are still text, since as a `Value` they can take sixteen times as
/// much. They are stored in one row.
fn small_settings<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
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
            tolerance: 0.0,
            guard: Guard::default(),
            approve: None,
            dry_run: false,
            max_differences: 0,
            settings: None,
            content_digest: None,
        }
    }

    /// Adds a series.
    #[must_use]
    pub fn with(mut self, payload: Payload) -> Self {
        self.series.push(payload);
        self
    }

    /// Checks the pass, puts its readings in order, and stamps it and its windows with digests.
    /// A [`Driver`](crate::Driver) does this itself.
    pub fn stamp(&mut self) -> Result<(), Error> {
        normalise::check_pass(self)?;
        for payload in &mut self.series {
            normalise::normalise(payload)?;
            if let Some(window) = &mut payload.window {
                window.content_digest = Some(digest::of_window(window, &payload.readings));
            }
        }
        self.content_digest = digest::of_pass(self);
        Ok(())
    }
}

/// What a pass says of one series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Payload {
    /// The series, by its full [name](crate::series_name).
    pub name: String,
    /// The period that the readings are all of. Without one they are only added where absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<SourceWindow>,
    /// The readings, in any order. One may be repeated, but not contradicted.
    pub readings: Vec<Reading>,
}

impl Payload {
    /// Readings under a window, or with `None`, readings to add where the series has none.
    pub fn new(
        name: impl Into<String>,
        window: Option<SourceWindow>,
        readings: Vec<Reading>,
    ) -> Self {
        Self { name: name.into(), window, readings }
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

    pub(crate) fn digest(&self) -> Option<&String> {
        self.window.as_ref()?.content_digest.as_ref()
    }
}

/// A series that a pass covers without sending it. If the store's digest turns out to be another,
/// the pass fails with [`Error::StaleDigests`].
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
