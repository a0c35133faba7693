use std::{ops::Range, sync::OnceLock};

use serde::Serialize;
use thalweg_log::Error;
use thalweg_wire::{
    Checksum, ReadingVec, check_name, json,
    rows::{Packed, ReadingRows},
};

use crate::{CommitError, Revision, Rows, change_stream};

/// Fewer readings than this take less room as text.
const FEWEST_PACKED: usize = 8;
/// Packed readings have an event to themselves, so after other changes it takes this many.
const FEWEST_PACKED_LATER: usize = 256;
/// Readings are packed this many at a time, which bounds the copy that it takes.
const PACKED_AT_ONCE: usize = 72 * Packed::MAX_ROWS;

/// For engines: some of a partition's changes.
#[derive(Clone, Debug)]
pub enum Part {
    /// Puts and deletes. A delete has an empty value, which no JSON is.
    Text(Rows),
    /// Puts of readings.
    #[non_exhaustive]
    Packed {
        /// The rows.
        rows: Packed,
        /// Theirs.
        checksum: Checksum,
        /// Made for an engine that takes only text.
        text: OnceLock<Rows>,
    },
}

impl Part {
    /// Each key with its new value, or with `None` for a delete.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Option<&str>)> {
        let rows = match self {
            Self::Text(rows) => rows,
            Self::Packed { rows, text, .. } => text.get_or_init(|| Rows::of_packed(rows)),
        };
        rows.changes()
    }
}

/// Puts and deletes for one partition, applied in the order given.
#[derive(Clone, Debug)]
pub struct Changes {
    table: String,
    scope: String,
    expected: Vec<Revision>,
    /// None is empty.
    parts: Vec<Part>,
    scratch: Vec<u8>,
}

impl Changes {
    /// No changes yet to this partition.
    pub fn new(table: impl Into<String>, scope: impl Into<String>) -> Result<Self, Error> {
        let (table, scope) = (table.into(), scope.into());
        check_name("table name", &table)?;
        check_name("name of the table's change stream", &change_stream(&table))?;
        check_name("scope", &scope)?;
        Ok(Self { table, scope, expected: Vec::new(), parts: Vec::new(), scratch: Vec::new() })
    }

    /// The puts of rows that an engine has given, which need no checking.
    #[doc(hidden)]
    pub fn of_stored(table: &str, scope: &str, rows: Rows) -> Result<Self, Error> {
        let parts = Vec::from_iter((!rows.is_empty()).then_some(Part::Text(rows)));
        Ok(Self { parts, ..Self::new(table, scope)? })
    }

    /// Makes the whole commit a conflict unless the partition is at `revision`. This holds even if
    /// no row here changes.
    pub fn expect(&mut self, revision: Revision) -> &mut Self {
        self.expected.push(revision);
        self
    }

    /// Sets a row to `value` as JSON.
    pub fn put<T: Serialize + ?Sized>(&mut self, key: &str, value: &T) -> Result<&mut Self, Error> {
        check_name("row key", key)?;
        push(&mut self.parts, key, &json::ROW_VALUE.encode(value, &mut self.scratch)?);
        Ok(self)
    }

    /// Sets a row to JSON that is already serialised. It is validated, not encoded again.
    pub fn put_json(&mut self, key: &str, json: impl AsRef<[u8]>) -> Result<&mut Self, Error> {
        check_name("row key", key)?;
        push(&mut self.parts, key, &json::ROW_VALUE.validate(json.as_ref())?);
        Ok(self)
    }

    /// Sets a row to JSON that is already serialised, or with `None` removes it.
    pub fn set_json(&mut self, key: &str, json: Option<&str>) -> Result<&mut Self, Error> {
        match json {
            Some(json) => self.put_json(key, json),
            None => self.delete(key),
        }
    }

    /// Sets a [row](thalweg_wire::rows::ReadingRow) for each of the `readings` in `range`, as written by `pass`.
    /// They must be in order.
    pub fn put_readings(
        &mut self,
        readings: &ReadingVec,
        range: Range<usize>,
        pass: u64,
    ) -> Result<&mut Self, Error> {
        for start in range.clone().step_by(PACKED_AT_ONCE) {
            let rows =
                ReadingRows::of_pass(readings, start..range.end.min(start + PACKED_AT_ONCE), pass)?;
            if rows.len() < if self.is_empty() { FEWEST_PACKED } else { FEWEST_PACKED_LATER } {
                rows.spell(0..rows.len(), |key, json| {
                    push(&mut self.parts, key, json);
                    true
                });
                continue;
            }
            let mut done = 0;
            for packed in Packed::pieces(&rows) {
                let checksum = rows.checksum(done..done + packed.len());
                done += packed.len();
                self.parts.push(Part::Packed { rows: packed, checksum, text: OnceLock::new() });
            }
        }
        Ok(self)
    }

    /// Removes a row, if there is one.
    pub fn delete(&mut self, key: &str) -> Result<&mut Self, Error> {
        check_name("row key", key)?;
        push(&mut self.parts, key, "");
        Ok(self)
    }

    /// The partition's table.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// The partition's scope.
    pub fn scope(&self) -> &str {
        &self.scope
    }

    /// Whether no row changes, so that the partition keeps its revision.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Each key with its new value, or with `None` for a delete.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.parts.iter().flat_map(Part::iter)
    }

    /// For engines: the same, with readings still packed.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Adds the expectations and the changes of `later`, which is for the same partition.
    pub(crate) fn append(&mut self, later: Self) {
        self.expected.extend(later.expected);
        for part in later.parts {
            match part {
                Part::Text(rows) => {
                    rows.iter().for_each(|(key, json)| push(&mut self.parts, key, json))
                }
                packed => self.parts.push(packed),
            }
        }
    }

    /// For engines: whether the keys are in order, with none twice.
    pub fn is_in_order(&self) -> bool {
        self.iter().is_sorted_by(|earlier, later| earlier.0 < later.0)
    }

    /// For engines: fails if the partition, found at `actual`, was expected elsewhere.
    pub fn check(&self, actual: Revision) -> Result<(), CommitError> {
        match self.expected.iter().find(|&&expected| expected != actual) {
            Some(&expected) => Err(CommitError::Conflict {
                table: self.table.clone(),
                scope: self.scope.clone(),
                expected,
                actual,
            }),
            None => Ok(()),
        }
    }
}

#[inline]
fn push(parts: &mut Vec<Part>, key: &str, json: &str) {
    match parts.last_mut() {
        Some(Part::Text(rows)) => rows.push(key, json),
        _ => {
            let mut rows = Rows::default();
            rows.push(key, json);
            parts.push(Part::Text(rows));
        }
    }
}
