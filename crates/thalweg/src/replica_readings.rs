//! A replica's readings, through the trait that a store's are read by.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use thalweg_ingest::{
    Error, Pass, PassRecord, Pattern, Query, READINGS_TABLE, Report, SeriesInfo, SourceInfo,
    Target, VersionPage, View,
};
use thalweg_log::{StorageError, StorageErrorKind};
use thalweg_replica::{
    Snapshot,
    rusqlite::{self, Connection, params},
};
use thalweg_store::{Revision, RowPage};

/// The current readings in a snapshot of a replica. A replica has no passes or history, and takes
/// none, so all else is an error.
pub fn replica_readings(snapshot: Snapshot) -> Arc<dyn Target> {
    Arc::new(ReplicaReadings(Mutex::new(snapshot)))
}

struct ReplicaReadings(Mutex<Snapshot>);

impl ReplicaReadings {
    fn query<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        query(self.0.lock().unwrap_or_else(PoisonError::into_inner).connection()).map_err(failure)
    }
}

fn failure(cause: impl ToString) -> Error {
    Error::Store(StorageError::new(StorageErrorKind::Other, cause.to_string()).into())
}

fn only_current() -> Error {
    failure("a replica has only current readings; ask the store that it copies")
}

#[async_trait]
impl Target for ReplicaReadings {
    async fn submit(&self, _: &Pass) -> Result<Report, Error> {
        Err(only_current())
    }

    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        self.query(|db| {
            let mut counts = db.prepare(
                "SELECT scope, count(*) FROM thalweg_rows
                 WHERE table_name = ? AND scope >= ? AND scope < CAST(? AS TEXT)
                 GROUP BY scope ORDER BY scope",
            )?;
            let info = |row: &rusqlite::Row<'_>| {
                Ok(SeriesInfo::new(row.get(0)?, row.get::<_, i64>(1)? as u64))
            };
            let in_range =
                counts.query_map(params![READINGS_TABLE, pattern.stem(), pattern.end()], info)?;
            let mut found = in_range.collect::<Result<Vec<_>, _>>()?;
            found.retain(|series| pattern.matches(&series.name));
            Ok(found)
        })
    }

    async fn readings(&self, query: &Query) -> Result<VersionPage, Error> {
        if query.view != View::Current {
            return Err(only_current());
        }
        let (scan, mut page) = (query.scan(), RowPage::new(Revision(0), 0));
        let (std::ops::Bound::Included(from), Some(before)) = (&scan.start, &scan.before) else {
            unreachable!("a query's scan has both bounds");
        };
        self.query(|db| {
            let mut statement = db.prepare_cached(
                "SELECT key, value FROM thalweg_rows
                 WHERE table_name = ? AND scope = ? AND key >= ? AND key < ? ORDER BY key",
            )?;
            let mut rows = statement.query([&scan.table, &scan.scope, from, before])?;
            while let Some(row) = rows.next()?
                && page.offer(&scan, row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?)
            {
            }
            Ok(())
        })?;
        query.page_of(&page)
    }

    async fn sources(&self, _: &Pattern) -> Result<Vec<SourceInfo>, Error> {
        Ok(Vec::new())
    }

    async fn passes(&self, _: &str, _: u64, _: usize) -> Result<Vec<PassRecord>, Error> {
        Err(only_current())
    }

    async fn review(&self, _: &str, _: usize) -> Result<Report, Error> {
        Err(only_current())
    }

    async fn approve(&self, _: &str, _: &str) -> Result<Report, Error> {
        Err(only_current())
    }
}
