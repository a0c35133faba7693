//! A reading as a row of text.
//!
//! The key is `2026-03-01T12:00:00.000000Z`, followed by `#` and ten digits if the replicate is not zero. That
//! keeps the order, and saves eleven bytes on nearly every row. The value is `[1.31,7]` or `[1.31,7,"P"]`: the
//! number, the pass and the qualifier.
//!
//! Dates are worked out here, so that an engine needs no library of them.

use std::{fmt::Write, ops::Range, sync::Arc};

use super::decimal;
use crate::check_name;

const TEMPLATE: [u8; 27] = *b"0000-00-00T00:00:00.000000Z";
const DAY_MICROS: i64 = 86_400_000_000;
/// The calendar repeats after 400 years. They are counted from 1 March, which puts leap days last.
const CYCLE_DAYS: i64 = 146_097;
/// From 1 March of the year 0.
const DAYS_TO_1970: i64 = 719_468;
/// A packed column holds 18 digits.
pub(super) const PASSES: Range<u64> = 0..10_u64.pow(18);
/// The years 1 to 9999.
pub(super) const MICROS: Range<i64> = -719_162 * DAY_MICROS..2_932_897 * DAY_MICROS;

/// A reading, with the pass that wrote it.
#[derive(Clone, Debug, PartialEq)]
pub struct ReadingRow {
    /// Its time in microseconds since 1970, and its replicate.
    pub id: (i64, u32),
    /// Its value, which is finite.
    pub value: f64,
    /// Its qualifier.
    pub qualifier: Option<Arc<str>>,
    /// The pass.
    pub pass: u64,
}

impl ReadingRow {
    /// The reading in a row, however its number is spelt.
    #[inline]
    pub fn parse(key: &str, json: &str) -> Option<Self> {
        let (id, "") = parse_key(key)? else { return None };
        Self::parse_value(id, json)
    }

    /// The same, where the key has been read.
    #[inline]
    pub fn parse_value(id: (i64, u32), json: &str) -> Option<Self> {
        let inner = json.strip_prefix('[')?.strip_suffix(']')?;
        let (number, rest) = inner.split_at(inner.bytes().position(|byte| byte == b',')?);
        let (pass, qualifier) = match rest[1..].split_once(',') {
            Some((pass, text)) => (pass, Some(serde_json::from_str::<Arc<str>>(text).ok()?)),
            None => (&rest[1..], None),
        };
        let value = number.parse().ok().filter(|value: &f64| value.is_finite())?;
        Some(Self { id, value, qualifier, pass: pass.parse().ok().filter(|n| PASSES.contains(n))? })
    }

    /// The reading in a row that may be packed: writing it gives that row again, and its qualifier is no longer
    /// than a name. `spare` is overwritten.
    #[inline]
    pub fn parse_exact(key: &str, json: &str, spare: &mut String) -> Option<Self> {
        let row = Self::parse(key, json)?;
        row.qualifier.iter().try_for_each(|text| check_name("qualifier", text)).ok()?;
        spare.clear();
        row.write_value(spare);
        (spare == json).then_some(row)
    }

    /// Adds its row's value to `json`.
    #[inline]
    pub(crate) fn write_value(&self, json: &mut String) {
        json.push('[');
        decimal::write(json, self.value);
        json.push(',');
        json.push_str(itoa::Buffer::new().format(self.pass));
        if let Some(qualifier) = &self.qualifier {
            json.push(',');
            json.push_str(&serde_json::to_string(&**qualifier).unwrap_or_default());
        }
        json.push(']');
    }
}

/// Adds the key of a reading to `text`, given its time in microseconds since 1970 and its replicate.
#[inline]
pub fn write_key(text: &mut String, (micros, replicate): (i64, u32)) {
    let (year, month, day) = date_of(micros.div_euclid(DAY_MICROS));
    let of_day = micros.rem_euclid(DAY_MICROS);
    let (seconds, fraction) = ((of_day / 1_000_000) as u32, (of_day % 1_000_000) as u32);
    let mut key = TEMPLATE;
    let mut put = |at: usize, number: u32| {
        (key[at], key[at + 1]) = (b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8);
    };
    put(0, year / 100);
    put(2, year % 100);
    put(5, month);
    put(8, day);
    put(11, seconds / 3600);
    put(14, seconds / 60 % 60);
    put(17, seconds % 60);
    if fraction != 0 {
        put(20, fraction / 10_000);
        put(22, fraction / 100 % 100);
        put(24, fraction % 100);
    }
    text.push_str(std::str::from_utf8(&key).expect("the key is ASCII"));
    if replicate != 0 {
        _ = write!(text, "#{replicate:010}");
    }
}

/// The time and the replicate that a key begins with, spelt as [`write_key`] does, and the rest of it.
#[inline]
pub fn parse_key(key: &str) -> Option<((i64, u32), &str)> {
    let (time, rest) = key.split_at_checked(TEMPLATE.len())?;
    let micros = parse_time(time.as_bytes().try_into().ok()?)?;
    let Some(digits) = rest.strip_prefix('#') else { return Some(((micros, 0), rest)) };
    let (digits, rest) = digits.split_at_checked(10)?;
    let replicate = digits.parse().ok().filter(|&n| n != 0 && !digits.starts_with('+'))?;
    Some(((micros, replicate), rest))
}

#[inline]
fn parse_time(text: &[u8; 27]) -> Option<i64> {
    let fits = |(byte, template): (&u8, u8)| match template {
        b'0' => byte.is_ascii_digit(),
        _ => *byte == template,
    };
    if !text.iter().zip(TEMPLATE).fold(true, |all, pair| all & fits(pair)) {
        return None;
    }
    let number = |digits: Range<usize>| {
        text[digits].iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))
    };
    let date @ (year, month, day) = (number(0..4), number(5..7), number(8..10));
    let (hour, minute, second) = (number(11..13), number(14..16), number(17..19));
    let days = days_of(date);
    let is_date =
        year > 0 && (1..=12).contains(&month) && ((1..=28).contains(&day) || date_of(days) == date);
    let seconds = i64::from(hour * 3600 + minute * 60 + second);
    (is_date && hour < 24 && minute < 60 && second < 60)
        .then(|| days * DAY_MICROS + seconds * 1_000_000 + i64::from(number(20..26)))
}

/// From March on, every five months have 153 days.
#[inline]
fn days_of((year, month, day): (u32, u32, u32)) -> i64 {
    let (years, months) = (i64::from(year) - i64::from(month <= 2), i64::from((month + 9) % 12));
    let leap_days = years / 4 - years / 100 + years / 400;
    years * 365 + leap_days + (months * 153 + 2) / 5 + i64::from(day) - 1 - DAYS_TO_1970
}

#[inline]
fn date_of(days: i64) -> (u32, u32, u32) {
    // In quarters of a day, a century and a year each have one length.
    let quarters = 4 * (days + DAYS_TO_1970).max(0) + 3;
    let (century, of_century) = (quarters / CYCLE_DAYS, (quarters % CYCLE_DAYS) as u32 | 3);
    let (year, of_year) = (century as u32 * 100 + of_century / 1461, of_century % 1461 / 4);
    let months = (of_year * 5 + 2) / 153;
    (year + u32::from(months >= 10), (months + 2) % 12 + 1, of_year - (months * 153 + 2) / 5 + 1)
}
