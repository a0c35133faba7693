use std::{fmt, ops::Bound};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use thalweg_log::{Error, StorageError, StorageErrorKind};
use thalweg_wire::{Checksum, Pattern};

use crate::{ReadingRow, ReadingRows, Rows};

/// How many commits have changed a partition. One that was never written is at revision 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Revision(pub i64);

impl Revision {
    /// The revision after one more commit.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A request for one page of a partition's rows, in the order of their keys.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scan {
    /// The partition's table.
    pub table: String,
    /// The partition's scope.
    pub scope: String,
    /// The lowest key wanted.
    pub start: Bound<String>,
    /// The first key that is not wanted, if the scan is to stop early.
    pub before: Option<String>,
    /// The most rows to return.
    pub max_rows: usize,
    /// The most bytes of keys and values to return.
    pub max_bytes: usize,
}

impl Scan {
    /// Up to 10,000 rows or 4 MiB from the start of a partition.
    pub fn new(table: impl Into<String>, scope: impl Into<String>) -> Self {
        Self {
            table: table.into(),
            scope: scope.into(),
            start: Bound::Unbounded,
            before: None,
            max_rows: 10_000,
            max_bytes: 4 << 20,
        }
    }

    /// Begins at `key`.
    #[must_use]
    pub fn from(mut self, key: impl Into<String>) -> Self {
        self.start = Bound::Included(key.into());
        self
    }

    /// Begins just after `key`.
    #[must_use]
    pub fn after(mut self, key: impl Into<String>) -> Self {
        self.start = Bound::Excluded(key.into());
        self
    }

    /// Stops short of `key`.
    #[must_use]
    pub fn before(mut self, key: impl Into<String>) -> Self {
        self.before = Some(key.into());
        self
    }

    /// Asks for the row with this key and no other.
    #[must_use]
    pub fn only(self, key: &str) -> Self {
        // No key holds a control character, so none lies between these two.
        self.from(key).before(format!("{key}\u{1}"))
    }

    /// Bounds the page in rows. The first row is returned whatever the bounds.
    #[must_use]
    pub fn max_rows(mut self, rows: usize) -> Self {
        self.max_rows = rows;
        self
    }

    /// Bounds the page in bytes. The first row is returned whatever the bounds.
    #[must_use]
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// Lifts both bounds on the page, so that all rows come from one snapshot.
    #[must_use]
    pub fn whole(self) -> Self {
        self.max_rows(usize::MAX).max_bytes(usize::MAX)
    }

    /// For engines: the reading in one of its rows.
    #[doc(hidden)]
    pub fn reading_in(&self, key: &str, json: &str) -> Result<ReadingRow, Error> {
        ReadingRow::parse(key, json).ok_or_else(|| {
            let Self { table, scope, .. } = self;
            let message = format!("row {key:?} of {scope:?} in table {table:?} is not a reading");
            StorageError::new(StorageErrorKind::Damaged, message).into()
        })
    }

    /// The request for the page after `page`, if there is one.
    pub fn next(self, page: &RowPage) -> Option<Self> {
        let (last, _) = page.rows.last().filter(|_| page.has_more)?;
        Some(self.after(last))
    }
}

/// Rows of one partition, with its revision and the log's head, all from one snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RowPage<R = Rows> {
    /// The rows, in the order of their keys.
    pub rows: R,
    /// Whether a bound cut the page short.
    pub has_more: bool,
    /// The partition's revision.
    pub revision: Revision,
    /// The log's last offset. The rows reflect every change event up to it, and none after.
    pub head: i64,
}

impl<R: Default> RowPage<R> {
    /// An empty page, for an engine to fill.
    pub fn new(revision: Revision, head: i64) -> Self {
        Self { rows: R::default(), has_more: false, revision, head }
    }
}

impl RowPage<ReadingRows> {
    /// The key of the last row, if more follow.
    #[doc(hidden)]
    pub fn last_key_of_more(&self) -> Option<String> {
        self.has_more.then(|| self.rows.key(self.rows.len() - 1))
    }
}

impl RowPage {
    /// The same page of `scan` as columns. It fails if a row is not a reading.
    #[doc(hidden)]
    pub fn to_readings(&self, scan: &Scan) -> Result<RowPage<ReadingRows>, Error> {
        let mut rows = ReadingRows::default();
        for (key, json) in self.rows.iter() {
            rows.push(scan.reading_in(key, json)?);
        }
        Ok(RowPage { rows, has_more: self.has_more, revision: self.revision, head: self.head })
    }

    /// Decodes every row's value.
    pub fn values<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
        let values = self.rows.iter().map(|(_, json)| serde_json::from_str(json));
        Ok(values.collect::<Result<_, _>>().map_err(thalweg_wire::Error::from)?)
    }

    /// Offers the next row of `scan`. Returns `false` if it does not fit, and the page is done.
    #[inline]
    pub fn offer(&mut self, scan: &Scan, key: &str, value: &str) -> bool {
        let fits = self.rows.len() < scan.max_rows
            && self.rows.bytes() + key.len() + value.len() <= scan.max_bytes;
        self.has_more = !fits && !self.rows.is_empty();
        if !self.has_more {
            self.rows.push(key, value);
        }
        !self.has_more
    }
}

/// A request to list a table's partitions, in the order of their scopes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partitions {
    /// The table.
    pub table: String,
    /// The scopes wanted.
    pub scopes: Pattern,
    /// The scope after which to begin. The empty string comes before every scope.
    pub after: String,
    /// The most partitions to return.
    pub max_partitions: usize,
}

impl Partitions {
    /// Every partition of `table` whose scope matches.
    pub fn new(table: impl Into<String>, scopes: Pattern) -> Self {
        Self { table: table.into(), scopes, after: String::new(), max_partitions: usize::MAX }
    }

    /// Begins just after `scope`.
    #[must_use]
    pub fn after(mut self, scope: impl Into<String>) -> Self {
        self.after = scope.into();
        self
    }

    /// Bounds the list.
    #[must_use]
    pub fn max_partitions(mut self, partitions: usize) -> Self {
        self.max_partitions = partitions;
        self
    }
}

/// A partition that has been written, though it may have no rows left.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// Its scope.
    pub scope: String,
    /// Its revision.
    pub revision: Revision,
    /// That of its rows, which each commit keeps up.
    pub checksum: Checksum,
}

impl Partition {
    /// The partition of this scope, at this revision.
    pub fn new(scope: String, revision: Revision, checksum: Checksum) -> Self {
        Self { scope, revision, checksum }
    }
}
