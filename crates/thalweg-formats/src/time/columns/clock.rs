//! Finding the time of day that goes with a column of dates.

use super::{
    Error, Notes, Quoted, Result, Role,
    advice::time_option,
    find::{Finder, Parts},
    is_clock,
    mentions::letters,
    without_dummy_date, words,
};
use crate::{Zone, number};

const CLOCK_IS_READ: &str = "the column with the time of day is read";
/// Names that mean the time of day and nothing else.
const PLAIN_NAMES: [&str; 10] =
    ["time", "zeit", "uhrzeit", "tijd", "tid", "heure", "hora", "ora", "klo", "kl"];

pub(super) fn is_time_of_day(cell: &str) -> bool {
    is_clock(without_dummy_date(cell))
}

/// Whether `name` is for hours that are known by their ends, from 1 to 24. `He` is a gas.
pub(super) fn is_hour_ending(name: &str) -> bool {
    let letters = letters(name);
    name == "HE" || ["hourend", "hrend", "endinghour"].iter().any(|stem| letters.contains(stem))
}

/// Whether `cell` is the digits of a time of day with its seconds, as `140530` and `90530` are.
pub(super) fn is_hhmmss(cell: &str) -> bool {
    let fits = |n: u32| n <= 240_000 && n / 100 % 100 < 60 && n % 100 < 60;
    cell.len() <= 6 && cell.bytes().all(|b| b.is_ascii_digit()) && cell.parse().is_ok_and(fits)
}

/// The hour and minute of `13`, `13.5` or `13.75`. Any finer fraction might be minutes.
pub(super) fn decimal_hour(cell: &str) -> Option<(u8, u8)> {
    let (hour, fraction) = cell.split_once(['.', ',']).unwrap_or((cell, ""));
    let quarter =
        ["", "25", "5", "75"].iter().position(|q| *q == fraction.trim_end_matches('0'))?;
    Some((hour.parse().ok().filter(|&hour| hour <= 24)?, quarter as u8 * 15))
}

/// Whether `name` has a word for the time of day in it, in one of many languages.
fn has_clock_word(name: &str) -> bool {
    const STEMS: &str = "time zeit tijd tid heure hora orario klo aika czas godz čas saat время \
                         時刻 時間 时间 clock uhr hhmm";
    let letters = letters(name);
    STEMS.split(' ').any(|stem| letters.contains(stem))
}

/// Whether `name` is for a length of time, or for when something happened on the row's day.
fn is_of_something_else(name: &str) -> bool {
    const STEMS: &str = "sunrise sunset moon dawn dusk noon aufgang untergang duration dauer durée \
                         duración duur length länge elapsed uptime runtime pace daylight sunshine";
    let letters = letters(name);
    words::is_time_of_something(name) || STEMS.split(' ').any(|stem| letters.contains(stem))
}

