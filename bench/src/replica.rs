//! A replica's first pull, against inserting the same rows into SQLite.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use thalweg::{
    Database,
    ingest::READINGS_TABLE,
    log::Pattern,
    replica::rusqlite::{Connection, params},
    store::{Partitions, Rows, Scan},
};

use crate::{
    data::write_csv,
    ingest::ingest,
    race::{Outcome, Race, Role, Setup},
};

pub(crate) async fn bootstrap(readings: usize, setup: &Setup) -> Result<Outcome> {
    let folder = TempDir::new()?;
    let database = thalweg::open(&folder.path().join("store.db").display().to_string()).await?;
    write_csv(&folder.path().join("file.csv"), readings, false)?;
    let rows = ingest(&database, &folder.path().join("file.csv")).await?.new as i64;

    let mut race = Race::default();
    race.enter("Thalweg", Role::Ours, || pull(&database, rows));
    race.enter("a bulk insert", Role::Peer, || insert(&database, rows));
    race.run(readings, setup).await
}

async fn pull(database: &Database, rows: i64) -> Result<Duration> {
    let folder = TempDir::new()?;
    let replica = thalweg::open_replica(folder.path().join("replica.db"))?;
    let began = Instant::now();
    replica.subscribe("all", READINGS_TABLE, vec![Pattern::all()])?;
    replica.puller(database.transport()).sync(|_| {}).await?;
    checked(began.elapsed(), replica.snapshot()?.connection(), rows)
}

/// From memory, in order, with one prepared statement in one synced transaction.
async fn insert(database: &Database, rows: i64) -> Result<Duration> {
    let (store, mut partitions) = (database.store().context("it is local")?, Vec::<Rows>::new());
    for partition in store.partitions(Partitions::new(READINGS_TABLE, Pattern::all())).await? {
        partitions.push(store.scan(Scan::new(READINGS_TABLE, partition.scope).whole()).await?.rows);
    }
    let folder = TempDir::new()?;
    let mut db = Connection::open(folder.path().join("plain.db"))?;
    db.execute_batch(
        "PRAGMA journal_mode = wal; PRAGMA synchronous = FULL;
         CREATE TABLE thalweg_rows (scope INTEGER, key TEXT, value TEXT, PRIMARY KEY (scope, key)) WITHOUT ROWID",
    )?;
    let (began, transaction) = (Instant::now(), db.transaction()?);
    let mut insert = transaction.prepare("INSERT INTO thalweg_rows VALUES (?, ?, ?)")?;
    for (scope, partition) in (0..).zip(&partitions) {
        partition
            .iter()
            .try_for_each(|(key, value)| insert.execute(params![scope, key, value]).map(drop))?;
    }
    drop(insert);
    transaction.commit()?;
    checked(began.elapsed(), &db, rows)
}

fn checked(took: Duration, db: &Connection, rows: i64) -> Result<Duration> {
    ensure!(
        db.query_one("SELECT count(*) FROM thalweg_rows", [], |row| row.get(0)) == Ok(rows),
        "rows are missing"
    );
    Ok(took)
}
