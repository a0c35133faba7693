use std::ops::Range;

use async_trait::async_trait;
use auto_impl::auto_impl;
use thalweg_log::{Error, Log};

use crate::{Commit, CommitError, Partition, Partitions, ReadingRows, RowPage, Scan};

/// A [`Log`] that also keeps rows. `thalweg-testkit` checks an implementation against these rules.
#[async_trait]
#[auto_impl(Arc)]
pub trait Store: Log {
    /// Applies a commit whole, or not at all.
    ///
    /// Dropping the future does not take the commit back.
    async fn commit(&self, commit: Commit) -> Result<Committed, CommitError>;

    /// Reads one page of a partition. One that was never written is empty, at revision 0.
    async fn scan(&self, scan: Scan) -> Result<RowPage, Error>;

    /// The same for a partition whose rows are all readings, as columns. Its bound on bytes need not be kept.
    async fn scan_readings(&self, scan: Scan) -> Result<RowPage<ReadingRows>, Error> {
        self.scan(scan.clone()).await?.to_readings(&scan)
    }

    /// Lists partitions.
    async fn partitions(&self, request: Partitions) -> Result<Vec<Partition>, Error>;

    /// Gives back the space of deleted rows, if the engine does not do so unasked.
    async fn reclaim(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// The confirmation that a commit is applied.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Committed {
    /// The offsets that it took: its change events first, then the events that it published.
    pub offsets: Range<i64>,
    /// Whether its idempotency key was known, so that nothing was applied, and the offsets are those of
    /// the earlier commit.
    pub repeated: bool,
}

impl Committed {
    /// The confirmation of a commit that took these offsets just now.
    pub fn new(offsets: Range<i64>) -> Self {
        Self { offsets, repeated: false }
    }

    /// The confirmation of a commit whose idempotency key was known.
    pub fn repeated(offsets: Range<i64>) -> Self {
        Self { offsets, repeated: true }
    }
}