impl Finder<'_> {
    pub(super) fn add_time_of_day(&self, parts: &mut Parts) {
        if let Some(column) = self.vendors_clock(parts[0].0) {
            return parts.push((column, Role::ClockIfKnown));
        }
        let last = parts.iter().map(|(column, _)| *column).max().unwrap_or(0);
        let name = |column| self.layout.columns.name(column);
        // A column of clock times that is named otherwise may be the sunrise.
        let is_time = |&column: &usize| {
            let is_unnamed = name(column).starts_with("column ") && column == last + 1;
            let is_named = (words::is_time_word(name(column))
                || is_hour_ending(name(column))
                || words::is_start_word(name(column)))
                && !words::is_time_of_something(name(column));
            // However many rows lack it, the others' time of day must not be lost.
            let is_sparse = words::is_plain_time_word(name(column))
                && self.cells(column).any(is_time_of_day)
                && self.mostly(column, |cell| cell.is_empty() || is_time_of_day(cell));
            is_sparse || self.mostly(column, is_time_of_day) && (is_unnamed || is_named)
        };
        if let Some(column) = self.columns().filter(is_time).min_by_key(|&column| {
            (
                is_hour_ending(name(column)),
                !words::is_time_word(name(column)),
                column.abs_diff(last),
            )
        }) {
            let column = self.start_for(column, self.columns().filter(is_time));
            let is_bare = |cell: &str| cell.ends_with(['a', 'p', 'A', 'P']);
            if self.cells(column).any(is_bare) {
                self.novelty.set(Some(CLOCK_IS_READ));
            }
            return self.add_clock(parts, column);
        }
        let free = || self.columns().filter(|column| parts.iter().all(|part| part.0 != *column));
        if let Some(column) = free().find(|&column| self.holds_dotted_clocks(column)) {
            self.novelty.set(Some(CLOCK_IS_READ));
            return parts.push((column, Role::DottedClock));
        }
        let date: Vec<_> = parts.iter().map(|(column, _)| *column).collect();
        let is_decimal = |&c: &usize| self.is_named(c, Role::Hour) && self.holds_decimal_hours(c);
        // Once a day, they may as well be hours of sunshine.
        if let Some(column) = free().find(is_decimal).filter(|_| self.repeat(&date)) {
            self.novelty.set(Some(CLOCK_IS_READ));
            return parts.push((column, Role::DecimalHour));
        }
        let is_hour = |cell: &str| cell.parse::<u8>().is_ok_and(|hour| hour <= 25);
        let ending = free().find(|&c| is_hour_ending(name(c)) && self.mostly(c, is_hour));
        let follows_letters = self.is_letter(last, "d") && self.is_letter(last + 1, "h");
        let unnamed = follows_letters.then_some(last + 1).or(ending).map(|hour| (hour, Role::Hour));
        let anywhere =
            |role| self.part(role, 2400, |column| parts.iter().all(|part| part.0 != column));
        let named = anywhere(Role::HourMinute).or_else(|| anywhere(Role::Hour)).or(unnamed);
        let Some((hour, role)) = named.or_else(|| self.bare_clock(parts, last + 1)) else { return };
        let role = self.refined(hour, role);
        parts.push((hour, role));
        let next = |column: usize, role, most, letter| {
            let is_lettered = follows_letters && self.is_letter(column, letter);
            self.part(role, most, |other| other == column).or(is_lettered.then_some((column, role)))
        };
        if role == Role::Hour
            && let Some(minute) = next(hour + 1, Role::Minute, 59, "m")
        {
            parts.push(minute);
            parts.extend(next(hour + 2, Role::Second, 60, "s"));
        }
    }

    /// The column after the date, if it holds hours or the likes of `1405` under a less usual name:
    /// `Tijd`, `hour_utc`, or a zone alone.
    fn bare_clock(&self, date: &Parts, column: usize) -> Option<(usize, Role)> {
        let letters = letters(self.name(column));
        let bare = ["utc", "gmt", "lst", "local"]
            .iter()
            .fold(letters, |rest, zone| rest.replace(zone, ""));
        let is_zone = self.name(column).len() > 2 && self.name(column).parse::<Zone>().is_ok();
        let date: Vec<_> = date.iter().map(|(column, _)| *column).collect();
        let is_named = ["hour", "hr", "hhmm", "hhmmss"]
            .into_iter()
            .chain(PLAIN_NAMES)
            .any(|name| name == bare)
            || is_zone && self.repeat(&date) && !self.repeat(&[&date[..], &[column]].concat());
        let is_digits = |cell: &str| cell.parse::<u16>().is_ok_and(|n| n <= 2400 && n % 100 < 60);
        if !is_named || !self.cells(column).all(is_digits) && !self.holds_hhmmss(column) {
            return None;
        }
        self.novelty.set(Some(CLOCK_IS_READ));
        let has_minutes = self.largest(column) > 25;
        Some((column, if has_minutes { Role::HourMinute } else { Role::Hour }))
    }

    /// `140530`. One cell of six digits shows it, since five may be the seconds since midnight.
    pub(super) fn holds_hhmmss(&self, column: usize) -> bool {
        self.mostly(column, is_hhmmss) && self.cells(column).any(|c| c.len() == 6 && is_hhmmss(c))
    }

    /// Hours with a fraction that cannot be minutes, as that of `14.5` and `14.75` cannot.
    pub(super) fn holds_decimal_hours(&self, column: usize) -> bool {
        let is_sure = |cell: &str| [".5", ",5", "75"].iter().any(|end| cell.ends_with(end));
        self.cells(column).all(|cell| decimal_hour(cell).is_some())
            && self.cells(column).any(is_sure)
    }

    /// `0830` or `083000` under a name that has to do with time. No measurement starts with a zero.
    fn holds_padded_clocks(&self, column: usize) -> bool {
        let name = self.name(column);
        let is_padded = |cell: &str| match cell.len() {
            4 => is_hhmmss(&format!("{cell}00")),
            6 => is_hhmmss(cell),
            _ => false,
        };
        let is_named = has_clock_word(name) || name.len() > 1 && name.parse::<Zone>().is_ok();
        is_named
            && !is_of_something_else(name)
            && self.cells(column).all(is_padded)
            && self.cells(column).any(|cell| cell.starts_with('0'))
            && self.cells(column).any(|cell| cell.contains(|c| c != '0'))
    }

    /// The column that a maker's files have for the time of day, where that is known.
    fn vendors_clock(&self, date: usize) -> Option<usize> {
        let usual = self.layout.columns.named(self.vendor.clock_column?);
        usual.or_else(|| {
            let stem = self.name(date).strip_suffix("_dt")?;
            let column = self.layout.columns.named(&format!("{stem}_tm"))?;
            let has_times = self.cells(column).any(|cell| !cell.is_empty());
            self.novelty.set(has_times.then_some(CLOCK_IS_READ));
            Some(column)
        })
    }

    /// `14.30` and `14h30`, under a name for a time. `14.25` and `14.50` may be hours with a fraction.
    pub(super) fn holds_dotted_clocks(&self, column: usize) -> bool {
        let is_dotted = |cell: &str| {
            let mut parts = cell.split(['.', 'h', 'H']).skip(1);
            parts.all(|part| part.len() == 2) && is_clock(&cell.replace(['.', 'h', 'H'], ":"))
        };
        let is_fraction = |cell: &str| [".00", ".25", ".50"].iter().any(|end| cell.ends_with(end));
        PLAIN_NAMES.contains(&&*letters(self.name(column)))
            && self.cells(column).all(is_dotted)
            && !self.cells(column).all(|cell| cell.len() < 6 && is_fraction(cell))
    }

    /// Takes a column of times of day whose name is not known for the rows' own, or asks. Returns the
    /// names of those that are plainly of something else.
    pub(super) fn settle_other_clocks(
        &self,
        parts: &mut Parts,
        notes: &mut Notes,
    ) -> Result<Vec<String>> {
        let has_day = self.is_day_alone(parts);
        if !has_day && parts.iter().any(|(_, role)| *role == Role::Date || *role > Role::Month) {
            return Ok(Vec::new());
        }
        // A day's total of `00:00`, say, changes no time whether it is taken or not.
        let holds_clocks = |&column: &usize| {
            let filled = self.cells(column).filter(|cell| !number::is_missing(cell)).count();
            let clocks = || self.cells(column).filter(|cell| is_time_of_day(cell));
            let has_clocks = clocks().count() * 2 > filled
                && clocks().any(|cell| cell.contains(|c| ('1'..='9').contains(&c)));
            has_clocks || has_day && self.holds_padded_clocks(column)
        };
        let free = self.columns().filter(|column| parts.iter().all(|part| part.0 != *column));
        let (others, open): (Vec<_>, Vec<_>) =
            free.filter(holds_clocks).partition(|&column| is_of_something_else(self.name(column)));
        let others = others.into_iter().map(|column| self.name(column).to_owned()).collect();
        let Some(&first) = open.first() else { return Ok(others) };

        let date: Vec<_> = parts.iter().map(|(column, _)| *column).collect();
        let named: Vec<_> =
            open.iter().copied().filter(|&c| has_clock_word(self.name(c))).collect();
        let follows_date = |column: usize| date.iter().any(|own| own + 1 == column);
        let chosen = match (&named[..], &open[..]) {
            (&[only], _) => Some(only),
            ([], &[only]) if follows_date(only) || self.repeat(&date) => Some(only),
            _ => None,
        };
        let names = &self.layout.columns;
        let without = time_option(names, date.iter().copied());
        if let Some(column) = chosen.filter(|&c| has_day && self.mostly(c, is_time_of_day)) {
            if named.is_empty() && !self.repeat(&date) {
                notes.warn(format!(
                    "column {} is taken for the rows' time of day; if it is not, give {without}",
                    Quoted(self.name(column))
                ));
            }
            self.add_clock(parts, column);
            self.novelty.set(Some(CLOCK_IS_READ));
            return Ok(Vec::new());
        }
        let column = named.first().copied().unwrap_or(first);
        let row = self.layout.sample.iter().find(|row| is_time_of_day(row.get(column)));
        let line = row.map_or(self.layout.first_line, |row| row.line);
        let with = match has_day {
            true => time_option(names, date.iter().copied().chain([column])),
            false => "--time with the columns of the whole date and then this one".to_owned(),
        };
        let problem = format!(
            "column {} holds times of day, which may be the rows' own; if they are, give {with}, \
             and if not, {without}",
            Quoted(self.name(column))
        );
        Err(Error::at(line, problem))
    }

    /// Adds a column of times of day, with what stands beside it to complete them.
    fn add_clock(&self, parts: &mut Parts, column: usize) {
        parts.push((column, Role::Clock));
        if self.mostly(column + 1, |cell| ["am", "pm"].contains(&&*cell.to_lowercase())) {
            parts.push((column + 1, Role::Suffix));
        } else if self.mostly(column, |cell| cell.matches(':').count() == 2 && cell.len() <= 8) {
            let beside = |role| self.part(role, 999, |other| other == column + 1);
            parts.extend(beside(Role::Millisecond).or_else(|| beside(Role::Fraction)));
        }
    }
}
