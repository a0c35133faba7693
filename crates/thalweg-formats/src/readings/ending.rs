//! A file that was cut inside its last number, which leaves a number all the same.
//!
//! Many whole files lack their last line break too. So the *open cell*, the one that such a file
//! stops in, is doubted only on evidence: the cells above it, and the value that is stored.

use chrono::{DateTime, Utc};
use thalweg_wire::{ReadingVec, series::Reading};

use super::oddities::Flaw;
use crate::{Decimal, Parsed, Series, annotated::Annotated, table::Row};

/// The open cell is compared with those of this many lines above it.
const LINES_COMPARED: u64 = 200;
/// This many cells with one number of decimals show that the file pads them to it.
const CELLS_OF_A_FORMAT: u64 = 20;

/// How the numbers above the open cell are written, in each column.
pub(super) struct Ending {
    from_line: u64,
    columns: Vec<Above>,
}

#[derive(Clone, Copy, Default)]
struct Above {
    count: u64,
    shortest: usize,
    longest: usize,
    fewest_decimals: usize,
    has_exponents: bool,
}

/// The length of a cell without its sign, and of what follows its last mark.
fn measure(cell: &str) -> (usize, usize) {
    let cell = Annotated::of(cell).map_or(cell, |annotated| annotated.bare);
    let decimals = cell.bytes().rev().position(|byte| matches!(byte, b'.' | b','));
    (cell.trim_start_matches(['-', '+']).len(), decimals.unwrap_or(0))
}

impl Ending {
    /// `unended_line` is the file's last, if it has no line break.
    pub(super) fn new(unended_line: Option<u64>) -> Self {
        let from_line = unended_line.map_or(u64::MAX, |line| line.saturating_sub(LINES_COMPARED));
        Self { from_line, columns: Vec::new() }
    }

    #[inline]
    pub(super) fn observe(&mut self, row: &Row) {
        if row.line < self.from_line || row.is_unended {
            return;
        }
        self.columns.resize(self.columns.len().max(row.width()), Above::default());
        for (above, cell) in self.columns.iter_mut().zip(row.cells()) {
            if !cell.contains(|c: char| c.is_ascii_digit()) {
                continue;
            }
            let (length, decimals) = measure(cell);
            if above.count == 0 {
                above.shortest = length;
                above.fewest_decimals = decimals;
            }
            above.count += 1;
            above.has_exponents |= cell.contains(['e', 'E']);
            above.shortest = above.shortest.min(length);
            above.longest = above.longest.max(length);
            above.fewest_decimals = above.fewest_decimals.min(decimals);
        }
    }

    fn above(&self, column: usize) -> Above {
        self.columns.get(column).copied().unwrap_or_default()
    }

    /// Whether the number in the open cell is far shorter than those above it.
    pub(super) fn is_far_shorter(&self, column: usize, cell: &str) -> bool {
        let above = self.above(column);
        let (length, decimals) = measure(cell);
        if above.fewest_decimals == 0 {
            return length + 2 <= above.shortest;
        }
        // Spreadsheets leave out zeros at the end, so `3` under `2.5` is nothing odd.
        let is_padded = above.count >= CELLS_OF_A_FORMAT;
        cell.ends_with(['.', ','])
            || decimals < above.fewest_decimals && (is_padded || length + 3 <= above.shortest)
    }

    pub(super) fn has_exponents(&self, column: usize) -> bool {
        self.above(column).has_exponents
    }

    /// Whether any number above the open cell is longer than it.
    pub(super) fn has_longer(&self, column: usize, cell: &str) -> bool {
        measure(cell).0 < self.above(column).longest
    }
}

/// An open cell that the file alone gives no reason to doubt.
#[derive(Clone, Debug)]
pub(crate) struct OpenCell {
    pub(crate) series: String,
    pub(super) column: String,
    pub(super) line: u64,
    pub(crate) time: DateTime<Utc>,
    pub(super) text: String,
    /// Whether the text is not the value, but its qualifier.
    pub(super) is_qualifier: bool,
    pub(super) decimal: Decimal,
    /// Absent if it is blank, or only a sign.
    pub(super) value: Option<f64>,
    pub(super) has_longer_above: bool,
    pub(super) has_exponents_above: bool,
}

