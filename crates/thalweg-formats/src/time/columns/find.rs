//! Finding the columns of the time from their names and their first cells.

use std::cell::Cell;

use super::{
    Format, Layout, Result, Role, Row, Scheme, Stamp, Vendor,
    clock::{is_hour_ending, is_time_of_day},
    is_clock, is_date, is_date_and_time, parse_with, without_midnight, words,
};

/// Names of the columns that hold one number of a time. `mm` is either, by where it stands.
const PART_NAMES: [(Role, &[&str]); 12] = [
    (
        Role::Year,
        &["year", "yr", "yy", "yyyy", "jahr", "année", "año", "jaar", "år", "anno", "ano", "vuosi"],
    ),
    (
        Role::Quarter,
        &["quarter", "qtr", "quartal", "trimestre", "trimester", "kwartaal", "kvartal"],
    ),
    (Role::Week, &["week", "wk", "woche", "kw", "semaine", "semana", "settimana", "vecka"]),
    (Role::Millisecond, &["ms", "msec", "millisecond", "milliseconds"]),
    (Role::Fraction, &["time(fract.sec)", "fraction"]),
    (
        Role::Month,
        &[
            "month", "mon", "mo", "mm", "monat", "mois", "mes", "maand", "månad", "måned", "mese",
            "mês", "kk",
        ],
    ),
    (Role::Day, &["day", "dy", "dd", "da", "tag", "jour", "día", "dia", "dag", "giorno", "pv"]),
    (Role::DayOfYear, &["doy", "dayofyear", "day_of_year", "jday", "julianday"]),
    (Role::HourMinute, &["hhmm", "hrmn", "hourminute", "hour_minute"]),
    (Role::Hour, &["hour", "hr", "hh", "stunde", "heure", "hora", "time", "uur", "ora", "timme"]),
    (Role::Minute, &["minute", "min", "mn", "mi", "mm", "minuto", "minuut", "minut"]),
    (Role::Second, &["second", "sec", "ss", "sekunde", "seconde", "segundo"]),
];

/// The names for a column that gives `role` to the time.
pub(super) fn names_for(role: Role) -> &'static [&'static str] {
    PART_NAMES.iter().find(|(of, _)| *of == role).map_or(&[], |(_, names)| names)
}

pub(super) type Parts = Vec<(usize, Role)>;

