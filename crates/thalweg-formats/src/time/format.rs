//! The option `--time-format`.

use chrono::{
    NaiveTime, TimeDelta,
    format::{Item, Parsed, StrftimeItems},
};

use super::{Scheme, Stamp, date::Date, interval::Dash};
use crate::{
    Error,
    error::{Quoted, Result},
};

pub(super) enum Format {
    /// Times are parsed as usual, and what they leave open is given.
    Scheme(Scheme),
    /// Times are parsed as usual, and what `08:00-09:00` means is given.
    Dash(Dash),
    Pattern(Vec<Item<'static>>),
}

impl Format {
    pub(super) fn new(text: &str) -> Result<Self> {
        match &*text.to_ascii_lowercase() {
            "interval" => return Ok(Self::Dash(Dash::Interval)),
            "offset" => return Ok(Self::Dash(Dash::Offset)),
            _ => {}
        }
        let pattern =
            || StrftimeItems::new(text).parse_to_owned().ok().filter(|_| text.contains('%'));
        Scheme::named(text).map(Self::Scheme).or_else(|| pattern().map(Self::Pattern)).ok_or_else(
            || {
                Error::Option(format!(
                    "--time-format: {} is neither a pattern such as \"%d/%m/%Y %H:%M\" nor one of \
                     dmy, mdy, ymd, unix, unix-ms, unix-us, unix-ns, excel, interval and offset",
                    Quoted(text)
                ))
            },
        )
    }
}

pub(super) fn parse_with(pattern: &[Item<'_>], text: &str) -> Option<Stamp> {
    parse_exactly(pattern, text, TimeDelta::zero()).or_else(|| {
        let (before, after) = text.split_once("24:00")?;
        parse_exactly(pattern, &format!("{before}00:00{after}"), TimeDelta::days(1))
    })
}

/// What the pattern lacks is the start of what it has, so `%Y-%m` gives the first of the month.
fn parse_exactly(pattern: &[Item<'_>], text: &str, later: TimeDelta) -> Option<Stamp> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, pattern.iter()).ok()?;
    if let Some(seconds) = parsed.timestamp() {
        return chrono::DateTime::from_timestamp(seconds, parsed.nanosecond().unwrap_or(0))
            .map(Stamp::Instant);
    }
    // chrono lets %Y take "26" for the year 26.
    if parsed.year().is_some_and(|year| year < 1000 && !text.contains(&format!("{year:04}"))) {
        return None;
    }
    if parsed.isoweek().or(parsed.week_from_mon()).is_some() {
        _ = parsed.set_weekday(chrono::Weekday::Mon);
    } else if parsed.ordinal().is_none() && parsed.day().is_none() {
        _ = (parsed.set_month(1), parsed.set_day(1));
    }
    let mut clock = None;
    if parsed.hour_mod_12().is_some() {
        _ = parsed.set_minute(0);
        clock = (parsed.to_naive_time().ok()? - NaiveTime::MIN + later).num_microseconds();
    }
    Some(Stamp::Calendar {
        date: Date::Known(parsed.to_naive_date().ok()?),
        clock,
        offset: parsed.offset(),
    })
}