impl OpenCell {
    /// Makes it a dropped instant of `parsed` if it is the start of the reading that is stored.
    pub(crate) fn compare(self, stored: Option<&Reading>, parsed: &mut Parsed) {
        if stored.is_some_and(|stored| self.is_start_of(stored)) {
            self.drop_from(parsed);
        }
    }

    /// Makes it a dropped instant if it may be the start of a stored value, which is not to be had.
    pub(crate) fn judge_alone(self, parsed: &mut Parsed) {
        if self.has_longer_above || self.value.is_none() {
            self.drop_from(parsed);
        }
    }

    fn is_start_of(&self, stored: &Reading) -> bool {
        if !self.is_qualifier {
            return self.is_start_of_value(stored.value);
        }
        let whole = stored.qualifier.as_deref().unwrap_or_default();
        whole != self.text && whole.starts_with(&self.text)
    }

    fn is_start_of_value(&self, stored: f64) -> bool {
        let mark = if self.decimal == Decimal::Comma { ',' } else { '.' };
        let plain = |c: char| match c {
            '0'..='9' => Some(c),
            '-' | '\u{2212}' => Some('-'),
            'e' | 'E' => Some('e'),
            _ => (c == mark).then_some('.'),
        };
        let start: String = self.text.chars().filter_map(plain).collect();
        if self.value == Some(stored) {
            return false;
        }
        // Most programs turn to an exponent outside this range.
        let may_have_exponent = self.has_exponents_above
            || start.contains('e')
            || stored != 0.0 && !(1e-4..1e15).contains(&stored.abs());
        starts_plainly(stored, &start) || may_have_exponent && starts_digits(stored, &start)
    }

    fn drop_from(self, parsed: &mut Parsed) {
        parsed.warnings.push(Flaw::Cut.warning(self.line, &self.column, &self.text));
        let column = parsed.columns.iter().position(|name| *name == self.column);
        let shown = parsed.preview.iter_mut().find(|row| row.line == self.line);
        if let Some((row, column)) = shown.zip(column) {
            row.values[column] = None;
        }
        let series = match parsed.series.iter().position(|series| series.name == self.series) {
            Some(index) => &mut parsed.series[index],
            None => parsed.series.push_mut(Series::named(self.series)),
        };
        let own = series.readings.iter().rposition(|reading| {
            reading.time.timestamp_micros() == self.time.timestamp_micros()
                && Some(reading.value) == self.value
        });
        if let Some(own) = own {
            let (all, mut others) = (&series.readings, ReadingVec::default());
            others.extend_from(all, 0..own);
            others.extend_from(all, own + 1..all.len());
            series.readings = others;
        }
        if let Err(place) = series.dropped_times.binary_search(&self.time) {
            series.dropped_times.insert(place, self.time);
        }
    }
}

/// Whether `number`, written out, begins with `start`, which may be padded with zeros.
fn starts_plainly(number: f64, start: &str) -> bool {
    let whole = number.to_string();
    let (whole, start) = match (whole.strip_prefix('-'), start.strip_prefix('-')) {
        (Some(whole), Some(start)) => (whole, start),
        (None, None) => (&*whole, start),
        _ => return start.is_empty(),
    };
    // A lone 0 is the start of 0.5, and not the padding of 5.
    if start == "0" {
        return whole.starts_with('0');
    }
    whole.trim_start_matches('0').starts_with(start.trim_start_matches('0'))
}

/// Whether the digits of `number` begin with those of `start`, wherever either has its point.
fn starts_digits(number: f64, start: &str) -> bool {
    let digits = |text: &str| -> String {
        let mantissa = text.chars().take_while(|&c| c != 'e').filter(char::is_ascii_digit);
        mantissa.collect::<String>().trim_matches('0').to_owned()
    };
    start.starts_with('-') == (number < 0.0)
        && digits(&format!("{number:e}")).starts_with(&digits(start))
}