pub(super) struct Finder<'a> {
    pub(super) layout: &'a Layout,
    pub(super) format: Option<&'a Format>,
    pub(super) vendor: &'a Vendor,
    /// A choice that earlier versions did not make, and that changes the times.
    pub(super) novelty: Cell<Option<&'static str>>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(layout: &'a Layout, format: Option<&'a Format>, vendor: &'a Vendor) -> Self {
        Self { layout, format, vendor, novelty: Cell::new(None) }
    }

    pub(super) fn name(&self, column: usize) -> &'a str {
        self.layout.columns.name(column)
    }

    /// The columns that `--time` names, with what each gives.
    pub(super) fn named(&self, wanted: &str) -> Result<Parts> {
        let names = &self.layout.columns;
        // A header may hold a comma itself.
        let columns = match names.find("--time", wanted) {
            Ok(column) => vec![column],
            Err(_) => {
                wanted.split(',').map(|one| names.find("--time", one)).collect::<Result<_>>()?
            }
        };
        let mut parts = Parts::new();
        for &column in &columns {
            let role = match self.format {
                Some(Format::Pattern(_)) if !parts.is_empty() => Role::Suffix,
                Some(Format::Pattern(_)) => Role::Date,
                _ if columns.len() == 1 => Role::Date,
                _ => self.role_after(&parts, column),
            };
            parts.push((column, role));
        }
        parts.sort_by_key(|(_, role)| *role);
        Ok(parts)
    }

    fn role_after(&self, earlier: &Parts, column: usize) -> Role {
        let has = |role| earlier.iter().any(|(_, taken)| *taken == role);
        let by_name = PART_NAMES
            .iter()
            .map(|(role, _)| *role)
            .find(|&role| !has(role) && self.is_named(column, role));
        let role = match (by_name, earlier.last()) {
            _ if self.mostly(column, is_time_of_day) => Role::Clock,
            _ if !earlier.is_empty() && self.holds_dotted_clocks(column) => Role::DottedClock,
            (_, Some((_, Role::Date | Role::Day | Role::DayOfYear)))
                if self.holds_hhmmss(column) =>
            {
                Role::Hour
            }
            _ if is_hour_ending(self.name(column)) && !earlier.is_empty() => Role::Hour,
            _ if self.is_named(column, Role::Fraction) => Role::Fraction,
            _ if self.mostly(column, is_date) || self.largest(column) > 9999 => Role::Date,
            (Some(role), _) => role,
            (_, None) => Role::Year,
            (_, Some((_, Role::Year))) if self.largest(column) > 12 => Role::DayOfYear,
            (_, Some((_, Role::Year))) => Role::Month,
            _ if !self.mostly(column, |cell| cell.parse::<f64>().is_ok()) => Role::Suffix,
            (_, Some((_, Role::Month))) => Role::Day,
            (_, Some((_, Role::Date | Role::Day | Role::DayOfYear))) => Role::Hour,
            (_, Some((_, Role::Hour))) => Role::Minute,
            (_, Some(_)) => Role::Second,
        };
        if role == Role::Hour && self.holds_decimal_hours(column) {
            return Role::DecimalHour;
        }
        self.refined(column, role)
    }

    pub(super) fn refined(&self, column: usize, role: Role) -> Role {
        if matches!(role, Role::Hour | Role::HourMinute) && self.holds_hhmmss(column) {
            if self.largest(column) <= 2400 {
                self.novelty.set(Some("a time of day of six digits ends in its seconds"));
            }
            return Role::HourMinuteSecond;
        }
        let is_long = |cell: &str| cell.len() > 2 && !cell.contains(['.', 'X', '*']);
        let is_long = self.cells(column).any(is_long);
        if role == Role::Hour && is_long { Role::HourMinute } else { role }
    }

    pub(super) fn unaided(&self) -> Option<(Parts, &'static str)> {
        let (mut parts, reason) = match (self.best_whole_column(), self.calendar_parts()) {
            (Some(column), parts)
                if parts.len() < 2 || self.mostly(column, |cell| self.is_text_time(cell)) =>
            {
                (vec![(column, Role::Date)], "its cells read as times")
            }
            (_, parts) if !parts.is_empty() => (parts, "their names"),
            _ => return None,
        };
        if self.is_day_alone(&parts) {
            self.add_time_of_day(&mut parts);
        }
        Some((parts, reason))
    }

    /// Whether `parts` give a whole date and no time of day.
    pub(super) fn is_day_alone(&self, parts: &Parts) -> bool {
        let has_clock = |cell: &str| match self.format {
            Some(Format::Pattern(pattern)) => parse_with(pattern, cell).is_some(),
            _ => {
                let is_long = cell.len() > 8 && !is_date(cell) && !cell.ends_with("-00");
                is_long || is_date_and_time(without_midnight(cell))
            }
        };
        let (last, role) = parts[parts.len() - 1];
        matches!(role, Role::Day | Role::DayOfYear)
            || role == Role::Date && !self.cells(last).any(has_clock)
    }

    /// The column that is likeliest to hold the date, or the whole time.
    fn best_whole_column(&self) -> Option<usize> {
        let is_named = |column| words::is_time_word(self.layout.columns.name(column));
        let is_number_time = |cell: &str| {
            Stamp::parse(cell, &[]).is_some_and(|stamp| match self.format {
                Some(Format::Scheme(scheme)) => scheme.resolve(stamp).is_some(),
                _ => Scheme::fits_some_number(stamp),
            })
        };
        // Blank cells are an error on their own lines, and do not count against their column.
        let is_date = |cell: &str| self.is_text_time(cell) && !is_time_of_day(cell);
        let is_sparse = |column| {
            words::is_plain_time_word(self.layout.columns.name(column))
                && self.cells(column).any(|cell| !cell.is_empty())
                && self
                    .cells(column)
                    .all(|cell| cell.is_empty() || is_date(cell) || is_number_time(cell))
        };
        // A number is taken for a time only under a name for one, or if it is long and comes first.
        let may_be_number =
            |column| is_named(column) || column == 0 && self.largest(0) >= 10_000_000;
        let mut candidates: Vec<_> = (self.columns())
            .filter(|&column| {
                self.mostly(column, is_date)
                    || may_be_number(column) && self.mostly(column, is_number_time)
            })
            .collect();
        if candidates.is_empty() {
            candidates.extend(self.columns().find(|&column| is_sparse(column)));
        }
        // The date of the download, say, is the same in every row.
        let varies =
            |column| self.cells(column).any(|cell| Some(cell) != self.cells(column).next());
        let has_clock_beside = |column| self.mostly(column + 1, is_time_of_day);
        let rank = |&column: &usize| {
            let is_text = self.mostly(column, |cell| self.is_text_time(cell));
            let is_precise = is_text || self.largest(column) >= 10_000_000;
            (
                !(varies(column) || has_clock_beside(column)),
                !is_precise,
                !words::is_plain_time_word(self.layout.columns.name(column)),
                !is_named(column),
            )
        };
        let best = candidates.iter().copied().min_by_key(rank)?;
        let best = self.start_for(best, candidates.iter().copied().filter(|&c| !rank(&c).0));
        // Given both a date and that date with its time, take the latter.
        let extends = |&column: &usize| {
            let rows = &self.layout.sample;
            rows.iter().all(|row| row.get(column).starts_with(row.get(best)))
                && rows.iter().any(|row| row.get(column) != row.get(best))
        };
        Some(candidates.iter().copied().find(extends).unwrap_or(best))
    }

    /// `column`, unless it is the end of a period whose start is among `others`.
    pub(super) fn start_for(
        &self,
        column: usize,
        mut others: impl Iterator<Item = usize>,
    ) -> usize {
        let name = |column| self.layout.columns.name(column);
        let is_end = words::is_end_word(name(column));
        others.find(|&other| is_end && words::is_start_word(name(other))).unwrap_or(column)
    }

    fn is_text_time(&self, cell: &str) -> bool {
        is_date(cell)
            || cell.len() == 10 && cell.ends_with("-00") && is_date(&cell.replace("-00", "-01"))
            || matches!(self.format, Some(Format::Pattern(pattern)) if parse_with(pattern, cell).is_some())
    }

    /// Columns named as the year, then the month and day or the day of the year.
    fn calendar_parts(&self) -> Parts {
        if let Some(parts) = self.columns().find_map(|year| self.lettered_parts(year)) {
            return parts;
        }
        let mut parts = Parts::new();
        let Some(year) = self.part(Role::Year, 9999, |_| true) else { return parts };
        parts.push(year);
        // Further off, "mm" is likelier to be rain.
        let near = |column: usize| {
            let name = words::folded(self.layout.columns.name(column));
            column.abs_diff(year.0) <= 2 || ["month", "day", "quarter"].contains(&&*name)
        };
        if let Some(month) = self.part(Role::Month, 12, near) {
            parts.push(month);
            parts.extend(self.part(Role::Day, 31, near));
        } else if let Some(period) =
            self.part(Role::Quarter, 4, near).or_else(|| self.part(Role::Week, 53, near))
        {
            parts.push(period);
        } else if let Some(column) = self.columns().find(|&c| near(c) && self.holds_periods(c)) {
            self.novelty.set(Some("the month or quarter beside the year is read"));
            parts.push((column, Role::Month));
        } else {
            let day = self.part(Role::Day, 366, near).map(|(column, _)| (column, Role::DayOfYear));
            parts.extend(self.part(Role::DayOfYear, 366, |_| true).or(day));
        }
        parts
    }

    /// `Q1` or `M01`, under a name such as `period`. Under any other they may be the names of things.
    fn holds_periods(&self, column: usize) -> bool {
        let is_period = |cell: &str| {
            cell.starts_with(char::is_alphabetic)
                && cell.len() <= 3
                && is_date(&format!("2000-{cell}"))
        };
        (words::is_time_word(self.name(column)) || self.is_named(column, Role::Quarter))
            && self.mostly(column, is_period)
    }

    /// `Year, m, d`. One letter names a part only in its place among the others.
    fn lettered_parts(&self, year: usize) -> Option<Parts> {
        let has_letters = self.is_letter(year + 1, "m") && self.is_letter(year + 2, "d");
        let is_date = has_letters && (self.is_named(year, Role::Year) || self.is_letter(year, "y"));
        is_date.then(|| (year..).zip([Role::Year, Role::Month, Role::Day]).collect())
    }

    /// Whether a column of numbers is named by this letter, perhaps for the second time.
    pub(super) fn is_letter(&self, column: usize, letter: &str) -> bool {
        self.name(column).trim_end_matches(" (2)").eq_ignore_ascii_case(letter)
            && self.mostly(column, |cell| cell.parse::<u16>().is_ok())
    }

    /// The first column that is named for `role`, is `allowed`, and holds whole numbers up to
    /// `most`.
    pub(super) fn part(
        &self,
        role: Role,
        most: u64,
        allowed: impl Fn(usize) -> bool,
    ) -> Option<(usize, Role)> {
        let fits = |cell: &str| match cell.strip_suffix(".0").unwrap_or(cell).parse::<u64>() {
            Ok(number) => number <= most,
            Err(_) if matches!(role, Role::Second | Role::Fraction) => cell.parse::<f64>().is_ok(),
            Err(_) => role == Role::Month && is_date(&format!("{cell} 2000")),
        };
        let found =
            self.columns().find(|&c| allowed(c) && self.is_named(c, role) && self.mostly(c, fits));
        found.map(|column| (column, role))
    }

    /// A second column of the same name as the time's, and the first row in which they differ. The
    /// values beside it are then a table of their own.
    pub(super) fn rival(&self, column: usize) -> Option<(usize, &Row)> {
        let stem = |column| {
            let name = words::folded(self.layout.columns.name(column));
            name.trim_end_matches(|c: char| !c.is_alphabetic()).to_owned()
        };
        let (own, last) = (stem(column), self.columns().end - 1);
        let is_rival = |&other: &usize| {
            other.abs_diff(column) > 1
                && other < last
                && stem(other) == own
                && words::is_time_word(&own)
        };
        self.columns().filter(is_rival).find_map(|other| {
            let differs = |row: &&Row| {
                let (own, cell) = (row.get(column), row.get(other));
                !cell.is_empty() && cell != own && is_clock(cell) == is_clock(own)
            };
            Some((other, self.layout.sample.iter().find(differs)?))
        })
    }

    pub(super) fn is_named(&self, column: usize, role: Role) -> bool {
        // Without units in brackets, or the number that tells a repeated name apart.
        let name = words::folded(self.layout.columns.name(column));
        let bare = name.split(['(', '[']).next().unwrap_or_default();
        names_for(role).contains(&bare) || names_for(role).contains(&&*name)
    }

    pub(super) fn columns(&self) -> std::ops::Range<usize> {
        0..self.layout.columns.names().len()
    }

    pub(super) fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.layout.sample.iter().map(move |row| row.get(column))
    }

    /// Whether at least half of a column's first cells pass `test`.
    pub(super) fn mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        let passing = self.cells(column).filter(|cell| test(cell)).count();
        passing > 0 && passing * 2 >= self.layout.sample.len()
    }

    pub(super) fn largest(&self, column: usize) -> u64 {
        let whole = |cell: &str| cell.split('.').next()?.parse().ok();
        self.cells(column).filter_map(whole).max().unwrap_or(0)
    }
}
