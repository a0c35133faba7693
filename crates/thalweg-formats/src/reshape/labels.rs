//! Column names that are times, or parts of times.

use crate::time;

/// What the name of a column says of the time of its cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Label {
    /// A year, quarter, month or date that needs nothing from the row, spelt as a cell would be.
    Period(String),
    Quarter(u32),
    Month(u32),
    Day(u32),
    /// Minutes since midnight.
    Clock(u32),
    /// `H7`, which is an hour only among a whole day of them.
    ShortHour(u32),
    /// A month, a day or an hour, if all of them are there.
    Number(u32),
}

impl Label {
    pub(super) fn of(name: &str) -> Option<Self> {
        if name.len() > 60 {
            return None;
        }
        // What follows in brackets is a code, a unit, or the number of a repeated name. A star is a footnote.
        let name = name.split(['(', '[']).next()?.trim_end_matches('*').trim();
        if let Some(minutes) = minutes(name) {
            return Some(Self::Clock(minutes));
        } else if time::is_date(name) {
            return Some(Self::Period(name.to_owned()));
        }
        let lower = name.to_lowercase();
        let Some(start) = lower.find(|c: char| c.is_ascii_digit()) else {
            return month(&lower).map(Self::Month);
        };
        let before = lower[..start].trim_end_matches([' ', '_', '.', '-']);
        let after = lower[start..].trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &lower[start..lower.len() - after.len()];
        let number: u32 = digits.parse().ok()?;
        if lower.starts_with(['-', '.']) {
            return None;
        }
        match (before, after.trim_start(), number) {
            ("" | "y" | "yr" | "year" | "x" | "f", "" | ".0" | "年", 1500..=2200) => {
                Some(Self::Period(digits.to_owned()))
            }
            ("", "", _) if digits.len() == 6 || digits.len() == 8 => {
                let is_dated = ("18".."22").contains(&digits) && time::is_number_time(digits);
                is_dated.then(|| Self::Period(digits.to_owned()))
            }
            ("q" | "qtr" | "quarter" | "quartal", "", 1..=4) => Some(Self::Quarter(number)),
            ("month" | "monat" | "mes" | "mois", "", 1..=12) | ("", "月", 1..=12) => {
                Some(Self::Month(number))
            }
            ("day" | "tag" | "jour" | "dia" | "día", "", 1..=31) | ("", "日", 1..=31) => {
                Some(Self::Day(number))
            }
            // An interval counts as its start.
            ("he" | "hour ending", "", 1..=25) => Some(Self::ShortHour(number - 1)),
            ("hour" | "hr" | "stunde" | "hora" | "heure", "", 0..=25)
            | ("", "時" | "时" | "시" | "uhr", 0..=25) => Some(Self::Clock(number * 60)),
            ("h", "", 0..=25) | ("", "h", 0..=25) => Some(Self::ShortHour(number)),
            ("" | "d" | "m", "", 0..=31) => Some(Self::Number(number)),
            _ => None,
        }
    }
}

/// The month that `name` is the name of.
pub(super) fn month(name: &str) -> Option<u32> {
    let name = name.trim_end_matches('.');
    if !name.chars().all(char::is_alphabetic) {
        return None;
    }
    let start = time::parse_period(&format!("{name} 2000"), crate::Zone::UTC).ok()?.from;
    Some(chrono::Datelike::month(&start))
}

/// A time of day such as `13:30` or `1:30 PM`, or the start of `13:30-13:45`.
fn minutes(name: &str) -> Option<u32> {
    let interval = ["-", "–", " to ", " bis "].iter().find_map(|mark| name.split_once(mark));
    let start = match interval {
        Some((start, end)) if time::is_clock(end.trim()) => start.trim(),
        Some(_) => return None,
        None => name,
    };
    // A zone in the name would be lost, and `10m` is a depth.
    let lower = start.to_lowercase();
    let bare = lower.trim_end_matches(['a', 'p', 'm', '.', ' ']);
    let is_plain = bare.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
    if !is_plain || !time::is_clock(start) || lower.ends_with('m') && bare.len() + 1 == lower.len()
    {
        return None;
    }
    let instant = time::parse_period(&format!("1970-01-01 {start}"), crate::Zone::UTC).ok()?.from;
    let seconds = u32::try_from(instant.timestamp()).ok()?;
    (seconds % 60 == 0).then_some(seconds / 60)
}
