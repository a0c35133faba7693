//! Times, from cells to instants.
//!
//! A row's cells are joined into one text (`columns`), which is parsed as far as it speaks for
//! itself (`stamp`). What only the whole column can tell, such as whether the day comes first, is
//! its `scheme`. Last comes the `zone`, and for an hour that it has twice, the `repeated` rule,
//! or for one that it lacks, the `skipped` rule.

mod calendars;
mod columns;
mod date;
mod drift;
mod every;
mod format;
mod frequency;
mod interval;
mod mentions;
mod repeated;
mod rules;
mod scheme;
mod skipped;
mod stamp;
mod stated;
mod zone;

use chrono::{DateTime, Months, NaiveDateTime, TimeDelta, Utc};
use thalweg_wire::series::Span;

pub(crate) use self::{
    calendars::check_calendar,
    columns::TimeColumns,
    frequency::Frequency,
    repeated::{Occurrences, Sequence},
    scheme::{Moment, Scheme, SchemeSurvey},
    skipped::Skipped,
    stamp::{Stamp, is_clock, is_date, is_date_and_time, is_number_time},
    stated::Stated,
    zone::Local,
};
pub use self::{every::Every, zone::Zone};
use crate::{Error, error::Quoted};

/// The period that a time stands for as written: `2026` is a year, `2026-03` a month, `2026-03-01`
/// a day, and `2026-03-01T12:00` a microsecond. It is in `zone` unless it states its own.
///
/// The year must come first, since one date cannot show the order of day and month.
pub fn parse_period(text: &str, zone: Zone) -> Result<Span, Error> {
    let unreadable = || {
        Error::Option(format!(
            "{} is not a time such as 2026-03-01 or 2026-03-01T12:00Z",
            Quoted(text)
        ))
    };
    let is_year = text.len() == 4 && text.bytes().all(|byte| byte.is_ascii_digit());
    let stamp = Stamp::parse(&if is_year { format!("{text}-01") } else { text.to_owned() }, &[]);
    let only = |local| if let Local::Once(instant) = local { Some(instant) } else { None };
    let day_start =
        |day: NaiveDateTime| -> Option<DateTime<Utc>> { only(zone.resolve(day, false)) };
    let span =
        match stamp.and_then(|stamp| Scheme::Evident.resolve(stamp)).ok_or_else(unreadable)? {
            Moment::Instant(time) => Some(Span::covering(time, time)),
            Moment::Local(time) => match zone.resolve(time, true) {
                Local::Twice(first, second) => {
                    let [first, second] = [first, second].map(|one| *zone.local(one).offset());
                    return Err(Error::Option(format!(
                        "{} comes twice in {zone}; end it with {first} or {second}",
                        Quoted(text)
                    )));
                }
                local => only(local).map(|time| Span::covering(time, time)),
            },
            Moment::Day(start) => {
                let end = match text.split(|c: char| !c.is_alphanumeric()).count() {
                    1 => start.checked_add_months(Months::new(12)),
                    2 => start.checked_add_months(Months::new(1)),
                    _ => start.checked_add_signed(TimeDelta::days(1)),
                };
                let end = end.and_then(day_start);
                day_start(start).zip(end).map(|(from, to)| Span::new(from, to))
            }
        };
    span.ok_or_else(|| Error::Option(format!("{} does not exist in {zone}", Quoted(text))))
}

/// A [period](parse_period), or `FROM..TO`. `TO` is outside the span, and either end may be left open.
pub fn parse_span(text: &str, zone: Zone) -> Result<Span, Error> {
    let end = |text: &str, open| match text.trim() {
        "" => Ok(open),
        time => parse_period(time, zone).map(|period| period.from),
    };
    match text.split_once("..") {
        Some((from, to)) => Ok(Span::new(end(from, Span::ALL.from)?, end(to, Span::ALL.to)?)),
        None => parse_period(text, zone),
    }
}
