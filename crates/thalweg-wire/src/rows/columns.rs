use std::ops::Range;

use super::{
    Checksum, ReadingRow,
    reading_row::{MICROS, PASSES},
    write_key,
};
use crate::{Error, ReadingVec, check_name, reading_vec::partition_point};

/// Rows that are readings, as columns.
#[derive(Clone, Debug, Default)]
pub struct ReadingRows {
    pub(super) readings: ReadingVec,
    /// Where each run of rows of one pass ends, and that pass.
    passes: Vec<(usize, u64)>,
}

impl ReadingRows {
    /// Some of `readings`, as written by one pass. They must be in order, and each be one that a row can hold.
    pub fn of_pass(readings: &ReadingVec, range: Range<usize>, pass: u64) -> Result<Self, Error> {
        let mut rows = Self::default();
        rows.add_passes(pass, range.len());
        rows.readings.extend_from(readings, range);
        let ReadingVec { micros, values, .. } = &rows.readings;
        rows.readings.qualifiers().try_for_each(|text| check_name("qualifier", text))?;
        let is_sound = rows.readings.is_in_order()
            && micros.first().into_iter().chain(micros.last()).all(|time| MICROS.contains(time))
            && values.iter().fold(true, |all, value| all & value.is_finite())
            && PASSES.contains(&pass);
        let problem = "readings to store must be in order, finite, and within the years 1 to 9999";
        if is_sound {
            Ok(rows)
        } else {
            Err(<serde_json::Error as serde::ser::Error>::custom(problem).into())
        }
    }

    /// How many there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.readings.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.readings.is_empty()
    }

    /// The readings, without their passes.
    #[inline]
    pub fn readings(&self) -> &ReadingVec {
        &self.readings
    }

    /// The same, without a copy.
    pub fn into_readings(self) -> ReadingVec {
        self.readings
    }

    /// The pass of the row at `index`.
    #[inline]
    pub fn pass(&self, index: usize) -> u64 {
        self.passes[self.passes.partition_point(|(end, _)| *end <= index)].1
    }

    /// Each run of rows in `range` that one pass wrote, with that pass.
    pub fn runs(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, u64)> {
        let first = self.passes.partition_point(|(end, _)| *end <= range.start);
        self.passes[first..].iter().scan(range.start, move |start, &(end, pass)| {
            let run = std::mem::replace(start, end)..end.min(range.end);
            (!run.is_empty()).then_some((run, pass))
        })
    }

    /// Gives the next `count` rows their pass.
    #[inline]
    pub(super) fn add_passes(&mut self, pass: u64, count: usize) {
        match self.passes.last_mut() {
            Some((end, same)) if *same == pass => *end += count,
            last => {
                let end = last.map_or(0, |(end, _)| *end) + count;
                self.passes.extend((count > 0).then_some((end, pass)));
            }
        }
    }

    /// Makes room for `more` rows.
    pub fn reserve(&mut self, more: usize) {
        self.readings.micros.reserve(more);
        self.readings.values.reserve(more);
    }

    /// The row at `index`.
    #[inline]
    pub fn at(&self, index: usize) -> ReadingRow {
        let (id, value) = (self.readings.id(index), self.readings.values[index]);
        let qualifier = self.readings.qualifier(index).cloned();
        ReadingRow { id, value, qualifier, pass: self.pass(index) }
    }

    /// The key of the row at `index`.
    pub fn key(&self, index: usize) -> String {
        let mut key = String::new();
        write_key(&mut key, self.readings.id(index));
        key
    }

    /// How many rows have keys before this text.
    #[doc(hidden)]
    pub fn place_of(&self, key: &str) -> usize {
        partition_point(self.len(), |index| *self.key(index) < *key)
    }

    /// Adds a row at the end.
    #[inline]
    pub fn push(&mut self, row: ReadingRow) {
        self.readings.push_parts(row.id, row.value, row.qualifier);
        self.add_passes(row.pass, 1);
    }

    /// Adds some of the rows of `other`.
    pub fn extend_from(&mut self, other: &Self, range: Range<usize>) {
        self.readings.extend_from(&other.readings, range.clone());
        other.runs(range).for_each(|(run, pass)| self.add_passes(pass, run.len()));
    }

    /// Shows `visit` the key and the value of each row in `range`, until it returns `false`. Returns whether
    /// it took them all.
    #[inline]
    pub fn spell(
        &self,
        mut range: Range<usize>,
        mut visit: impl FnMut(&str, &str) -> bool,
    ) -> bool {
        let (mut key, mut json) = (String::new(), String::new());
        range.all(|index| {
            let row = self.at(index);
            key.clear();
            json.clear();
            write_key(&mut key, row.id);
            row.write_value(&mut json);
            visit(&key, &json)
        })
    }

    /// That of the rows in `range`.
    pub fn checksum(&self, range: Range<usize>) -> Checksum {
        let mut sum = Checksum::default();
        for (run, pass) in self.runs(range) {
            for index in run {
                let qualifier = self.readings.qualifier(index).map(|text| &**text);
                sum += Checksum::of_parts(
                    self.readings.id(index),
                    self.readings.values[index],
                    qualifier,
                    pass,
                );
            }
        }
        sum
    }
}
