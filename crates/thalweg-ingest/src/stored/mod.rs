//! Ingestion on a [`Store`].
//!
//! | Table | Scope | Key | Value |
//! |---|---|---|---|
//! | `readings` | series | time and replicate | value, pass and qualifier, as shown |
//! | `thalweg/history` | series | the same, and the pass that superseded it | the same |
//! | `thalweg/raw` | series | time and replicate | every version that the source has sent of a reading that has been shown otherwise |
//! | `thalweg/restored` | series | time and replicate | the replacements that only put an earlier version of it back |
//! | `thalweg/sources` | source | `source` | its last passes, its standing refusals and its settings |
//! | `thalweg/series` | source | series | its size, extent, metadata and digest, or its new name |
//! | `thalweg/passes` | source | number | the pass's record |
//! | `thalweg/corrections` | source | number | the correction's record |
//! | `thalweg/undoings` | source | number | the passes that this one takes back |
//! | `thalweg/refused` | source | number and part | a piece of a standing refusal's pass and options, as JSON |
//! | `thalweg/replaced-settings` | source | number | the settings that stood after this pass, once others have replaced them |
//! | `thalweg/answers` | source | a day and an idempotency key | the report of the pass that had the key |
//! | `thalweg/contents` | source | a digest of a pass, its date, its file or that file's name | the last pass applied with it |

mod aliases;
mod answers;
mod as_of;
mod compare;
mod corrections;
mod decisions;
mod extent;
mod job;
mod moves;
mod notices;
mod objections;
mod offline;
mod past;
mod read;
mod records;
mod refusals;
mod rereading;
mod revert;
mod row;
mod submit;
mod tracks;
mod transaction;
mod undo;
mod warnings;
mod write;

use std::{fmt, time::SystemTime};

use async_trait::async_trait;
use thalweg_log::engine::Clock;
use thalweg_store::Store;
use thalweg_wire::Pattern;

use self::job::Job;
pub use self::{
    offline::{Shown, apply_write},
    rereading::times_of,
};
use crate::{
    Amendment, ColumnPage, CorrectionRecord, Error, Operation, Pass, PassRecord, Query, Readings,
    Report, SeriesInfo, SourceInfo, SubmitOptions, Target, VersionPage,
};

/// The store's table of current readings. Its scopes are the series.
pub const READINGS_TABLE: &str = "readings";
/// The table for [checkpoints](SubmitOptions::checkpoint) that are to be renamed and deleted with their
/// source. Its scopes are the sources.
#[doc(hidden)]
pub const CHECKPOINTS_TABLE: &str = "thalweg/watched";
const HISTORY_TABLE: &str = "thalweg/history";
const RAW_TABLE: &str = "thalweg/raw";
const RESTORED_TABLE: &str = "thalweg/restored";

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
        let mut listed = Vec::new();
        for (name, state) in records::series(&self.store, pattern).await? {
            if let Some(mut record) = state.record.filter(|record| record.moved_to.is_none()) {
                extent::fill_in(&self.store, &name, &mut record).await?;
                listed.push(record.into_info(name));
            }
        }
        Ok(listed)
    }

    async fn readings(&self, query: &Query) -> Result<VersionPage, Error> {
        read::page(&self.store, query).await
    }

    async fn columns(&self, query: &Query) -> Result<ColumnPage, Error> {
        read::columns(&self.store, query).await
    }
}

#[async_trait]
impl<S: Store> Target for StoreTarget<S> {
    async fn submit_with(&self, pass: &Pass, options: &SubmitOptions) -> Result<Report, Error> {
        job::run(&self.store, &self.clock, Job::Pass(pass), options).await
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

    async fn amend(&self, amendment: &Amendment, options: &SubmitOptions) -> Result<Report, Error> {
        let mut report =
            job::run(&self.store, &self.clock, Job::Amendment(amendment), options).await?;
        if matches!(amendment.operation, Operation::Prune(_) | Operation::DeleteSource)
            && !report.dry_run
            && let Err(error) = self.store.reclaim().await
        {
            report
                .warnings
                .push(format!("the space will be used again, but was not given back: {error}"));
        }
        Ok(report)
    }

    async fn corrections(&self, source: &str) -> Result<Vec<CorrectionRecord>, Error> {
        records::all(&self.store, records::CORRECTIONS_TABLE, source).await
    }
}

fn damaged(table: &str, scope: &str, key: &str) -> Error {
    let message =
        format!("row {key:?} of {scope:?} in table {table:?} is not one that ingest wrote");
    let kind = thalweg_log::StorageErrorKind::Damaged;
    Error::Store(thalweg_log::StorageError::new(kind, message).into())
}
