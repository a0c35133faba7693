use std::{fmt, str::FromStr};

use chrono::{DateTime, FixedOffset, MappedLocalTime, NaiveDateTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;

use super::stamp::{Abbreviations, digits, skip};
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
const PAIRS: [(&str, Tz); 9] = [
    ("GMT/BST", Tz::Europe__London),
    ("WET/WEST", Tz::Europe__Lisbon),
    ("CET/CEST", Tz::Europe__Berlin),
    ("MEZ/MESZ", Tz::Europe__Berlin),
    ("EET/EEST", Tz::Europe__Athens),
    ("EST/EDT", Tz::America__New_York),
    ("CST/CDT", Tz::America__Chicago),
    ("MST/MDT", Tz::America__Denver),
    ("PST/PDT", Tz::America__Los_Angeles),
];

/// A time zone: a name such as `Europe/Berlin`, or a fixed offset such as `UTC` or `-04:00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Zone(Rule);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    /// Seconds east.
    Fixed(i32),
    Named(Tz),
}

/// The instants at which a zone's clocks show some time.
pub(crate) enum Local {
    Once(DateTime<Utc>),
    Twice(DateTime<Utc>, DateTime<Utc>),
    Never,
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self(Rule::Fixed(0));

    /// The zone that a header names, as in `Date Time, GMT-04:00` or `time_utc`.
    pub(crate) fn in_header(header: &str) -> Option<Self> {
        let compact = header.to_uppercase().replace(' ', "").replace(['\u{2013}', '\u{2212}'], "-");
        if let Some((_, zone)) = PAIRS.iter().find(|(pair, _)| compact.contains(pair)) {
            return Some(Self(Rule::Named(*zone)));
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
        match zone.from_local_datetime(&time) {
            MappedLocalTime::Ambiguous(first, second) if has_clock => {
                Local::Twice(first.to_utc(), second.to_utc())
            }
            MappedLocalTime::Single(only) | MappedLocalTime::Ambiguous(only, _) => {
                Local::Once(only.to_utc())
            }
            MappedLocalTime::None if has_clock => Local::Never,
            MappedLocalTime::None => {
                let later = time.checked_add_signed(TimeDelta::hours(1));
                later.map_or(Local::Never, |later| self.resolve(later, true))
            }
        }
    }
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
    let (name, signed) = text.split_at(text.find(['+', '-', '\u{2212}']).unwrap_or(text.len()));
    let named = own
        .iter()
        .chain(ABBREVIATIONS)
        .find(|(known, _)| known.eq_ignore_ascii_case(name.trim_end()));
    let hours = named.map(|(_, hours)| *hours);
    let Some(mut rest) = signed.strip_prefix(['+', '-', '\u{2212}']) else {
        return Some(hours? * 3600);
    };
    let run = rest.bytes().take_while(u8::is_ascii_digit).count();
    // Only after `UTC` or `GMT` may the hours be a single digit.
    if if name.is_empty() {
        rest.len() < 2
    } else {
        hours != Some(0) || name.starts_with(['Z', 'z'])
    } {
        return None;
    }
    let hours = digits(&mut rest, 2 - run % 2)?;
    let minutes = if skip(&mut rest, ':') || run > 2 { digits(&mut rest, 2)? } else { 0 };
    let east = (hours * 3600 + minutes * 60) as i32;
    (rest.is_empty() && hours <= 14 && minutes < 60).then_some(if signed.starts_with('+') {
        east
    } else {
        -east
    })
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // Offsets first: the database's own "GMT+2" is a trap, and its "CET" has summer time.
        let fixed = parse_offset(text, &[]).map(Rule::Fixed);
        let named =
            || Tz::from_str_insensitive(text).ok().filter(|_| text.contains('/')).map(Rule::Named);
        fixed.or_else(named).map(Self).ok_or_else(|| {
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
            Rule::Named(zone) => f.write_str(zone.name()),
        }
    }
}

serde_as_text!(Zone);
