//! One time as it is written.

use chrono::{DateTime, NaiveDate, Timelike, Utc};

use super::{Zone, date::Date, interval, zone::parse_offset};
use crate::table::Typed;

const MICROS_PER_SECOND: i64 = 1_000_000;

/// A time, parsed as far as it speaks for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stamp {
    Calendar {
        date: Date,
        /// Microseconds since midnight. `24:00` is a whole day of them.
        clock: Option<i64>,
        /// Seconds east of UTC.
        offset: Option<i32>,
    },
    /// A bare number, which may be digits of a date or count from some epoch.
    Number {
        whole: i64,
        billionths: i64,
    },
    Instant(DateTime<Utc>),
}

/// A vendor's own abbreviations of zones, in hours east.
pub(super) type Abbreviations = [(&'static str, i32)];

impl Stamp {
    #[inline]
    pub(crate) fn parse(text: &str, zones: &Abbreviations) -> Option<Self> {
        year_first(text, zones)
            .or_else(|| number(text))
            .or_else(|| any_order(text, zones))
            .or_else(|| interval::start(text, zones))
    }

    /// What [`parse`](Self::parse) would make of the text of a cell that came as a time.
    #[inline]
    pub(super) fn of_typed(cell: Typed) -> Option<Self> {
        let (time, offset) = match cell {
            Typed::Instant(time) => (time, Some(0)),
            Typed::Local(time) => (time, None),
            Typed::Number(_) | Typed::Whole(_) => return None,
        };
        let micros = i64::from(time.num_seconds_from_midnight()) * MICROS_PER_SECOND
            + i64::from(time.nanosecond() / 1000);
        let clock = Some(micros).filter(|_| offset.is_some() || micros > 0);
        Some(Self::Calendar { date: Date::Known(time.date()), clock, offset })
    }

    /// Its offset from UTC, if it states one.
    pub(super) fn offset(self) -> Option<i32> {
        if let Self::Calendar { offset, .. } = self { offset } else { None }
    }
}

/// A time, whatever follows it that only its whole column can settle.
pub(super) fn loosely(text: &str) -> Option<Stamp> {
    Stamp::parse(text, &[]).or_else(|| {
        let zoned = split_zone(text).map(|(time, _)| time);
        let bare = zoned.unwrap_or(text);
        let start = interval::Dashed::of(bare).map(|dashed| dashed.start_text);
        Stamp::parse(start.or(zoned)?, &[])
    })
}

/// Parts a time from a zone with rules that follows it, as in `12:00 (CET/CEST)`.
pub(super) fn split_zone(text: &str) -> Option<(&str, Zone)> {
    let (time, name) = text.rsplit_once([' ', '(', '[']).filter(|(time, _)| time.contains(':'))?;
    Some((time.trim_end(), Zone::with_rules(name.trim_end_matches([')', ']']))?))
}

/// Whether `text` is a date, with or without a time, and not a bare number.
pub(crate) fn is_date(text: &str) -> bool {
    matches!(loosely(text), Some(Stamp::Calendar { .. }))
}

/// Whether `text` is a bare number that could be a time.
pub(crate) fn is_number_time(text: &str) -> bool {
    number(text).is_some_and(super::Scheme::fits_some_number)
}

pub(crate) fn is_date_and_time(text: &str) -> bool {
    matches!(loosely(text), Some(Stamp::Calendar { clock: Some(_), .. }))
}

/// A time of day without the date that databases and spreadsheets put before one that has none.
pub(super) fn without_dummy_date(text: &str) -> &str {
    const DUMMIES: [&str; 6] =
        ["1899-12-30", "1899-12-31", "1900-01-01", "12/30/1899", "30/12/1899", "30.12.1899"];
    DUMMIES
        .iter()
        .find_map(|date| text.strip_prefix(date)?.strip_prefix([' ', 'T']))
        .unwrap_or(text)
}

/// The date of a time that is at midnight, which a column of dates may carry.
pub(super) fn without_midnight(text: &str) -> &str {
    const MIDNIGHTS: [&str; 6] =
        [" 00:00:00", "T00:00:00", " 00:00", " 0:00:00", " 0:00", " 12:00:00 AM"];
    MIDNIGHTS.iter().find_map(|midnight| text.strip_suffix(midnight)).unwrap_or(text)
}

/// Whether `text` is a time of day alone.
pub(crate) fn is_clock(text: &str) -> bool {
    !text.bytes().all(|byte| byte.is_ascii_digit())
        && (text.contains(':')
            || text.ends_with(['M', 'm'])
            || text.ends_with("UTC")
            || text.ends_with("GMT"))
        && clock(text).is_some_and(|(_, rest)| {
            rest.is_empty() || parse_offset(rest, &[]).is_some() || interval::is_end(rest)
        })
}

/// ISO 8601 with or without its punctuation, which most files are.
#[inline]
pub(super) fn year_first(text: &str, zones: &Abbreviations) -> Option<Stamp> {
    let mut rest = text;
    let year = digits(&mut rest, 4)?;
    let is_dashed = skip(&mut rest, '-');
    let month = digits(&mut rest, 2)?;
    if is_dashed && !skip(&mut rest, '-') {
        return None;
    }
    let date = Date::Known(NaiveDate::from_ymd_opt(year as i32, month, digits(&mut rest, 2)?)?);
    if rest.is_empty() {
        return is_dashed.then_some(Stamp::Calendar { date, clock: None, offset: None });
    }
    // After a space, a bare `12` is as likely the next cell as the hour.
    if rest.starts_with(' ') && rest.trim_ascii_start().len() <= 2 {
        return None;
    }
    let (micros, zone) = clock(rest.strip_prefix(['T', 't', ' ', '_', ':'])?.trim_ascii_start())?;
    let offset = if zone.is_empty() { None } else { Some(parse_offset(zone, zones)?) };
    Some(Stamp::Calendar { date, clock: Some(micros), offset })
}

fn number(text: &str) -> Option<Stamp> {
    let (whole, mut fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let billionths = take_fraction(&mut fraction, 9).filter(|_| fraction.is_empty())?;
    let sign = if whole.starts_with('-') { -1 } else { 1 };
    Some(Stamp::Number { whole: whole.parse().ok()?, billionths: sign * billionths })
}

/// A date in any spelling, with the time of day before, after or inside it.
pub(super) fn any_order(text: &str, zones: &Abbreviations) -> Option<Stamp> {
    // The colon of `1947:Q1` is not a clock's.
    if text.as_bytes().get(4) == Some(&b':') && text[5..].starts_with(char::is_alphabetic) {
        let date = Date::parse(&text.replacen(':', " ", 1))?;
        return Some(Stamp::Calendar { date, clock: None, offset: None });
    }
    let is_digit = |c: char| c.is_ascii_digit();
    let hour_end = text.find(':').or_else(|| {
        let hour = text.strip_suffix(['M', 'm'])?.strip_suffix(['A', 'a', 'P', 'p'])?;
        Some(hour.trim_end().len())
    });
    let Some(hour_end) = hour_end else {
        return Some(Stamp::Calendar { date: Date::parse(text)?, clock: None, offset: None });
    };
    let before = text[..hour_end].trim_end_matches(is_digit);
    let (micros, after) = clock(&text[before.len()..])?;
    let before =
        before.strip_suffix(['T', '_']).filter(|date| date.ends_with(is_digit)).unwrap_or(before);
    let calendar = |date: &str, offset| {
        Some(Stamp::Calendar { date: Date::parse(date.trim())?, clock: Some(micros), offset })
    };
    if after.is_empty() {
        return calendar(before, None);
    } else if let Some(offset) = parse_offset(after, zones) {
        return calendar(before, Some(offset));
    }
    // As in "12:00 1 March 2026" and "Sun Mar 1 12:00:00 UTC 2026".
    let zoned =
        after.split_once(' ').and_then(|(zone, rest)| Some((parse_offset(zone, zones)?, rest)));
    let (offset, rest) = zoned.map_or((None, after), |(offset, rest)| (Some(offset), rest));
    calendar(&format!("{before} {rest}"), offset)
}

/// Takes a time of day off the front of `text`: microseconds since midnight, and what is left.
#[inline]
pub(super) fn clock(text: &str) -> Option<(i64, &str)> {
    let mut rest = text;
    let run = text.bytes().take_while(u8::is_ascii_digit).count();
    let mut hour = digits(&mut rest, if run == 1 { 1 } else { 2 })?;
    let mut more = [None; 2];
    for part in &mut more {
        if if run <= 2 {
            skip(&mut rest, ':')
        } else {
            rest.starts_with(|c: char| c.is_ascii_digit())
        } {
            *part = Some(digits(&mut rest, 2)?);
        }
    }
    let mut micros = 0;
    if more[1].is_some()
        && rest.as_bytes().get(1).is_some_and(u8::is_ascii_digit)
        && (skip(&mut rest, '.') || skip(&mut rest, ','))
    {
        micros = take_fraction(&mut rest, 6)?;
    }
    if rest.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    rest = rest.trim_start();
    rest = rest.strip_prefix("Uhr").unwrap_or(rest);
    if let Some((is_pm, after)) = half_of_day(rest) {
        hour = (hour <= 12).then_some(hour % 12)? + if is_pm { 12 } else { 0 };
        rest = after.trim_start();
    }
    let [minute, second] = more.map(|part| i64::from(part.unwrap_or(0)));
    let micros = ((i64::from(hour) * 60 + minute) * 60 + second) * MICROS_PER_SECOND + micros;
    (minute < 60 && second <= 60 && micros <= 86_400 * MICROS_PER_SECOND).then_some((micros, rest))
}

#[inline]
fn half_of_day(text: &str) -> Option<(bool, &str)> {
    let is_pm = text.starts_with(['P', 'p']);
    let rest = text.strip_prefix(['A', 'a', 'P', 'p'])?;
    let rest = rest.trim_start_matches(['.', ' ']).strip_prefix(['M', 'm']).unwrap_or(rest);
    (!rest.starts_with(char::is_alphanumeric)).then(|| (is_pm, rest.trim_start_matches('.')))
}

#[inline]
pub(super) fn digits(rest: &mut &str, count: usize) -> Option<u32> {
    let (taken, after) = rest.split_at_checked(count)?;
    let add =
        |number: u32, byte: u8| byte.is_ascii_digit().then(|| number * 10 + u32::from(byte - b'0'));
    let number = taken.bytes().try_fold(0, add)?;
    *rest = after;
    Some(number)
}

#[inline]
pub(super) fn skip(rest: &mut &str, mark: char) -> bool {
    rest.strip_prefix(mark).map(|after| *rest = after).is_some()
}

/// Takes the digits of a fraction, and keeps `places` of them.
fn take_fraction(rest: &mut &str, places: usize) -> Option<i64> {
    let (taken, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    *rest = after;
    let padded = taken.bytes().chain(std::iter::repeat(b'0')).take(places);
    (!taken.is_empty()).then(|| padded.fold(0, |number, byte| number * 10 + i64::from(byte - b'0')))
}
