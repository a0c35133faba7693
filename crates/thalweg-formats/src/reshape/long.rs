//! A table with its times across, read as one with a row for each time.

use std::fmt::Write;

use chrono::NaiveDate;
use thalweg_wire::limits::{self, MAX_FILE_BYTES, MAX_PASS_READINGS};

use super::{
    across::{Across, Rest, is_unnamed, is_year, month_in},
    labels::Label,
};
use crate::{
    Error,
    bytes::too_large,
    error::Result,
    layout::words,
    number,
    table::{CellKind, Row, Table},
};

pub(super) struct Long {
    pub(super) wide: Box<dyn Table>,
    pub(super) plan: Plan,
}

/// How one wide row becomes many. Each has the `kept` cells, the time, the value and any flag.
pub(super) struct Plan {
    pub(super) across: Across,
    /// The wide table's names.
    pub(super) names: Vec<String>,
    /// Its other columns. One that is left blank still holds its place, for options by position.
    pub(super) kept: Vec<Option<usize>>,
    /// Whether a column of flags follows each time's.
    pub(super) has_flags: bool,
}

impl Table for Long {
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()> {
        let mut rows = 0;
        let mut left = MAX_FILE_BYTES;
        self.wide.scan(first_line, &mut |wide| {
            self.plan.each_row(wide, &mut |row| {
                // A short file can stand for a vast table, which is held to the limits that it
                // would meet if it were written out.
                rows += 1;
                limits::check("a table with its times across", rows, MAX_PASS_READINGS, "cells")?;
                left = left
                    .checked_sub((row.text_bytes() + row.len()) as u64)
                    .ok_or_else(too_large)?;
                visit(row)
            })
        })
    }

    fn lines(&self) -> u64 {
        self.wide.lines()
    }

    fn unended_line(&self) -> Option<u64> {
        self.wide.unended_line()
    }
}

impl Plan {
    /// Shows `visit` the rows that `wide` stands for, until it returns `false`.
    pub(super) fn each_row(
        &self,
        wide: &Row,
        visit: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<bool> {
        if self.is_passed_over(wide) {
            return Ok(true);
        }
        if self.is_another_header(wide) {
            let problem =
                "a second header has other times across than the first; make a file of each";
            return Err(Error::at(wide.line, problem));
        }
        let has_values = self.across.has_values(wide);
        let width = self.names.len().max(self.last_column() + 1);
        if has_values && wide.width() > width {
            let problem = format!(
                "{} values under {width} names, so it is not known which value is whose; the \
                 header must name every column",
                wide.width()
            );
            return Err(Error::at(wide.line, problem));
        }
        let mut row = Row::default();
        let mut time = String::new();
        for (column, label) in &self.across.times {
            time.clear();
            let is_real = self.write_time(wide, label, &mut time);
            // A grid of days has cells for the 30th of February too.
            if !is_real && is_filler(wide.get(*column)) {
                continue;
            }
            row.start(wide.line, false);
            row.has_hash = wide.has_hash;
            for kept in &self.kept {
                let kind = kept.map_or(CellKind::Text, |at| wide.kind(at));
                row.push(kept.map_or("", |at| wide.get(at)), kind);
            }
            row.push(&time, CellKind::Text);
            row.open_cell = None;
            for at in *column..=column + usize::from(self.has_flags) {
                if wide.open_cell == Some(at) {
                    row.open_cell = Some(row.len());
                }
                // Blank flags at the end of a row are often left off.
                let kind = if at == *column { wide.kind(at) } else { CellKind::Text };
                match wide.typed(at) {
                    Some(value) => row.push_typed(value),
                    None => row.push(wide.get(at), kind),
                }
            }
            row.is_unended = row.open_cell.is_some();
            if !visit(&row)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_another_header(&self, wide: &Row) -> bool {
        let first = self.across.times[0].0;
        let name = if is_unnamed(&self.names[0]) { "" } else { &self.names[0] };
        let is_time = |column| {
            Label::of(wide.get(column)).is_some_and(|own| !matches!(own, Label::Number(_)))
        };
        first > 0
            && wide.get(0) == name
            && (1..first).all(|column| wide.get(column) == self.names[column])
            && is_time(first)
    }

    fn last_column(&self) -> usize {
        self.across.times.last().map_or(0, |(column, _)| column + usize::from(self.has_flags))
    }

    /// Whether a row is blank, a comment, the header again, or a note under rows that have no
    /// times of their own to tell them from notes.
    fn is_passed_over(&self, wide: &Row) -> bool {
        let is_short = wide.width() + usize::from(self.has_flags) <= self.last_column();
        let may_be_note = wide.has_hash || self.across.rest == Rest::Nothing;
        wide.width() == 0
            || wide.has_hash && wide.len() < self.names.len()
            || may_be_note && is_short && !self.across.has_values(wide)
            || (wide.get(0) == self.names[0] || wide.get(0).is_empty())
                && self.across.columns().all(|at| words::tidied(wide.get(at)) == self.names[at])
    }

    /// Writes the time of a cell, and returns `false` for a day that its month does not have. A row
    /// without a year gets what it has in its place, for the later stages to judge.
    fn write_time(&self, wide: &Row, label: &Label, time: &mut String) -> bool {
        let Rest::Parts { year, month, day } = self.across.rest else {
            _ = match label {
                Label::Clock(minutes) => write!(time, "{:02}:{:02}", minutes / 60, minutes % 60),
                Label::Period(text) => time.write_str(text),
                _ => Ok(()),
            };
            return true;
        };
        let year = wide.get(year).trim_end_matches('*');
        if !is_year(year) {
            time.push_str(year);
            if number::spelling(year).is_some() {
                time.push_str(" (not a year)");
            }
            return true;
        }
        let day = day.map(|column| wide.get(column).parse().unwrap_or(0));
        let (month, day) = match *label {
            Label::Quarter(quarter) => (3 * quarter - 2, 1),
            Label::Month(month) => (month, day.unwrap_or(1)),
            Label::Day(day) => (month.and_then(|at| month_in(wide.get(at))).unwrap_or(0), day),
            _ => (0, 0),
        };
        _ = write!(time, "{year}-{month:02}-{day:02}");
        let is_past_the_end = (1..=12).contains(&month)
            && (29..=31).contains(&day)
            && NaiveDate::from_ymd_opt(year.parse().unwrap_or(0), month, day).is_none();
        !is_past_the_end
    }
}

/// Whether a cell is what tables put where there can be no reading.
fn is_filler(cell: &str) -> bool {
    let is_all = |digit| cell.chars().filter(char::is_ascii_digit).all(|c| c == digit);
    is_all('0') || is_all('9') || cell.starts_with("-99")
}
