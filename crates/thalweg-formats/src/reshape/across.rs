//! Recognising a table that has its times across the columns.

use std::{collections::HashSet, mem::discriminant};

use super::labels::{self, Label};
use crate::{
    layout::{Look, words},
    table::{CellKind, Row},
    time,
};

/// A header with times in it lies within this many rows, comments aside.
const MAX_ROWS_ABOVE: usize = 100;
/// This many rows under it show what the other columns hold.
const ROWS_SEEN: usize = 50;

/// The columns that are named as times, and where each row has the rest of the time.
pub(crate) struct Across {
    pub(super) times: Vec<(usize, Label)>,
    pub(super) rest: Rest,
    /// Whether the names are bare numbers, which might be those of channels.
    pub(super) is_guess: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rest {
    /// The names are whole times.
    Nothing,
    /// The names are times of day, and the later stages find the date as in any table.
    Date,
    /// The names are the part of the date that these columns lack.
    Parts { year: usize, month: Option<usize>, day: Option<usize> },
}

impl Across {
    /// The row among the first that is such a header. Years look like data, so the usual search
    /// would not find it.
    pub(crate) fn header_among(rows: &[Row]) -> Option<(usize, Self)> {
        let candidates = rows.iter().enumerate().filter(|(_, row)| !row.has_hash);
        for (index, row) in candidates.take(MAX_ROWS_ABOVE) {
            let names: Vec<_> = row.cells().take(row.width()).collect();
            if let Some(own) = Self::of(&names, &rows[index + 1..]) {
                let is_data = index > 0 && own.is_named_by(&rows[index - 1]);
                return (!is_data).then_some((index, own));
            }
            // The data has begun. A title may have two numbers too, but no time under its own.
            let numbers = (0..names.len()).filter(|&column| Look::of(row, column).is_data());
            let goes_on = || rows.get(index + 1).is_some_and(|next| follows(row, next));
            if numbers.count() > 1 && (names.len() > 2 || goes_on()) {
                break;
            }
        }
        None
    }

    /// Between spaces, only an indent marks the place of the years in a header that has no name
    /// for them.
    pub(crate) fn name_the_years(rows: &mut [Row]) {
        let lacks_name = |pair: &[Row]| {
            let (header, first) = (&pair[0], &pair[1]);
            is_year(first.get(0))
                && header.len() > 2
                && header.len() + 1 == first.len()
                && !header.has_hash
                && header.cells().all(|name| name.starts_with(char::is_alphabetic))
                && !header.cells().any(words::is_time_word)
                && header.places()[0].start >= first.places()[0].end
        };
        if let Some(index) = rows.windows(2).take(MAX_ROWS_ABOVE).position(lacks_name) {
            let mut named = Row::default();
            named.start(rows[index].line, false);
            for name in ["year"].into_iter().chain(rows[index].cells()) {
                named.push(name, CellKind::Text);
            }
            rows[index] = named;
        }
    }

    /// Whether `above` gives each of the columns a name of its own, so that what passed for times
    /// are values under it.
    fn is_named_by(&self, above: &Row) -> bool {
        let mut names = HashSet::new();
        self.columns()
            .all(|column| Look::of(above, column) == Look::Text && names.insert(above.get(column)))
    }

