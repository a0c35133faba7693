//! A person's change to readings, which outlasts the source's passes.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use thalweg_wire::{check_name, limits};

use crate::{Error, Reading, Span, error::rejected};

/// What a person says of some readings of a series. The source's own values are kept beneath it.
///
/// It has a `value`, or `withdraw`, or a `scale` and an `offset`, either of which may be left out. All but
/// a withdrawal may have a `qualifier`, which may also stand alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Correction {
    /// The series.
    pub series: String,
    /// The instants that it is for. It also holds for readings that the source sends for them later.
    pub span: Span,
    /// Only the readings with this replicate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicate: Option<u32>,
    /// The right value of the one reading in the span. Any `<` or `>` of the source's goes with its value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// Whether that value is of a reading that the source lacks, at the start of the span.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub add: bool,
    /// Whether the readings are taken out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdraw: bool,
    /// Each value is multiplied by this, before any offset is added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
    /// This is added to each value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<f64>,
    /// For drift: the offset runs linearly from `offset` at the span's start to this at its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset_end: Option<f64>,
    /// The readings' qualifier. A `<` or `>` that they have stays before it. If it is empty they have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub qualifier: Option<String>,
    /// Why.
    pub reason: String,
}

/// A correction as the store has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CorrectionRecord {
    /// Its source and its number there, as in `weir:3`.
    pub id: String,
    /// What it does.
    pub correction: Correction,
    /// Who made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// When.
    pub at: DateTime<Utc>,
    /// When it was made on a replica, by that one's clock, if it reached the store from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_at: Option<DateTime<Utc>>,
    /// The pass that made it.
    pub pass: u64,
    /// The pass that made it or last kept it. A person has seen what the source said until then.
    pub confirmed_by: u64,
    /// The pass that dropped it, unless it stands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped_by: Option<u64>,
    /// How many of its readings the source has changed since it was confirmed.
    pub contested: u64,
}

/// The source and the number in a correction's id.
#[doc(hidden)]
pub fn parse_correction_id(id: &str) -> Result<(&str, u64), Error> {
    let parts = id.rsplit_once(':').and_then(|(source, rest)| Some((source, rest.parse().ok()?)));
    parts.ok_or_else(|| rejected(format!("{id:?} is not the id of a correction, such as weir:3")))
}

impl CorrectionRecord {
    /// Corrections apply in the order of this.
    pub(crate) fn number(&self) -> u64 {
        parse_correction_id(&self.id).map_or(0, |(_, number)| number)
    }
}

impl Correction {
    /// A correction that does nothing yet.
    pub fn new(series: impl Into<String>, span: Span, reason: impl Into<String>) -> Self {
        Self {
            series: series.into(),
            span,
            replicate: None,
            value: None,
            add: false,
            withdraw: false,
            scale: None,
            offset: None,
            offset_end: None,
            qualifier: None,
            reason: reason.into(),
        }
    }

    /// Refuses one that does nothing, contradicts itself or gives no reason.
    pub fn check(&self) -> Result<(), Error> {
        check_name("series name", &self.series)?;
        limits::check("the reason", self.reason.len(), limits::MAX_REMARK_BYTES, "bytes")?;
        let mut qualifier = self.qualifier.iter().filter(|text| !text.is_empty());
        qualifier.try_for_each(|text| check_name("qualifier", text))?;
        let numbers = [self.value, self.scale, self.offset, self.offset_end];
        let adjusts = self.adjusts();
        let has_ends = Span::ALL.from < self.span.from && self.span.to < Span::ALL.to;
        let problem = if self.reason.trim().is_empty() {
            "a correction needs a reason"
        } else if self.span.from >= self.span.to {
            "the period of a correction must start before it ends"
        } else if numbers.iter().flatten().any(|number| !(-1e100..=1e100).contains(number)) {
            "the numbers of a correction must be finite, and within 1e100"
        } else if self.withdraw && (self.value.is_some() || adjusts || self.qualifier.is_some()) {
            "a withdrawn reading has no value, scale, offset or qualifier"
        } else if self.value.is_some() && adjusts {
            "a correction gives a value, or a scale and an offset, and not both"
        } else if self.add && self.value.is_none() {
            "a reading that is added needs a value"
        } else if self.offset_end.is_some() && !(self.offset.is_some() && has_ends) {
            "a drift needs its first offset, and a period with both ends"
        } else if !(self.is_absolute() || adjusts || self.qualifier.is_some()) {
            "a correction needs a value, a withdrawal, a scale, an offset or a qualifier"
        } else {
            return Ok(());
        };
        Err(rejected(problem))
    }

