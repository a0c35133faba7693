//! Filling a store with copies of real rows. It is done in SQL, which takes minutes and not an hour.

use anyhow::Result;
use thalweg::{Database, postgres::tokio_postgres::Client};

use super::work::{Work, ingest};
use crate::payload::payload;

pub(super) const SEED_SERIES: &str = "seed/stage";
pub(super) const SEED_READINGS: usize = 10_000;

/// Stores the series that is copied, and makes the streams.
pub(super) async fn seed(database: &Database) -> Result<()> {
    ingest(database, "seed", 0, SEED_READINGS).await?;
    for caller in 0..10 {
        Work::Append(1).once(database, caller).await?;
    }
    Ok(())
}

/// Appends to ten streams in turn, up to this offset.
pub(super) async fn events_up_to(db: &Client, offset: i64) -> Result<()> {
    let append = "
        WITH ends AS MATERIALIZED (
            SELECT array_agg(name ORDER BY name) AS names, array_agg(ordinal ORDER BY name) AS ordinals
            FROM thalweg.streams AS s, thalweg.standing(s, 9e18::bigint) WHERE name LIKE 'gauges/%'),
        head AS MATERIALIZED (SELECT * FROM thalweg.head())
        INSERT INTO thalweg.events
        SELECT head + n + 1, ordinals[n % 10 + 1] + n / 10 + 1, created_at, 1, NULL, names[n % 10 + 1], NULL, $2
        FROM ends, head, generate_series(0, least($1 - head, 1000000) - 1) AS n";
    while db.execute(append, &[&offset, &payload(0).as_bytes()]).await? > 0 {}
    Ok(())
}

/// Copies the seed's readings to new series.
pub(super) async fn readings_up_to(db: &Client, readings: i64) -> Result<()> {
    let copy = "
        WITH seed AS (SELECT * FROM thalweg.partitions WHERE table_name = 'readings' AND scope = $1),
        new AS (
            INSERT INTO thalweg.partitions (table_name, scope, revision, checksum)
            SELECT table_name, 'copy/' || $2::bigint, revision, checksum FROM seed ON CONFLICT DO NOTHING RETURNING id)
        INSERT INTO thalweg.partition_rows
        SELECT new.id, key, value FROM new, thalweg.partition_rows WHERE partition_id = (SELECT id FROM seed) ORDER BY key";
    for number in 0..readings / SEED_READINGS as i64 {
        db.execute(copy, &[&SEED_SERIES, &number]).await?;
    }
    Ok(())
}
