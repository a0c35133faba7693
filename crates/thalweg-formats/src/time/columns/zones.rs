//! Finding the zone of the rows' times in their other columns.

use chrono::NaiveDateTime;

use super::{
    Format, Role, Scheme, Stamp, Zone,
    find::{Finder, Parts},
    loosely,
    mentions::{self, is_zone_name, letters},
    parse_offset, words,
};
use crate::{
    DateOrder,
    kept::start_of,
    number,
    table::Row,
    time::{Local, Moment},
};

/// What a column's cells are, as zones.
#[derive(PartialEq)]
enum Codes {
    None,
    Read,
    /// They are zones, or may be, and do not all tell their offset.
    Unread,
}

impl Finder<'_> {
    /// Adds a column of zones, if the times have a clock and no zone of their own. `given` is the
    /// zone that the options have.
    pub(super) fn add_zone(&self, parts: &mut Parts, given: Option<Zone>) {
        let is_local = |cell: &str| {
            matches!(loosely(cell), Some(Stamp::Calendar { clock: Some(_), offset: None, .. }))
        };
        let (last, role) = parts[parts.len() - 1];
        let is_zone = |cell: &str| parse_offset(cell, self.vendor.zones).is_some();
        let needs_zone = match role {
            Role::Date => self.mostly(last, is_local),
            Role::Suffix => !self.mostly(last, is_zone),
            _ => role >= Role::Clock,
        };
        if !needs_zone || matches!(self.format, Some(Format::Pattern(_))) {
            return;
        }
        // Where a row has several times, each may have its zone beside it.
        let free = self.columns().filter(|column| parts.iter().all(|part| part.0 != *column));
        let zones = free.filter(|&column| self.codes(column, last) == Codes::Read);
        let rank = |&c: &usize| (!is_zone_name(self.name(c)), c < last, c.abs_diff(last));
        let Some(column) = zones.min_by_key(rank) else { return };
        parts.push((column, Role::Zone));

        let is_as_given = |cell: &str| cell.parse().ok() == Some(given.unwrap_or(Zone::UTC));
        if !words::is_zone_word(self.name(column)) && !self.cells(column).all(is_as_given) {
            self.novelty.set(Some("the column of zones is read"));
        }
    }

    /// `last` is the last column of the time.
    fn codes(&self, column: usize, last: usize) -> Codes {
        let name = self.name(column);
        let filled = || self.cells(column).filter(|cell| !number::is_missing(cell));
        let is_read = |cell: &str| parse_offset(cell, self.vendor.zones).is_some();
        if filled().next().is_none() {
            return Codes::None;
        } else if is_zone_name(name) {
            let is_clear =
                filled().any(is_read) && !filled().any(|c| !is_read(c) && mentions::is_unclear(c));
            let is_mostly_read =
                filled().filter(|cell| is_read(cell)).count() * 2 >= filled().count();
            return if is_clear && is_mostly_read { Codes::Read } else { Codes::Unread };
        }

        // Under any other name the cells must speak for themselves. `-05` is a number.
        let is_code = |cell: &str| {
            let is_signed = cell.starts_with('+') && cell.contains(':')
                || cell.starts_with('-') && cell.ends_with(":00");
            let is_abbreviation =
                cell.starts_with(char::is_uppercase) && cell == cell.to_uppercase();
            is_read(cell) && (is_abbreviation || is_signed)
        };
        let has_area = |cell: &str| cell.contains('/') && Zone::with_rules(cell).is_some();
        let letters = letters(name);
        if !filled().all(|cell| is_code(cell) || mentions::is_unclear(cell) || has_area(cell)) {
            let is_abbreviation = |cell: &str| mentions::abbreviations(cell).eq([cell]);
            let may_be = letters == "zone" && filled().any(is_abbreviation);
            return if may_be { Codes::Unread } else { Codes::None };
        }
        let has = |stems: &[&str]| stems.iter().any(|stem| letters.contains(stem));
        let is_only = |codes: &[&str]| filled().all(|cell| codes.contains(&cell));
        let is_of_time = has(&["time", "zeit", "datum", "utc", "gmt"]);
        // A road may be WET, a region WEST, a value ESTimated and a parameter SST.
        let is_word =
            ["WET", "WEST", "UT", "Z", "SST", "GST", "LST"].iter().any(|code| is_only(&[code]));
        let is_flag = has(&["flag", "qual", "status", "country", "type", "code", "geo", "iso"])
            || filled().count() < self.layout.sample.len();
        if !is_of_time && !has(&["zone"]) && (is_word || is_only(&["EST"]) && is_flag) {
            return Codes::None;
        }
        let is_signed = filled().any(|cell| cell.starts_with(['+', '-']));
        let is_doubted = is_word || column != last + 1 && (is_signed || is_only(&["EST"]));
        if filled().all(is_code) && (is_of_time || !is_doubted) {
            Codes::Read
        } else {
            Codes::Unread
        }
    }

    /// Zones that are named in the captions, in a column that is not part of the time, or in cells
    /// whose pattern passes over them.
    pub(super) fn unread_zones(&self, parts: &Parts, captions: &[String]) -> Vec<String> {
        const MAX_NAMES: usize = 8;
        let own = || parts.iter().map(|(column, _)| *column);
        let mut names = Vec::new();
        for caption in captions {
            match mentions::has_changing_offset(caption) {
                true => names.push(&**caption),
                false => names.extend(mentions::abbreviations(caption)),
            }
        }
        if matches!(self.format, Some(Format::Pattern(_))) {
            names.extend(own().flat_map(|c| self.cells(c)).flat_map(mentions::abbreviations));
        }
        let last = parts[parts.len() - 1].0;
        for column in self.columns().filter(|&column| own().all(|own| own != column)) {
            if self.codes(column, last) != Codes::None {
                names.extend(self.cells(column).filter(|cell| !number::is_missing(cell)));
            }
        }
        names.sort_unstable();
        names.dedup();
        names.into_iter().take(MAX_NAMES).map(|name| start_of(name).to_owned()).collect()
    }

    /// Gives up a time without a zone for a column that has the same times with their offsets,
    /// or in UTC.
    pub(super) fn prefer_zoned(&self, parts: &mut Parts, given: Option<Zone>) {
        let own_text = |row: &Row| match parts[..] {
            [(only, _)] => Some(row.get(only).to_owned()),
            [(date, Role::Date), (clock, Role::Clock)] => {
                Some(format!("{} {}", row.get(date), row.get(clock)))
            }
            _ => None,
        };
        let is_plain = matches!(self.format, None | Some(Format::Scheme(Scheme::Order(_))));
        if !is_plain || parts.iter().any(|part| Zone::in_header(self.name(part.0)).is_some()) {
            return;
        }
        let rows = &self.layout.sample;
        let own: Vec<_> = rows
            .iter()
            .map(|row| own_text(row).map_or(vec![], |text| local_times(&text)))
            .collect();
        if own.iter().any(Vec::is_empty) {
            return;
        }
        let is_utc = |column| Zone::in_header(self.name(column)) == Some(Zone::UTC);
        let is_unix = |column| {
            let letters = letters(self.name(column));
            self.format.is_none() && (letters.contains("epoch") || letters.contains("unix"))
        };
        // Each with its offset in seconds.
        let instant = |row: &Row, column| {
            let stamp = Stamp::parse(row.get(column), &[])?;
            let scheme = match stamp {
                Stamp::Number { .. } if !is_unix(column) => return None,
                Stamp::Number { whole: ..10_000_000_000, .. } => Scheme::Unix(1),
                _ => Scheme::Unix(1000),
            };
            match scheme.resolve(stamp)? {
                Moment::Instant(instant) => Some((instant, i64::from(stamp.offset().unwrap_or(0)))),
                Moment::Local(time) if is_utc(column) => Some((time.and_utc(), 0)),
                _ => None,
            }
        };
        // Local time beside UTC differs by whole quarters of an hour, and so might the end of a
        // period, which only its name tells apart.
        let is_same = |&column: &usize| {
            let name = self.name(column);
            let is_universal = is_utc(column) || is_unix(column);
            let is_end = words::is_end_word(name) || letters(name).contains("end");
            let fits = |ahead: i64, east: i64| match is_universal {
                true => ahead % 900 == 0 && ahead.abs() <= 14 * 3600,
                false => ahead == east || ahead == 0,
            };
            !is_end
                && rows.iter().zip(&own).all(|(row, locals)| {
                    let Some((instant, east)) = instant(row, column) else { return false };
                    locals
                        .iter()
                        .any(|local| fits((*local - instant.naive_utc()).num_seconds(), east))
                })
        };
        let Some(column) = self.columns().find(is_same) else { return };

        let zone = given.unwrap_or(Zone::UTC);
        let is_as_given = rows.iter().zip(&own).all(|(row, locals)| {
            let meant = instant(row, column).map(|(instant, _)| instant);
            locals.iter().any(|local| match zone.resolve(*local, true) {
                Local::Once(only) => meant == Some(only),
                Local::Twice(first, second) => meant == Some(first) || meant == Some(second),
                _ => false,
            })
        });
        let was_a_series = is_unix(column) && !words::is_instant_word(self.name(column));
        if !is_as_given || was_a_series {
            self.novelty.set(Some("the column whose times have a zone is read"));
        }
        *parts = vec![(column, Role::Date)];
    }
}

/// The times of day in no zone that `text` may be, in any order of day and month.
fn local_times(text: &str) -> Vec<NaiveDateTime> {
    let schemes = [Scheme::Digits, Scheme::Order(DateOrder::Dmy), Scheme::Order(DateOrder::Mdy)];
    let stamp = Stamp::parse(text, &[]);
    let local = |scheme: Scheme| match scheme.resolve(stamp?)? {
        Moment::Local(time) => Some(time),
        _ => None,
    };
    schemes.into_iter().filter_map(local).collect()
}