    pub(crate) fn of(names: &[&str], rows: &[Row]) -> Option<Self> {
        let mut times: Vec<_> = names
            .iter()
            .enumerate()
            .filter_map(|(at, name)| Some((at, Label::of(name)?)))
            .collect();
        let kind = discriminant(&times.get(times.len() / 2)?.1);
        times.retain(|(_, label)| discriminant(label) == kind);
        let least = if matches!(times[0].1, Label::Period(_)) { 2 } else { 3 };
        if times.len() < least {
            return None;
        }
        let mut own = Self { times, rest: Rest::Nothing, is_guess: false };
        let rows: Vec<_> = rows.iter().filter(|row| own.has_values(row)).take(ROWS_SEEN).collect();
        let mostly = |column: usize, test: &dyn Fn(&str) -> bool| {
            rows.iter().filter(|row| test(row.get(column))).count() * 2 > rows.len()
        };
        let is_time =
            |cell: &str| time::is_date(cell) || cell.contains(':') && time::is_clock(cell);
        let others = own.others(names.len());
        if rows.is_empty()
            || own.columns().any(|column| mostly(column, &is_time))
            || own.is_first_row_of(names, &rows)
            || others.iter().any(|&c| is_time(names[c]) || names[c].parse::<f64>().is_ok())
        {
            return None;
        }

        let find = |test: &dyn Fn(usize) -> bool| others.iter().copied().find(|&c| test(c));
        let named = |list: &[&str]| find(&|c| list.contains(&&*words::folded(names[c])));
        let is_timely = |column: usize| words::is_time_word(names[column]);
        let year =
            find(&|c| is_timely(c) && mostly(c, &|cell| is_year(cell.trim_end_matches('*'))))
                .or_else(|| named(&["año", "ano", "année", "annee", "anno", "jaar", "år", "年"]))
                .or_else(|| find(&|c| c == 0 && is_unnamed(names[c]) && mostly(c, &is_year)));
        let month = named(&["month", "mon", "mo", "mm", "monat", "mois", "mes", "月"]);
        let day = named(&["day", "dy", "dd", "tag", "jour", "día", "dia", "日"]);
        let is_compact_date = |cell: &str| cell.len() == 8 && time::is_number_time(cell);
        let date = find(&|c| {
            mostly(c, &time::is_date) || (c == 0 || is_timely(c)) && mostly(c, &is_compact_date)
        });
        let has_clock = |cell: &str| {
            let is_midnight = cell.trim_end_matches(['0', ':']).ends_with([' ', 'T']);
            cell.contains(':') && is_time(cell) && (!is_midnight || time::is_clock(cell))
        };
        if find(&|c| mostly(c, &has_clock)).is_some() {
            return None;
        }
        let has_date = date.is_some() || year.and(month).and(day).is_some();

        own.settle_numbers(has_date, month.is_some())?;
        own.rest = match own.times[0].1 {
            Label::Period(_) if date.or(year).is_none() => Rest::Nothing,
            Label::Clock(_) if has_date => Rest::Date,
            _ if date.is_some() => return None,
            Label::Quarter(_) if month.or(day).is_none() => Rest::Parts { year: year?, month, day },
            Label::Month(_) if month.is_none() => Rest::Parts { year: year?, month, day },
            Label::Day(_) if month.is_some() && day.is_none() => {
                Rest::Parts { year: year?, month, day }
            }
            _ => return None,
        };
        Some(own)
    }

    /// Whether `names` are only the first of the `rows`, with a value that could be a year. Then a column's own
    /// times go on from its name, and the names do not from one another.
    fn is_first_row_of(&self, names: &[&str], rows: &[&Row]) -> bool {
        let across: Vec<_> = self.columns().map(|column| names[column]).collect();
        let down = |column: usize| {
            let cells = rows.iter().map(|row| row.get(column));
            [names[column]].into_iter().chain(cells).collect::<Vec<_>>()
        };
        let goes_on = |column: usize| {
            let cells = down(column);
            is_run_of_times(&cells)
                || digits_of_time(cells[0]).is_some() && cells.iter().all(|cell| *cell == cells[0])
        };
        !is_run_of_times(&across) && self.columns().any(goes_on)
    }

