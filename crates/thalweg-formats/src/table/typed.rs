//! Cells that come as numbers or times, and not as text.

use chrono::{NaiveDateTime, NaiveTime, SecondsFormat};

/// What pandas calls an index that has no name.
#[cfg(any(feature = "arrow", feature = "parquet"))]
pub(super) const UNNAMED_INDEX: &str = "__index_level_0__";

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "arrow"), allow(dead_code, reason = "only frames have all of these"))]
pub(crate) enum Typed {
    /// It is finite.
    Number(f64),
    Whole(i128),
    Instant(NaiveDateTime),
    /// A time with no zone. Frames keep dates as the midnights of these.
    Local(NaiveDateTime),
}

impl Typed {
    #[cfg(any(feature = "arrow", feature = "parquet"))]
    pub(super) fn time(time: chrono::DateTime<chrono::Utc>, is_utc: bool) -> Self {
        if is_utc { Self::Instant(time.naive_utc()) } else { Self::Local(time.naive_utc()) }
    }

    /// Its value, if it is a number, and whether a float holds that exactly.
    #[inline]
    pub(crate) fn number(self) -> Option<(f64, bool)> {
        match self {
            Self::Number(value) => Some((value, true)),
            Self::Whole(whole) => Some((
                whole as f64,
                whole.unsigned_abs() <= 1 << 53 || whole as f64 as i128 == whole,
            )),
            Self::Instant(_) | Self::Local(_) => None,
        }
    }

    pub(super) fn kind(self) -> super::CellKind {
        if matches!(self, Self::Number(_) | Self::Whole(_)) {
            super::CellKind::Number
        } else {
            super::CellKind::Time
        }
    }

    /// As a file would have it.
    pub(super) fn text(self) -> String {
        match self {
            Self::Number(value) => value.to_string(),
            Self::Whole(whole) => whole.to_string(),
            Self::Instant(time) => time.and_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true),
            Self::Local(time) if time.time() == NaiveTime::MIN => time.date().to_string(),
            Self::Local(time) => time.to_string(),
        }
    }
}
