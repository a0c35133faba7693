use std::{fmt, str::FromStr};

use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, Timelike, Utc};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::{
    rules,
    stamp::{Abbreviations, digits, skip},
};
use crate::{Error, error::Quoted, options::serde_as_text};

/// Abbreviations that mean one thing only, in hours east. `CST`, `BST` and `IST` are not among
/// them.
const ABBREVIATIONS: &Abbreviations = &[
    ("Z", 0),
    ("UT", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("WET", 0),
    ("WEST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("MEZ", 1),
    ("MESZ", 2),
    ("EET", 2),
    ("EEST", 3),
    ("JST", 9),
    ("AEST", 10),
    ("AEDT", 11),
    ("NZST", 12),
    ("NZDT", 13),
    ("EST", -5),
    ("EDT", -4),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("AKST", -9),
    ("AKDT", -8),
    ("HST", -10),
];

/// Winter and summer time named together, and a zone that keeps them.
const PAIRS: [(&str, &str); 9] = [
    ("GMT/BST", "Europe/London"),
    ("WET/WEST", "Europe/Lisbon"),
    ("CET/CEST", "Europe/Berlin"),
    ("MEZ/MESZ", "Europe/Berlin"),
    ("EET/EEST", "Europe/Athens"),
    ("EST/EDT", "America/New_York"),
    ("CST/CDT", "America/Chicago"),
    ("MST/MDT", "America/Denver"),
    ("PST/PDT", "America/Los_Angeles"),
];

/// A time zone: a name such as `Europe/Berlin`, or a fixed offset such as `UTC` or `-04:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Zone(Rule);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    /// Seconds east.
    Fixed(i32),
    Named(&'static TimeZone),
}

/// The instants at which a zone's clocks show some time.
pub(crate) enum Local {
    Once(DateTime<Utc>),
    Twice(DateTime<Utc>, DateTime<Utc>),
    /// The clocks went forward over it. These are what it means by the offsets before and after.
    Skipped(DateTime<Utc>, DateTime<Utc>),
    /// It lies outside the calendar.
    Never,
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self(Rule::Fixed(0));

    /// The zone that a header names, as in `Date Time, GMT-04:00` or `time_utc`.
    pub(crate) fn in_header(header: &str) -> Option<Self> {
        let compact = header.to_uppercase().replace(' ', "").replace(['\u{2013}', '\u{2212}'], "-");
        if let Some((_, zone)) = PAIRS.iter().find(|(pair, _)| compact.contains(pair)) {
            return zone.parse().ok();
        } else if super::mentions::has_changing_offset(header) {
            return None;
        }
        let signed = ["UTC+", "UTC-", "GMT+", "GMT-"]
            .iter()
            .find_map(|start| Some(&compact[compact.find(start)?..]));
        if let Some(signed) =
            signed.filter(|signed| signed[4..].starts_with(|c: char| c.is_ascii_digit()))
        {
            let digits = signed[4..].find(|c: char| !c.is_ascii_digit() && !":.".contains(c));
            let offset = &signed[..digits.map_or(signed.len(), |end| 4 + end)];
            return offset
                .replace(".5", ":30")
                .replace(".75", ":45")
                .trim_end_matches(".0")
                .parse()
                .ok();
        }
        let starts = header.char_indices().filter(|&(at, c)| {
            !c.is_whitespace()
                && !header[..at].ends_with(|before: char| before.is_alphanumeric() || before == '/')
        });
        starts.take(64).find_map(|(at, _)| {
            let rest = &header[at..];
            let bracketed = rest.split([')', ']', ',']).next()?.trim_end();
            let word = bracketed.split([' ', '(']).next()?;
            // "est" and "wet" are words too, and a lone "Z" is as likely a height.
            let is_zone = |text: &str| {
                text.len() > 1
                    && (text == text.to_uppercase()
                        || text.contains('/')
                        || text.starts_with(['u', 'g', 'U']))
            };
            [bracketed, word]
                .into_iter()
                .filter(|text| is_zone(text))
                .find_map(|text| text.parse().ok())
        })
    }

    /// A date alone, which `has_clock` denies, means the first instant of that day.
    #[inline]
    pub(crate) fn resolve(self, time: NaiveDateTime, has_clock: bool) -> Local {
        let zone = match self.0 {
            Rule::Fixed(0) => return Local::Once(time.and_utc()),
            Rule::Fixed(east) => return at_offset(time, east).map_or(Local::Never, Local::Once),
            Rule::Named(zone) => zone,
        };
        // Years that the rules do not reach are refused later, for what they are.
        let Some(civil) = civil(time) else { return Local::Once(time.and_utc()) };
        let at = |offset: Offset| at_offset(time, offset.seconds());
        let local = match zone.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } => at(offset).map(Local::Once),
            AmbiguousOffset::Fold { before, after } if has_clock => {
                at(before).zip(at(after)).map(|(first, second)| Local::Twice(first, second))
            }
            AmbiguousOffset::Gap { before, after } if has_clock => {
                at(before).zip(at(after)).map(|(old, new)| Local::Skipped(old, new))
            }
            AmbiguousOffset::Fold { before, .. } | AmbiguousOffset::Gap { before, .. } => {
                at(before).map(Local::Once)
            }
        };
        local.unwrap_or(Local::Never)
    }

    /// An instant on its clocks. The offset is in whole minutes, as RFC 3339 needs.
    pub fn local(self, instant: DateTime<Utc>) -> DateTime<FixedOffset> {
        let offset = match self.offset_at(instant).0 {
            Rule::Fixed(east) => FixedOffset::east_opt(east - east % 60),
            Rule::Named(_) => None,
        };
        offset.map_or(instant.fixed_offset(), |offset| instant.with_timezone(&offset))
    }

    /// The offset that it has at `instant`, as a zone of its own.
    pub(super) fn offset_at(self, instant: DateTime<Utc>) -> Self {
        match (self.0, jiff::Timestamp::from_second(instant.timestamp())) {
            (Rule::Named(rules), Ok(at)) => Self(Rule::Fixed(rules.to_offset(at).seconds())),
            _ => self,
        }
    }

    /// Its offset in winter, if it has had summer time in any of these years.
    pub(crate) fn without_summer_time(self, years: std::ops::RangeInclusive<i32>) -> Option<Self> {
        let offset = |year, month| {
            let day = chrono::NaiveDate::from_ymd_opt(year, month, 15)?;
            Some(
                self.local(day.and_time(chrono::NaiveTime::MIN).and_utc())
                    .offset()
                    .local_minus_utc(),
            )
        };
        years.rev().find_map(|year| {
            let (january, july) = (offset(year, 1)?, offset(year, 7)?);
            Self::east(january.min(july)).filter(|_| january != july)
        })
    }

    /// The zone that is always so many seconds east of UTC, if that is whole minutes and on Earth.
    pub(super) fn east(seconds: i32) -> Option<Self> {
        (seconds.unsigned_abs() <= 14 * 3600 && seconds % 60 == 0)
            .then_some(Self(Rule::Fixed(seconds)))
    }

    /// The zone that a name such as `Europe/Berlin` or a pair such as `CET/CEST` stands for.
    pub(crate) fn with_rules(text: &str) -> Option<Self> {
        let pair = PAIRS.iter().find(|(pair, _)| pair.eq_ignore_ascii_case(text));
        let name = pair.map_or(text, |(_, name)| name);
        let is_name = name.contains('/') && name.starts_with(char::is_alphabetic);
        is_name.then(|| rules::named(name))?.map(|rules| Self(Rule::Named(rules)))
    }
}

