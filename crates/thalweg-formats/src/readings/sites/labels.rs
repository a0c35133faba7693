//! Telling by its cells alone that a column says what its row is of, where its name does not show that.

use chrono::{DateTime, Utc};

use crate::{number, table::Row};

/// A column with more kinds of text than this, or with longer ones, holds remarks.
const MAX_KINDS: usize = 16;
const MAX_TEXT_BYTES: usize = 300;

/// The texts of one column, and the order of the times that go with each.
pub(in crate::readings) struct Labels {
    pub(in crate::readings) column: usize,
    /// There are none once the column has turned out to hold remarks.
    kinds: Option<Vec<(String, Run)>>,
    all: Option<Run>,
}

/// Some rows' times, in the order of the file.
#[derive(Clone, Copy)]
struct Run {
    first: DateTime<Utc>,
    last: DateTime<Utc>,
    has_risen: bool,
    has_fallen: bool,
}

impl Run {
    fn of(time: DateTime<Utc>) -> Self {
        Self { first: time, last: time, has_risen: false, has_fallen: false }
    }

    fn push(&mut self, time: DateTime<Utc>) {
        self.has_risen |= time > self.last;
        self.has_fallen |= time < self.last;
        self.last = time;
    }

    fn is_in_order(self) -> bool {
        !(self.has_risen && self.has_fallen)
    }

    /// For runs that are in order.
    fn overlaps(self, other: Self) -> bool {
        let ends = |run: Self| (run.first.min(run.last), run.first.max(run.last));
        let ((from, to), (other_from, other_to)) = (ends(self), ends(other));
        from < other_to && other_from < to
    }
}

impl Labels {
    pub(in crate::readings) fn new(column: usize) -> Self {
        Self { column, kinds: Some(Vec::new()), all: None }
    }

    pub(in crate::readings) fn observe(&mut self, row: &Row, time: DateTime<Utc>) {
        let Some(kinds) = &mut self.kinds else { return };
        let cell = row.get(self.column);
        if number::is_missing(cell) || row.open_cell == Some(self.column) {
            return;
        }
        self.all.get_or_insert(Run::of(time)).push(time);
        if let Some((_, run)) = kinds.iter_mut().find(|(text, _)| text == cell) {
            run.push(time);
        } else if kinds.len() < MAX_KINDS && cell.len() <= MAX_TEXT_BYTES {
            kinds.push((cell.to_owned(), Run::of(time)));
        } else {
            self.kinds = None;
        }
    }

    /// Its text, if it has only one.
    pub(in crate::readings) fn constant(&self) -> Option<&str> {
        let [(text, _)] = self.kinds.as_deref()? else { return None };
        Some(text)
    }

    /// Two of its texts, if the file is sorted by them and then by time, and they cover the same period. A remark
    /// or a status would leave the rows in the order of time.
    pub(in crate::readings) fn blocks(&self) -> Option<[&str; 2]> {
        let kinds = self.kinds.as_deref()?;
        if self.all?.is_in_order() || !kinds.iter().all(|(_, run)| run.is_in_order()) {
            return None;
        }
        let runs = || kinds.iter().filter(|(_, run)| run.first != run.last);
        runs().find_map(|(one, run)| {
            let (other, _) = runs().find(|(other, its)| other != one && run.overlaps(*its))?;
            Some([&**one, &**other])
        })
    }
}
