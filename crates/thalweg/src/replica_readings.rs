//! A replica's readings, through the trait that a store's are read by.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use thalweg_ingest::{
    Error, Pattern, Query, READINGS_TABLE, Readings, SeriesInfo, VersionPage, View,
};
use thalweg_log::{StorageError, StorageErrorKind};
use thalweg_replica::{
    Snapshot,
    rusqlite::{self, Connection, params},
};
use thalweg_store::{Revision, RowPage, Scan};
use thalweg_wire::SubscriptionCatchup;

/// The current readings in a snapshot of a replica, unless they would be old or missing because it has
/// not caught up. What was revoked is left out, as a server leaves out what a token may not read.
pub fn replica_readings(snapshot: Snapshot) -> Result<Arc<dyn Readings>, Error> {
    let mut subscriptions = snapshot.subscriptions().map_err(failure)?;
    subscriptions.retain(|one| one.table() == READINGS_TABLE);
    if subscriptions.is_empty() {
        return Err(failure(
            "the replica has no subscription to readings; `thalweg pull` makes one",
        ));
    }
    for subscription in subscriptions {
        if let SubscriptionCatchup::Known { id, status, bootstrap_complete: false, .. } =
            subscription.catchup()
            && status != "revoked"
        {
            return Err(failure(format_args!(
                "subscription {id:?} is not caught up, so readings would be old or missing; \
                 `thalweg catchup` says why, and `thalweg pull` or `thalweg forget` mends it"
            )));
        }
    }
    Ok(Arc::new(ReplicaReadings(Mutex::new(snapshot))))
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

#[async_trait]
impl Readings for ReplicaReadings {
    async fn series(&self, pattern: &Pattern) -> Result<Vec<SeriesInfo>, Error> {
        self.query(|db| {
            let mut counts = db.prepare(
                "SELECT scope, count(*), substr(min(key), 1, 27), substr(max(key), 1, 27) FROM thalweg_rows
                 WHERE table_name = ? AND scope >= ? AND scope < CAST(? AS TEXT)
                 GROUP BY scope ORDER BY scope",
            )?;
            let info = |row: &rusqlite::Row<'_>| {
                let mut info = SeriesInfo::new(row.get(0)?, row.get::<_, i64>(1)? as u64);
                info.first = row.get::<_, String>(2)?.parse().ok();
                info.last = row.get::<_, String>(3)?.parse().ok();
                Ok(info)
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
            return Err(failure("a replica keeps no history; ask the store that it copies"));
        }
        if query.raw {
            return Err(failure(
                "a replica has only corrected values; ask the store that it copies",
            ));
        }
        query.page_of(&self.query(|db| scan(db, &query.scan()))?)
    }
}

/// One page of a scan of readings, as the replica shows them.
pub(crate) fn scan(db: &Connection, scan: &Scan) -> rusqlite::Result<RowPage> {
    let (std::ops::Bound::Included(from), Some(before)) = (&scan.start, &scan.before) else {
        unreachable!("a scan of readings has both bounds");
    };
    let mut statement = db.prepare_cached(
        "SELECT key, value FROM thalweg_rows
         WHERE table_name = ? AND scope = ? AND key >= ? AND key < ? ORDER BY key",
    )?;
    let mut rows = statement.query([&scan.table, &scan.scope, from, before])?;
    let mut page = RowPage::new(Revision(0), 0);
    while let Some(row) = rows.next()?
        && page.offer(scan, row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?)
    {}
    Ok(page)
}