    /// Checks that it has readings to correct, since a mistyped time must not pass for a fix. One that gives a
    /// value is narrowed to its reading. `found` begins with the first two that it covers.
    pub(crate) fn aimed_at(self, found: &[crate::Id]) -> Result<Self, Error> {
        let Self { series, span, .. } = &self;
        let period = match Span::covering(span.from, span.from) == *span {
            true => format!("at {:?}", span.from),
            false => format!("in {span}"),
        };
        let (time, replicate) = match (found, self.value) {
            ([], Some(_)) if self.add && Span::ALL.contains(span.from) => {
                (span.from, self.replicate.unwrap_or(0))
            }
            ([], Some(_)) => {
                let advice = "check the time and its zone, or give --add to enter one";
                return Err(rejected(format!("{series} has no reading {period}; {advice}")));
            }
            ([], None) => {
                return Err(rejected(format!(
                    "{series} has no reading {period}; check the time and its zone"
                )));
            }
            (_, None) => return Ok(self),
            ([only], Some(_)) => *only,
            ([first, second, ..], Some(_)) => {
                let advice =
                    if first.0 == second.0 { "give --replicate" } else { "give its instant" };
                let problem =
                    format!("a value is for one reading, and {series} has several {period}");
                return Err(rejected(format!("{problem}; {advice}")));
            }
        };
        Ok(Self { span: Span::covering(time, time), replicate: Some(replicate), ..self })
    }

    pub(crate) fn covers(&self, (time, replicate): crate::Id) -> bool {
        self.span.contains(time) && self.replicate.is_none_or(|own| own == replicate)
    }

    /// Whether it has a scale or an offset, so that making it twice is not the same as once.
    #[doc(hidden)]
    pub fn adjusts(&self) -> bool {
        self.scale.or(self.offset).is_some()
    }

    /// Whether its result is the same whatever value lies beneath.
    pub(crate) fn is_absolute(&self) -> bool {
        self.withdraw || self.value.is_some()
    }

    /// What it makes of a reading that it covers, or of the lack of one.
    pub(crate) fn apply(&self, id: crate::Id, beneath: Option<Reading>) -> Option<Reading> {
        let entered = || Some(Reading::new(id.0, self.value?).with_replicate(id.1));
        let mut reading = beneath.or_else(entered).filter(|_| !self.withdraw)?;
        if let Some(value) = self.value {
            reading.value = value;
            // The source's value was a limit, and this one is not.
            if let Some(rest) =
                reading.qualifier.as_deref().and_then(|own| own.strip_prefix(['<', '>']))
            {
                let rest = rest.trim_start_matches(['=', ' ']);
                reading.qualifier = (!rest.is_empty()).then(|| rest.into());
            }
        } else if self.adjusts() {
            let scaled = reading.value * self.scale.unwrap_or(1.0);
            reading.value = tidy_sum(scaled, self.offset_at(reading.time));
        }
        if let Some(qualifier) = &self.qualifier {
            // Without its sign, a detection limit would pass for a measurement.
            let sign = reading.qualifier.as_deref().and_then(|old| old.chars().next());
            reading.qualifier = match sign {
                _ if qualifier.is_empty() => None,
                Some(sign @ ('<' | '>')) if !qualifier.starts_with(['<', '>']) => {
                    Some(format!("{sign} {qualifier}").into())
                }
                _ => Some(qualifier.as_str().into()),
            };
        }
        Some(reading)
    }

    fn offset_at(&self, time: DateTime<Utc>) -> f64 {
        let start = self.offset.unwrap_or(0.0);
        let Some(end) = self.offset_end else { return start };
        let seconds_to = |time: DateTime<Utc>| (time - self.span.from).as_seconds_f64();
        let share = seconds_to(time) / seconds_to(self.span.to);
        start * (1.0 - share) + end * share
    }
}

/// The sum to 15 digits of its larger term, so that 0.1 and 0.2 make 0.3. It stays finite.
fn tidy_sum(a: f64, b: f64) -> f64 {
    let sum = (a + b).clamp(f64::MIN, f64::MAX);
    let decimals = 14.0 - a.abs().max(b.abs()).log10().floor();
    if !(0.0..300.0).contains(&decimals) {
        return sum;
    }
    format!("{sum:.*}", decimals as usize).parse().unwrap_or(sum)
}
