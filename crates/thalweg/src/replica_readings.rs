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
            // GROUP BY would sort every row of this view.
            let mut keys = db.prepare(
                "SELECT scope, key FROM thalweg_rows
                 WHERE table_name = ? AND scope >= ? AND scope < CAST(? AS TEXT) ORDER BY scope, key",
            )?;
            let mut rows = keys.query(params![READINGS_TABLE, pattern.stem(), pattern.end()])?;
            // Each series with its count, and its first and last key.
            let mut found = Vec::<(String, u64, String, String)>::new();
            while let Some(row) = rows.next()? {
                let (scope, key) = (row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?);
                match found.last_mut() {
                    Some((name, count, _, last)) if name == scope => {
                        *count += 1;
                        key.clone_into(last);
                    }
                    _ => found.push((scope.into(), 1, key.into(), key.into())),
                }
            }
            let info = |(name, count, first, last): (_, _, String, String)| {
                let mut info = SeriesInfo::new(name, count);
                [info.first, info.last] = [first, last].map(|key| key.get(..27)?.parse().ok());
                info
            };
            Ok(found.into_iter().filter(|(name, ..)| pattern.matches(name)).map(info).collect())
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
