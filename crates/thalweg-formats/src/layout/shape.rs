//! What most rows of data look like, and how well a row would name their columns.

use std::collections::HashMap;

use super::{Look, columns::header_cells, words};
use crate::{table::Row, time};

/// The most rows that may lie between a header and its data, blank ones aside.
pub(super) const MAX_ROWS_UNDER_HEADER: usize = 8;

/// What most rows of data look like.
pub(super) struct Shape {
    /// The column of dates, or failing that, the column of numbers that is likeliest the time.
    pub(super) key: usize,
    pub(super) key_look: Look,
    /// Whether the key is numbers that can be times.
    has_number_times: bool,
    /// Whether each column is mostly numbers.
    pub(super) numeric: Vec<bool>,
    /// Whether the rows of data write their numbers with units.
    has_units: bool,
}

impl Shape {
    pub(super) fn of(rows: &[Row]) -> Option<Self> {
        let looks =
            |row: &Row| (0..row.width()).map(|column| Look::of(row, column)).collect::<Vec<_>>();
        let is_legend = |row: &Row| {
            row.get(0).contains('=') && row.cells().skip(1).any(|cell| cell.contains('='))
        };
        let rows: Vec<_> = rows.iter().filter(|row| !row.has_hash && !is_legend(row)).collect();
        let weight = |looks: &[Look]| looks.iter().filter(|look| look.is_data()).count();
        let mut data: Vec<_> = rows.iter().copied().map(looks).collect();
        // A title's "Serial, 1234" has one such cell, and a row of data seldom has so few.
        let least = if data.iter().any(|looks| weight(looks) > 1) { 2 } else { 1 };
        let is_weighty =
            |looks: &Vec<Look>| weight(looks) >= least && looks.len() > 1 || looks == &[Look::Date];
        data.retain(is_weighty);

        let mut votes: HashMap<(usize, bool), usize> = HashMap::new();
        for looks in &data {
            let date = looks.iter().position(|look| *look == Look::Date);
            let key = date.or_else(|| looks.iter().position(|look| look.is_data()))?;
            // Rows of statistics may outnumber the data in a short file, but they have no dates.
            *votes.entry((key, date.is_some())).or_default() +=
                weight(looks) * if date.is_some() { 4 } else { 1 };
        }
        let ((mut key, is_date), _) =
            votes.into_iter().max_by_key(|&((key, is_date), votes)| (votes, is_date, !key))?;
        let mut has_number_times = false;
        if !is_date {
            // A column of values may have gaps, where one of times has none.
            let times = |column: &usize| {
                rows.iter().filter(|row| time::is_number_time(row.get(*column))).count()
            };
            let columns = (0..data.iter().map(Vec::len).max()?.min(64)).rev();
            if let Some(best) = columns.max_by_key(times).filter(|c| times(c) * 2 > data.len()) {
                key = best;
                has_number_times = true;
                // Prose above the table may have numbers between its commas, but has no times.
                let timed = rows.iter().filter(|row| time::is_number_time(row.get(key)));
                data = timed.copied().map(looks).filter(is_weighty).collect();
            }
        }
        let key_look = if is_date { Look::Date } else { Look::Number };
        data.retain(|looks| looks.get(key) == Some(&key_look));

        let with_units = data.iter().filter(|looks| looks.contains(&Look::Quantity));
        let has_units = with_units.count() * 2 > data.len();
        let mut balance = vec![0_i64; data.iter().map(Vec::len).max()?];
        for (column, look) in data.iter().flat_map(|looks| looks.iter().enumerate()) {
            balance[column] += match look {
                Look::Number => 1,
                Look::Quantity if has_units => 1,
                Look::Blank => 0,
                _ => -1,
            };
        }
        let numeric = balance.into_iter().map(|sum| sum > 0).collect();
        Some(Self { key, key_look, has_number_times, numeric, has_units })
    }