    /// Takes bare numbers for hours, days or months, if they are just those of a whole day, month
    /// or year.
    fn settle_numbers(&mut self, has_date: bool, has_month: bool) -> Option<()> {
        let (Label::Number(first) | Label::ShortHour(first)) = self.times[0].1 else {
            // A day's last interval may be labelled with the midnight that ends it.
            if let Some((_, Label::Clock(last @ 0))) = self.times.last_mut() {
                *last = 24 * 60;
            }
            return Some(());
        };
        self.is_guess = matches!(self.times[0].1, Label::Number(_));
        let label: fn(u32) -> Label = match (first, self.times.len()) {
            (0 | 1, 24 | 25) if has_date => |hour| Label::Clock(hour * 60),
            (1, 31) if has_month && self.is_guess => Label::Day,
            (1, 12) if self.is_guess => Label::Month,
            _ => return None,
        };
        for (expected, (_, own)) in (first..).zip(&mut self.times) {
            matches!(*own, Label::Number(n) | Label::ShortHour(n) if n == expected).then_some(())?;
            *own = label(expected);
        }
        Some(())
    }

    /// Whether the rows are of years or days. Otherwise even one named `Total` is a series.
    pub(crate) fn has_rows_of_times(&self) -> bool {
        self.rest != Rest::Nothing
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        self.times.iter().map(|(column, _)| *column)
    }

    /// The columns, of `count`, that are not named as times.
    pub(super) fn others(&self, count: usize) -> Vec<usize> {
        let is_time =
            |column: &usize| self.times.binary_search_by_key(column, |time| time.0).is_ok();
        (0..count).filter(|column| !is_time(column)).collect()
    }

    /// Whether a row has something like a number under any of the times.
    pub(crate) fn has_values(&self, row: &Row) -> bool {
        let within = self.columns().take_while(|&column| column < row.len());
        within.map(|column| row.get(column)).any(|cell| {
            let unsigned =
                cell.trim_start_matches(['-', '−', '+', '.', ',', '<', '>', '$', '€', '£']);
            unsigned.trim_start().starts_with(|c: char| c.is_ascii_digit())
        })
    }
}

/// The digits of a year, a month or a day that is written as a number.
fn digits_of_time(cell: &str) -> Option<String> {
    let Label::Period(digits) = Label::of(cell)? else { return None };
    digits.bytes().all(|byte| byte.is_ascii_digit()).then_some(digits)
}

/// Whether these are such times of one kind, that rise or fall evenly, or by ten years at most.
fn is_run_of_times(cells: &[&str]) -> bool {
    let Some(length) = digits_of_time(cells[0]).map(|digits| digits.len()) else { return false };
    let number = |cell: &&str| {
        digits_of_time(cell).filter(|digits| digits.len() == length)?.parse::<i64>().ok()
    };
    let Some(times) = cells.iter().map(number).collect::<Option<Vec<_>>>() else { return false };
    // Ten years are 10 in `2019`, 1000 in `201903`, and 100000 in `20190301`.
    let most = 10_i64.saturating_pow((length as u32).saturating_sub(3));
    let steps = || times.windows(2).map(|pair| pair[1] - pair[0]);
    let is_even = times.len() > 2 && steps().all(|step| step != 0 && step == times[1] - times[0]);
    is_even
        || steps().all(|step| (1..=most).contains(&step))
        || steps().all(|step| (-most..0).contains(&step))
}

/// Whether `next` has a time in digits under one of `row`.
fn follows(row: &Row, next: &Row) -> bool {
    let is_time = |row: &Row, column| digits_of_time(row.get(column)).is_some();
    (0..row.width()).any(|column| is_time(row, column) && is_time(next, column))
}

pub(super) fn is_year(cell: &str) -> bool {
    cell.len() == 4 && cell.parse::<u32>().is_ok_and(|year| (1000..=2200).contains(&year))
}

pub(super) fn is_unnamed(name: &str) -> bool {
    name.is_empty() || name.strip_prefix("column ").is_some_and(|n| n.parse::<u32>().is_ok())
}

/// The month that a cell gives by number or by name.
pub(super) fn month_in(cell: &str) -> Option<u32> {
    cell.parse().ok().or_else(|| labels::month(cell))
}
