//! Ingestion on a [`Store`].
//!
//! | Table | Scope | Key | Value |
//! |---|---|---|---|
//! | `readings` | series | time and replicate | value, pass and qualifier |
//! | `thalweg/history` | series | the same, and the pass that superseded it | the same |
//! | `thalweg/sources` | source | `source` | its last passes and its settings |
//! | `thalweg/series` | source | series | its size and its digest |
//! | `thalweg/passes` | source | number | the pass's record |
//! | `thalweg/refused` | source | part | a piece of the standing refusal's pass, as JSON |
//! | `thalweg/contents` | source | a pass's digest | the last pass applied with it |

mod read;
mod records;
mod row;
mod submit;
mod write;

use std::{fmt, time::SystemTime};

use async_trait::async_trait;
use thalweg_log::engine::Clock;
use thalweg_store::{Changes, Store};
use thalweg_wire::Pattern;

use crate::{Error, Pass, PassRecord, Query, Report, SeriesInfo, SourceInfo, Target, VersionPage};

/// The store's table of current readings. Its scopes are the series.
pub const READINGS_TABLE: &str = "readings";
const HISTORY_TABLE: &str = "thalweg/history";

/// The [`Target`] that keeps readings in a [`Store`].
#[derive(Clone)]
pub struct StoreTarget<S> {
    store: S,
    clock: Clock,
}

impl<S: Store> StoreTarget<S> {
    /// A target on `store`. Any number of them, in any process, may share one.
    pub fn new(store: S) -> Self {
        Self { store, clock: Clock::default() }
    }

    /// Asks `now` for the time of each pass, in place of the system.
    #[must_use]
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Clock::new(now);
        self
    }

    /// Submits a pass, and commits `bookmark` with whatever comes of it: rows in which a sender
    /// notes how far it has come. If they [expect](Changes::expect) another revision, nothing is
    /// applied and it is [`Error::Overtaken`], so that senders who race cannot go back in time.
    #[doc(hidden)]
    pub async fn submit_with(&self, pass: &Pass, bookmark: &Changes) -> Result<Report, Error> {
        submit::submit(&self.store, &self.clock, pass, Some(bookmark)).await
    }
}

impl<S> fmt::Debug for StoreTarget<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreTarget").finish_non_exhaustive()
    }
}

#[async_trait]
impl<S: Store> Target for StoreTarget<S> {
    async fn submit(&self, pass: &Pass) -> Result<Report, Error> {
        submit::submit(&self.store, &self.clock, pass, None).await
    }

    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        let series = records::series(&self.store, pattern).await?;
        Ok(series.into_iter().map(|(name, state)| state.into_info(name)).collect())
    }

    async fn readings(&self, query: &Query) -> Result<VersionPage, Error> {
        read::page(&self.store, query).await
    }

    async fn sources(&self, pattern: &Pattern) -> Result<Vec<SourceInfo>, Error> {
        records::sources(&self.store, pattern).await
    }

    async fn passes(
        &self,
        source: &str,
        after: u64,
        limit: usize,
    ) -> Result<Vec<PassRecord>, Error> {
        records::passes(&self.store, source, after, limit).await
    }

    async fn review(&self, source: &str, max_differences: usize) -> Result<Report, Error> {
        let kept = records::refused(&self.store, source).await?;
        self.submit(&Pass { dry_run: true, approve: None, max_differences, ..kept }).await
    }

    async fn approve(&self, source: &str, token: &str) -> Result<Report, Error> {
        let kept = records::refused(&self.store, source).await?;

        self.submit(&Pass { approve: Some(token.to_owned()), max_differences: 0, ..kept }).await
    }
}

fn damaged(table: &str, scope: &str, key: &str) -> Error {
    let message =
        format!("row {key:?} of {scope:?} in table {table:?} is not one that ingest wrote");
    let kind = thalweg_log::StorageErrorKind::Damaged;
    Error::Store(thalweg_log::StorageError::new(kind, message).into())
}