    fn is_value(&self, row: &Row, column: usize) -> bool {
        let look = Look::of(row, column);
        look == Look::Number || self.has_units && look == Look::Quantity
    }

    pub(super) fn has_key(&self, row: &Row) -> bool {
        !row.has_hash && Look::of(row, self.key) == self.key_look
    }

    /// How many of the numeric columns, the key aside, pass `test`, and how many there are.
    fn count_values(&self, test: impl Fn(usize) -> bool) -> (usize, usize) {
        let columns =
            (0..self.numeric.len()).filter(|&column| self.numeric[column] && column != self.key);
        columns
            .fold((0, 0), |(passing, all), column| (passing + usize::from(test(column)), all + 1))
    }

    pub(super) fn has_values(&self, row: &Row) -> bool {
        let (numbers, all) = self.count_values(|column| self.is_value(row, column));
        numbers > 0 && numbers * 2 > all
    }

    /// The first row that is data beyond doubt.
    pub(super) fn first_row(&self, rows: &[Row]) -> Option<usize> {
        let is_data = |&index: &usize| {
            let row = &rows[index];
            // "Start, 2026-03-01" in a title has the key, but the header still follows it.
            let header_follows = rows[index + 1..].iter().take(40).any(|later| {
                !later.has_hash
                    && later.width() >= row.width()
                    && words::is_time_word(later.get(self.key))
                    && self.rank(later).is_some_and(|rank| rank.names_all)
            });
            let has_header_above =
                rows[..index].iter().rev().take(MAX_ROWS_UNDER_HEADER).any(|earlier| {
                    words::is_time_word(earlier.get(self.key))
                        && self.rank(earlier).is_some_and(|rank| rank.names_all)
                });
            let (numbers, all) = self.count_values(|column| self.is_value(row, column));
            (has_header_above || !header_follows) && (numbers > 0 || all == 0)
        };
        let is_timed =
            |row: &Row| !self.has_number_times || time::is_number_time(row.get(self.key));
        (0..rows.len())
            .filter(|&index| self.has_key(&rows[index]) && is_timed(&rows[index]))
            .find(is_data)
    }

    /// How well a row would do as the header, if it could at all.
    pub(super) fn rank(&self, row: &Row) -> Option<Rank> {
        let names: Vec<_> = header_cells(row).collect();
        let key = names.get(self.key).copied().unwrap_or_default();
        let names_time =
            words::is_time_word(key) && !words::is_unit(key) || key.eq_ignore_ascii_case("ts");
        let (named, all) =
            self.count_values(|column| names.get(column).is_some_and(|name| !name.is_empty()));
        let is_comment = row.has_hash && row.get(0) != "#";
        let is_too_narrow = names.iter().filter(|name| !name.is_empty()).count() < 2
            && (named < all || names.len() < 2);
        if is_too_narrow
            // InfluxDB gives each column's type, such as `dateTime`, above its name.
            || row.get(0) == "#datatype"
            || self.has_key(row)
            // As in "Release date, 17-01-2024", which would rename the series with each release.
            || names.len() == 2 && Look::of(row, 1) == Look::Date
            || !names_time && (self.has_values(row) || Look::of(row, self.key).is_data())
            || is_comment && !(names_time && names.len() >= self.numeric.len())
        {
            return None;
        }
        let units = names.iter().filter(|name| words::is_unit(name) || name.is_empty()).count();
        let mut distinct = names.clone();
        distinct.sort_unstable();
        distinct.dedup();
        Some(Rank {
            is_not_units: units * 2 <= names.len() || names_time && !words::is_unit(key),
            names_most: named * 2 > all || all == 0,
            names_time,
            names_all: named == all,
            is_not_comment: !is_comment,
            names_key: !key.is_empty(),
            is_distinct: distinct.len() == names.len(),
        })
    }
}

/// What speaks for a row as the header, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    is_not_units: bool,
    names_most: bool,
    names_time: bool,
    names_all: bool,
    is_not_comment: bool,
    names_key: bool,
    is_distinct: bool,
}
