//! Verifying a replica without its server.

use rusqlite::Connection;

use crate::{
    Error, Replica,
    error::Result,
    partition::{Partition, execute},
    records, writes,
};

/// What a sound replica holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Contents {
    /// The rows that it shows.
    pub rows: u64,
    /// Its subscriptions.
    pub subscriptions: u64,
    /// The writes that are pending or rejected.
    pub writes: u64,
}

impl Replica {
    /// Reads the whole file, and fails if anything is not as it was stored. Partitions that fail their
    /// checksums are marked, so that the next pull fetches them again.
    pub fn check(&self) -> Result<Contents> {
        let snapshot = self.snapshot()?;
        let db = snapshot.connection();
        let verdict: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(Error::damaged(verdict.lines().last().unwrap_or_default()));
        }
        records::all(db)?;
        writes::each(db, "true", [], |_| true)?;

        if !writes::are_shown_rightly(db)? {
            self.write(writes::show_afresh)?;
            return Err(Error::DamagedPending);
        }

        let damaged = damaged_partitions(db)?;
        if let Some(first) = damaged.first() {
            let mark =
                "UPDATE thalweg_partitions SET is_suspect = 1 WHERE table_name = ? AND scope = ?";
            self.write(|db| {
                damaged.iter().try_for_each(|one| execute(db, mark, [&one.table, &one.scope]))
            })?;
            let (table, scope) = (first.table.clone(), first.scope.clone());
            return Err(Error::DamagedRows { table, scope, others: damaged.len() - 1 });
        }
        let rows: i64 = db.query_one("SELECT count(*) FROM thalweg_rows", [], |row| row.get(0))?;
        let (subscriptions, writes) = (snapshot.subscriptions()?.len(), snapshot.writes()?.len());
        Ok(Contents {
            rows: rows as u64,
            subscriptions: subscriptions as u64,
            writes: writes as u64,
        })
    }
}

fn damaged_partitions(db: &Connection) -> Result<Vec<Partition>> {
    let mut damaged = Vec::new();
    for partition in Partition::select(db, "ORDER BY table_name, scope", [])? {
        if partition.count(db, "")? != partition.checksum {
            damaged.push(partition);
        }
    }
    Ok(damaged)
}
