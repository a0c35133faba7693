use std::fmt;

use chrono::{DateTime, FixedOffset, SecondsFormat, Utc};

/// One cell of a row.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum Field<'a> {
    /// Blank, and left out of JSON.
    Absent,
    /// Text.
    Text(&'a str),
    /// An array in JSON.
    List(&'a [String]),
    /// A count.
    Whole(i64),
    /// An amount.
    Value(f64),
    /// An instant, in UTC.
    Time(DateTime<Utc>),
    /// An instant, on the clocks of a zone.
    Local(DateTime<FixedOffset>),
    /// Yes or no.
    Flag(bool),
}

macro_rules! field_from {
    ($($type:ty => $make:expr,)*) => {$(
        impl<'a> From<$type> for Field<'a> {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

field_from! {
    &'a str => Field::Text,
    &'a String => |text: &'a String| Field::Text(text),
    &'a [String] => |items: &'a [String]| if items.is_empty() { Field::Absent } else { Field::List(items) },
    i64 => Field::Whole,
    u64 => |count| Field::Whole(count as i64),
    f64 => Field::Value,
    DateTime<Utc> => Field::Time,
    bool => Field::Flag,
}

impl<'a, T: Into<Field<'a>>> From<Option<T>> for Field<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, T::into)
    }
}

impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Absent => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.join("; ")),
            Self::Whole(number) => number.fmt(f),
            Self::Value(value) if value != 0.0 && !(1e-6..1e16).contains(&value.abs()) => {
                write!(f, "{value:e}")
            }
            Self::Value(value) => value.fmt(f),
            Self::Time(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Self::Local(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Self::Flag(flag) => flag.fmt(f),
        }
    }
}
