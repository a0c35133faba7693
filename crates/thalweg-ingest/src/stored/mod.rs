//! Ingestion on a [`Store`].
//!
//! | Table | Scope | Key | Value |
//! |---|---|---|---|
//! | `readings` | series | time and replicate | value, pass and qualifier |
//! | `thalweg/history` | series | the same, and the pass that superseded it | the same |
//! | `thalweg/sources` | source | `source` | its last passes and its settings |
//! | `thalweg/series` | source | series | its size and its digest |
//! | `thalweg/passes` | source | number | the pass's record |
//! | `thalweg/refused` | source | part | a piece of the standing refusal's pass and guard, as JSON |
//! | `thalweg/replaced-settings` | source | number | the settings that stood after this pass, once others have replaced them |
//! | `thalweg/answers` | source | a day and an idempotency key | the report of the pass that had the key |
//! | `thalweg/contents` | source | a pass's digest | the last pass applied with it |

mod answers;
mod read;
mod records;
mod revert;
mod row;
mod submit;
mod write;

use std::{fmt, time::SystemTime};

use async_trait::async_trait;
use thalweg_log::engine::Clock;
use thalweg_store::Store;
use thalweg_wire::Pattern;

use self::submit::Request;
use crate::{
    Error, Pass, PassRecord, Query, Readings, Report, SeriesInfo, SourceInfo, SubmitOptions,
    Target, VersionPage,
};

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
}

impl<S> fmt::Debug for StoreTarget<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreTarget").finish_non_exhaustive()
    }
}

#[async_trait]
impl<S: Store> Readings for StoreTarget<S> {
    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        let series = records::series(&self.store, pattern).await?;
        Ok(series.into_iter().map(|(name, state)| state.into_info(name)).collect())
    }

    async fn readings(&self, query: &Query) -> Result<VersionPage, Error> {
        read::page(&self.store, query).await
    }
}

#[async_trait]
impl<S: Store> Target for StoreTarget<S> {
    async fn submit_with(&self, pass: &Pass, options: &SubmitOptions) -> Result<Report, Error> {
        submit::submit(&self.store, &self.clock, Request { pass, options, is_approved: false })
            .await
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
        let (pass, options) = records::refused(&self.store, source).await?;
        self.submit_with(&pass, &SubmitOptions { dry_run: true, max_differences, ..options }).await
    }

    async fn approve(&self, source: &str, token: &str) -> Result<Report, Error> {
        let (pass, options) = records::refused(&self.store, source).await?;
        self.submit_with(&pass, &SubmitOptions { approve: Some(token.to_owned()), ..options }).await
    }

    async fn revert(
        &self,
        source: &str,
        to: u64,
        author: Option<&str>,
        options: &SubmitOptions,
    ) -> Result<Report, Error> {
        let mut pass = revert::pass(self, source, to).await?;
        pass.author = author.map(str::to_owned);
        let request = Request { pass: &pass, options, is_approved: !options.guards_revert };
        submit::submit(&self.store, &self.clock, request).await
    }
}

fn damaged(table: &str, scope: &str, key: &str) -> Error {
    let message =
        format!("row {key:?} of {scope:?} in table {table:?} is not one that ingest wrote");
    let kind = thalweg_log::StorageErrorKind::Damaged;
    Error::Store(thalweg_log::StorageError::new(kind, message).into())
}
