//! Saying which columns would make the time, where they are not taken unasked.

use std::collections::HashSet;

use super::{
    Error, Quoted, Result, Role, TimeColumns,
    clock::{is_hhmmss, is_time_of_day},
    find::{Finder, Parts},
    is_date, listed, words,
};
use crate::layout::Columns;

/// The option that names these columns, ready to paste.
pub(super) fn time_option(names: &Columns, columns: impl Iterator<Item = usize>) -> String {
    // A comma in a name would part it, and a shell would expand the others.
    let spell = |column: usize| match names.name(column) {
        name if name.len() > 24 || name.contains([',', '$', '`', '!']) => (column + 1).to_string(),
        name => name.to_owned(),
    };
    format!("--time {:?}", columns.map(spell).collect::<Vec<_>>().join(","))
}

impl TimeColumns {
    /// What to try where no row's time can be read.
    pub(crate) fn advice_on_format(&self) -> &'static str {
        match self.parts[..] {
            [(_, Role::Year), (_, Role::Week)] => {
                "if these are ISO weeks, give --time with both columns and --time-format \"%G %V\""
            }
            _ => {
                "give --time-format with a pattern such as \"%d/%m/%Y %H:%M\", or other columns with --time"
            }
        }
    }

    /// The option that names the time's columns, and `other` with them.
    pub(crate) fn option_with(&self, other: Option<usize>, names: &Columns) -> String {
        let own = self.parts.iter().filter(|(_, role)| *role != Role::Zone);
        time_option(names, own.map(|(column, _)| *column).chain(other))
    }
}

impl Finder<'_> {
    pub(super) fn no_time_column(&self) -> Error {
        let names = self.layout.columns.names();
        if let Some(run) = self.columns().find_map(|column| self.run_from(column)) {
            return self.ask_about_run(&run);
        }
        if let Some(error) = self.columns().find_map(|column| self.ask_about_date(column)) {
            return error;
        }
        let named = names.iter().position(|name| words::is_time_word(name));
        let Some((column, row)) = named.zip(self.layout.sample.first()) else {
            let names = listed(names);
            return Error::File(format!("no column holds times; name one with --time: {names}"));
        };
        let cell = row.get(column);
        let name = Quoted(&names[column]);
        let problem = if is_time_of_day(cell) {
            format!(
                "column {name} holds times of day, and no column holds their dates; give --time \
                 with the columns of the date and then this one"
            )
        } else {
            let is_serial =
                cell.parse().is_ok_and(|days: f64| (10_000.0..80_000.0).contains(&days));
            let format = if is_serial {
                " excel if it is a spreadsheet's count of days"
            } else {
                " with a pattern such as \"%b-%y\" or \"%d/%m/%Y %H:%M\""
            };
            format!(
                "cannot read {} in column {name} as a time; give --time-format{format}, or \
                 another column with --time",
                Quoted(cell)
            )
        };
        Error::at(row.line, problem)
    }

    /// Gives the options for a column of weeks, or of dates as digits under no name for a date.
    fn ask_about_date(&self, column: usize) -> Option<Error> {
        let names = &self.layout.columns;
        let all = |column, test: &dyn Fn(&str) -> bool| self.cells(column).all(test);
        let is_week = |cell: &str| {
            let parts = cell.split_once("-W");
            parts.is_some_and(|(year, week)| {
                year.parse::<u16>().is_ok() && week.parse::<u8>().is_ok()
            })
        };
        let is_day = |cell: &str| {
            cell.len() == 8 && chrono::NaiveDate::parse_from_str(cell, "%Y%m%d").is_ok()
        };
        let is_digits = |cell: &str| cell.len() == 4 && is_hhmmss(&format!("{cell}00"));
        let line = self.layout.sample.first()?.line;
        let (what, options) = if all(column, &is_week) {
            let time = time_option(names, [column].into_iter());
            ("ISO weeks", format!("{time} --time-format \"%G-W%V\""))
        } else if !all(column, &is_day) {
            return None;
        } else if all(column + 1, &is_digits)
            || self.holds_hhmmss(column + 1)
            || self.mostly(column + 1, is_time_of_day)
        {
            ("dates, and the next their times of day", time_option(names, column..column + 2))
        } else {
            ("dates", time_option(names, [column].into_iter()))
        };
        let name = Quoted(names.name(column));
        Some(Error::at(line, format!("column {name} seems to hold {what}; if so, give {options}")))
    }

    /// Refuses a year or a month whose rows have the rest of a date beside it, under unknown names.
    pub(super) fn check_whole_date(&self, parts: &Parts) -> Result<()> {
        let own: Vec<_> = parts.iter().map(|(column, _)| *column).collect();
        let has = |role| parts.iter().any(|part| part.1 == role);
        let lacks_day = !has(Role::Day) && !has(Role::DayOfYear);
        let needs_day = |run: &[usize]| has(Role::Clock) || self.repeat(&own) && !self.repeat(run);
        match self.run_from(own[0]) {
            Some(run) if lacks_day && needs_day(&run) => Err(self.ask_about_run(&run)),
            _ => Ok(()),
        }
    }

    fn ask_about_run(&self, run: &[usize]) -> Error {
        let names = &self.layout.columns;
        let problem = format!(
            "columns {} seem to hold the year, the month and so on, but are not named so; if they \
             do, give {}",
            listed(run.iter().map(|&column| names.name(column))),
            time_option(names, run.iter().copied())
        );
        Error::at(self.layout.first_line, problem)
    }

    /// The columns from `year` on, if their cells could be a year, a month, a day and a time of day.
    pub(super) fn run_from(&self, year: usize) -> Option<Vec<usize>> {
        let holds = |column, range: std::ops::RangeInclusive<u32>| {
            self.cells(column).all(|cell| cell.parse().is_ok_and(|number| range.contains(&number)))
        };
        let has_month = |column| {
            holds(column, 1..=12) || self.cells(column).all(|cell| is_date(&format!("{cell} 2000")))
        };
        if !(holds(year, 1500..=2199) && has_month(year + 1) && holds(year + 2, 1..=31)) {
            return None;
        }
        let mut run = vec![year, year + 1, year + 2];
        if self.mostly(year + 3, is_time_of_day) {
            run.push(year + 3);
            return Some(run);
        }
        // Small whole numbers may as well be readings, unless the rows need them to differ.
        for (column, most) in (year + 3..).zip([24, 59, 59]) {
            if !self.repeat(&run) || !holds(column, 0..=most) {
                break;
            }
            run.push(column);
        }
        Some(run)
    }

    /// Whether two of the first rows are alike in all these columns.
    pub(super) fn repeat(&self, columns: &[usize]) -> bool {
        let mut seen = HashSet::new();
        let mut rows = self.layout.sample.iter();
        !rows.all(|row| seen.insert(columns.iter().map(|&c| row.get(c)).collect::<Vec<_>>()))
    }
}
