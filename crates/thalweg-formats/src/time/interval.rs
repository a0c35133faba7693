//! Intervals in one cell, which count as their start.

use super::{
    Stamp,
    stamp::{Abbreviations, any_order, clock, year_first},
    zone::parse_offset,
};

/// What stands between a start and an end. A bare `-` is not here, since it may start an offset.
const JOINERS: [&str; 12] = [
    " - ", "\u{2013}", "\u{2014}", " to ", " until ", " bis ", " tot ", " à ", " au ", " al ", "~",
    "--",
];
const DAY: i64 = 86_400_000_000;

/// The start of `A - B`, `A to B` or ISO's `A/B`. A zone after the end is the start's too.
#[cold]
pub(super) fn start(text: &str, zones: &Abbreviations) -> Option<Stamp> {
    let time = |text: &str| year_first(text, zones).or_else(|| any_order(text, zones));
    let (first, last) = split(text)?;
    let Stamp::Calendar { date, clock: start, offset } = time(first)? else { return None };
    let end_offset = match time(last) {
        Some(end) => end.offset(),
        None if start.is_some() => end_of_day(first, last, zones)?,
        None => return None,
    };
    Some(Stamp::Calendar { date, clock: start, offset: offset.or(start.and(end_offset)) })
}

pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let lower = text.get(..text.len().min(120))?.to_ascii_lowercase();
    // Every cell of a sample comes here for each separator, and `contains` is far quicker than `find` at failing.
    let joiner = JOINERS.iter().find(|joiner| lower.contains(**joiner));
    let joined = joiner.and_then(|joiner| Some((lower.find(joiner)?, joiner.len())));
    let slash = || lower.find('/').filter(|&at| lower[..at].contains('-')).map(|at| (at, 1));
    let (at, length) = joined.or_else(slash)?;
    Some((text[..at].trim_end(), text[at + length..].trim_start()))
}

/// Reads an end that is a time of day alone, and gives its offset if it has one.
fn end_of_day(start: &str, end: &str, zones: &Abbreviations) -> Option<Option<i32>> {
    let (_, rest) = clock(end).filter(|_| end.contains(':'))?;
    // In `8:00 - 9:00 PM`, the start may be of either half of the day.
    let has_half =
        |text: &str| text.trim_end_matches(['M', 'm', '.', ' ']).ends_with(['A', 'a', 'P', 'p']);
    if has_half(&end[..end.len() - rest.len()]) && !has_half(start) {
        return None;
    }
    if rest.is_empty() { Some(None) } else { parse_offset(rest, zones).map(Some) }
}

/// Whether `rest`, which follows a time of day, is the end of an interval.
pub(super) fn is_end(rest: &str) -> bool {
    let spaced = format!(" {rest}");
    let end = split(&spaced).filter(|(before, _)| before.is_empty()).map(|(_, end)| end);
    let end = end.or(rest.strip_prefix('-')).filter(|end| end.contains(':'));
    end.and_then(clock).is_some_and(|(_, rest)| rest.is_empty())
}

/// A time that ends as `08:00-09:00` does: in an interval, or in an offset west of UTC.
pub(super) struct Dashed<'a> {
    /// All that is before the dash.
    pub(super) start_text: &'a str,
    /// Microseconds since midnight.
    span: (i64, i64),
    may_be_offset: bool,
    /// Whether it has the `T` or the seconds that programs write before an offset.
    is_formal: bool,
}

/// What the dash in a column's times starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dash {
    Offset,
    Interval,
}

impl<'a> Dashed<'a> {
    pub(super) fn of(text: &'a str) -> Option<Self> {
        let (start_text, end) = text.rsplit_once('-')?;
        let whole = |text: &str| {
            let (micros, rest) = clock(text)?;
            (rest.is_empty() && text.contains(':')).then_some(micros)
        };
        let start = start_text.rsplit([' ', 'T', '_']).next()?;
        let (from, to) = (whole(start)?, whole(end)?);
        Some(Self {
            start_text,
            span: (from, if to == 0 { DAY } else { to }),
            may_be_offset: parse_offset(&text[start_text.len()..], &[])
                .is_some_and(|east| east % 1800 == 0),
            is_formal: start.len() > 5
                || start_text[..start_text.len() - start.len()].ends_with('T'),
        })
    }
}

impl Dash {
    /// What the first `times` of a column show, unless they read as well in both ways.
    pub(super) fn shown_by(times: &[Dashed<'_>]) -> Option<Self> {
        if times.iter().filter(|time| !time.may_be_offset).count() * 4 > times.len() {
            return Some(Self::Interval);
        }
        let mut spans: Vec<_> = times.iter().map(|time| time.span).collect();
        spans.sort_unstable();
        spans.dedup();
        // Intervals follow one another, where an offset stays as the clock goes on.
        let are_in_turn = spans.iter().all(|(from, to)| from < to)
            && spans.windows(2).all(|pair| pair[0].1 <= pair[1].0);
        let length = |(from, to): &(i64, i64)| (to - from).rem_euclid(DAY);
        let are_alike = spans.windows(2).all(|pair| length(&pair[0]) == length(&pair[1]));
        match spans.len() {
            2.. if are_in_turn || are_alike => Some(Self::Interval),
            1 if are_in_turn && !times[0].is_formal => None,
            _ => Some(Self::Offset),
        }
    }
}