/// To the second, which is as fine as any zone's rules are.
#[inline]
fn civil(time: NaiveDateTime) -> Option<jiff::civil::DateTime> {
    let year = time.year().try_into().ok()?;
    let date = jiff::civil::Date::new(year, time.month() as i8, time.day() as i8).ok()?;
    Some(date.at(time.hour() as i8, time.minute() as i8, time.second() as i8, 0))
}

#[inline]
pub(super) fn at_offset(time: NaiveDateTime, east: i32) -> Option<DateTime<Utc>> {
    Some(time.checked_sub_offset(FixedOffset::east_opt(east)?)?.and_utc())
}

/// Seconds east of UTC, from `Z`, `+01:00`, `-0400`, `GMT+2` or an abbreviation.
#[inline]
pub(super) fn parse_offset(text: &str, own: &Abbreviations) -> Option<i32> {
    if text == "Z" {
        return Some(0);
    }
    // An offset may be followed by the zone that it came from: "+01:00[Europe/Berlin]".
    let text = text.split('[').next()?.trim();
    let text = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')).unwrap_or(text);
    let (name, signed) = text.split_at(text.find(['+', '-', '\u{2212}']).unwrap_or(text.len()));
    let named = own
        .iter()
        .chain(ABBREVIATIONS)
        .find(|(known, _)| known.eq_ignore_ascii_case(name.trim_end()));
    let named = named.map(|(_, hours)| hours * 3600);
    let Some(mut rest) = signed.strip_prefix(['+', '-', '\u{2212}']) else { return named };
    let run = rest.bytes().take_while(u8::is_ascii_digit).count();
    // Only after a name may the hours be a single digit.
    if name.is_empty() && rest.len() < 2 || name.starts_with(['Z', 'z']) {
        return None;
    }
    let named = if name.is_empty() { 0 } else { named? };
    let hours = digits(&mut rest, 2 - run % 2)?;
    let minutes = if skip(&mut rest, ':') || run > 2 { digits(&mut rest, 2)? } else { 0 };
    let east = (hours * 3600 + minutes * 60) as i32;
    let east = if signed.starts_with('+') { east } else { -east };
    // `CEST+0200` says one thing twice. In `CET+1`, the hour may be added to the zone's.
    let agrees = named == 0 || named == east && signed.len() >= "+0200".len();
    (rest.is_empty() && hours <= 14 && minutes < 60 && agrees).then_some(east)
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // Offsets first: the database's own "GMT+2" is a trap, and its "CET" has summer time.
        let fixed = parse_offset(text, &[]).map(|east| Self(Rule::Fixed(east)));
        fixed.or_else(|| Self::with_rules(text)).ok_or_else(|| {
            Error::Option(format!(
                "{} is not a zone such as Europe/Berlin, UTC or -04:00",
                Quoted(text)
            ))
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Rule::Fixed(0) => f.write_str("UTC"),
            Rule::Fixed(east) => {
                let (sign, minutes) = (if east < 0 { '-' } else { '+' }, east.abs() / 60);
                write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
            Rule::Named(zone) => f.write_str(zone.iana_name().unwrap_or_default()),
        }
    }
}

serde_as_text!(Zone);
