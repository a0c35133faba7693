use std::{fmt, sync::Arc};

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::{SourceWindow, limits::YEARS};

/// One value of a series. Its time and replicate identify it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Reading {
    /// Its instant, in the years 1 to 9999. Anything finer than a microsecond is dropped.
    pub time: DateTime<Utc>,
    /// Tells apart readings that share an instant. Usually 0.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub replicate: u32,
    /// A finite number. `-0.0` equals `0.0`.
    pub value: f64,
    /// The source's remark on it, such as `P` for provisional. It follows the rule for names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub qualifier: Option<Arc<str>>,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Reading {
    /// A reading with replicate 0 and no qualifier.
    #[inline]
    pub fn new(time: DateTime<Utc>, value: f64) -> Self {
        Self { time, replicate: 0, value, qualifier: None }
    }

    /// Sets the replicate.
    #[must_use]
    pub fn with_replicate(mut self, replicate: u32) -> Self {
        self.replicate = replicate;
        self
    }

    /// Sets the qualifier.
    #[must_use]
    pub fn with_qualifier(mut self, qualifier: impl Into<Arc<str>>) -> Self {
        self.qualifier = Some(qualifier.into());
        self
    }

    /// Its time and replicate, by which readings are ordered.
    #[inline]
    pub fn id(&self) -> (DateTime<Utc>, u32) {
        (self.time, self.replicate)
    }
}

/// The instants from `from` up to, but not including, `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Span {
    /// The first instant inside.
    pub from: DateTime<Utc>,
    /// The first instant after. Where there is no end it is `+10000-01-01T00:00:00Z`, which is ISO 8601
    /// and not RFC 3339.
    pub to: DateTime<Utc>,
}

impl Span {
    /// Every instant that a reading can have.
    pub const ALL: Self = Self { from: new_year(*YEARS.start()), to: new_year(*YEARS.end() + 1) };

    /// The span from `from` up to `to`.
    pub fn new(from: DateTime<Utc>, to: DateTime<Utc>) -> Self {
        Self { from, to }
    }

    /// The shortest span that holds both instants: it ends a microsecond after `last`.
    pub fn covering(first: DateTime<Utc>, last: DateTime<Utc>) -> Self {
        Self {
            from: first,
            to: last.checked_add_signed(TimeDelta::microseconds(1)).unwrap_or(last),
        }
    }

    /// Whether `time` is inside.
    #[inline]
    pub fn contains(&self, time: DateTime<Utc>) -> bool {
        self.from <= time && time < self.to
    }

    /// Whether some instant is inside both.
    pub fn overlaps(&self, other: Self) -> bool {
        self.from < other.to && other.from < self.to
    }

    /// The shortest span that holds both.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self::new(self.from.min(other.from), self.to.max(other.to))
    }
}

const fn new_year(year: i32) -> DateTime<Utc> {
    NaiveDate::from_ymd_opt(year, 1, 1).expect("a valid date").and_time(NaiveTime::MIN).and_utc()
}

impl From<&SourceWindow> for Span {
    fn from(window: &SourceWindow) -> Self {
        Self { from: window.from, to: window.to }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}..{:?}", self.from, self.to)
    }
}
