//! The part of a time that names the day.

use chrono::NaiveDate;

use super::Frequency;
use crate::DateOrder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Date {
    Known(NaiveDate),
    /// A month or more, by its first day.
    Period(NaiveDate, Frequency),
    /// Three numbers whose order only the column can show. `is_short` if none has four digits.
    Unordered {
        parts: [u32; 3],
        is_short: bool,
    },
}

/// Each month's names in English, German, French and Spanish. Three letters of one are enough.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero",
    "february februar février fevrier febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août aout agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

#[derive(Clone, Copy)]
enum Part {
    /// One or two digits.
    Short(u32),
    Year(u32),
    DayOfYear(u32),
    Month(u32),
    Quarter(u32),
    Half(u32),
}

impl Date {
    pub(super) fn parse(text: &str) -> Option<Self> {
        use Part::{DayOfYear, Half, Month, Quarter, Short, Year};
        let (parts, count) = parts(text)?;
        let known = |year: u32, month, day| {
            NaiveDate::from_ymd_opt(year as i32, month, day).map(Self::Known)
        };
        let period = |year: u32, month, frequency| {
            NaiveDate::from_ymd_opt(year as i32, month, 1).map(|day| Self::Period(day, frequency))
        };
        // With a point or a space between them, two numbers are likelier one number than a date.
        let is_dashed = text.contains(['-', '/', '年']);
        match parts[..count] {
            [Year(year), Short(month) | Month(month), Short(day)]
            | [Short(day), Month(month), Year(year)]
            | [Month(month), Short(day), Year(year)] => known(year, month, day),
            [Short(day), Month(month), Short(year)] | [Month(month), Short(day), Short(year)] => {
                known(full_year(year), month, day)
            }
            [Short(a), Short(b), Year(year)] => {
                Some(Self::Unordered { parts: [a, b, year], is_short: false })
            }
            [Short(a), Short(b), Short(c)] => {
                Some(Self::Unordered { parts: [a, b, c], is_short: true })
            }
            [Year(year), Month(month)] | [Month(month), Year(year)] => {
                period(year, month, Frequency::Monthly)
            }
            [Year(year), Short(month)] | [Short(month), Year(year)] if is_dashed => {
                period(year, month, Frequency::Monthly)
            }
            [Year(year), Quarter(n)] | [Quarter(n), Year(year)] => {
                period(year, 3 * n - 2, Frequency::Quarterly)
            }
            [Year(year), Half(n)] | [Half(n), Year(year)] => {
                period(year, 6 * n - 5, Frequency::Semiannual)
            }
            [Year(year), DayOfYear(day)] if is_dashed => {
                NaiveDate::from_yo_opt(year as i32, day).map(Self::Known)
            }
            _ => None,
        }
    }

    /// The day that it names in a column of this order, or of none.
    #[inline]
    pub(super) fn resolve(self, order: Option<DateOrder>) -> Option<NaiveDate> {
        let (parts, is_short) = match self {
            Self::Known(date) | Self::Period(date, _) => return Some(date),
            Self::Unordered { parts, is_short } => (parts, is_short),
        };
        let (year, month, day) = match (order?, parts) {
            (DateOrder::Dmy, [day, month, year]) | (DateOrder::Mdy, [month, day, year]) => {
                (year, month, day)
            }
            (DateOrder::Ymd, [year, month, day]) => (year, month, day),
        };
        NaiveDate::from_ymd_opt(if is_short { full_year(year) } else { year } as i32, month, day)
    }
}

/// Two digits mean 1969 to 2068, as in POSIX.
pub(super) fn full_year(year: u32) -> u32 {
    if year < 69 { 2000 + year } else { 1900 + year }
}

fn parts(text: &str) -> Option<([Part; 3], usize)> {
    const SEPARATORS: [char; 9] = ['-', '/', '.', ',', ' ', '\u{A0}', '年', '月', '日'];
    let (mut parts, mut count) = ([Part::Short(0); 3], 0);
    let mut rest = text;
    // Grouped digits, as in -1 234, must not pass for a date.
    if text.starts_with(SEPARATORS) || text.ends_with(['-', '/']) || text.len() > 40 {
        return None;
    }
    while !rest.is_empty() {
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let part = if digits > 0 {
            let number = rest[..digits].parse().ok()?;
            rest = &rest[digits..];
            rest = ["st", "nd", "rd", "th"]
                .iter()
                .find_map(|end| rest.strip_prefix(end))
                .unwrap_or(rest);
            Some(match digits {
                1 | 2 => Part::Short(number),
                3 => Part::DayOfYear(number),
                4 => Part::Year(number),
                _ => return None,
            })
        } else {
            word(&mut rest)?
        };
        if let Some(part) = part {
            *parts.get_mut(count)? = part;
            count += 1;
        }
        rest = rest.trim_start_matches(SEPARATORS);
    }
    Some((parts, count))
}

/// Takes a word off `rest`. The inner `None` is a word that adds nothing, such as a weekday.
fn word(rest: &mut &str) -> Option<Option<Part>> {
    let end = rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len());
    let word = rest[..end].to_lowercase();
    *rest = &rest[end..];
    // Trimestre and kwartaal are quarters, and a semester is half a year.
    if ["q", "t", "k", "h", "s", "m"].contains(&&*word) {
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        *rest = after;
        return match (word.as_str(), digits.len(), digits.parse().ok()?) {
            ("q", 1 | 2, n @ 1..=4) | ("t" | "k", 1, n @ 1..=4) => Some(Some(Part::Quarter(n))),
            ("h" | "s", 1, n @ 1..=2) => Some(Some(Part::Half(n))),
            ("m", 1 | 2, n) => Some(Some(Part::Month(n))),
            _ => None,
        };
    }
    let starts =
        |names: &str| word.chars().count() >= 3 && names.split(' ').any(|n| n.starts_with(&word));
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| starts(names));
    match (months.next(), months.next()) {
        (Some((month, _)), None) => Some(Some(Part::Month(month))),
        _ => (starts(WEEKDAYS) || ["at", "of", "de"].contains(&&*word)).then_some(None),
    }
}
