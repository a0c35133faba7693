//! Chunks against one SQLite row per event, at equal durability.
//!
//! `cargo bench -p thalweg-sqlite --bench append` appends a million 100-byte events in synced batches of 1,000,
//! five times each way in turn, and prints the medians.

use std::{error::Error, path::Path, time::Instant};

use rusqlite::{Connection, TransactionBehavior, params};
use thalweg_log::{Batch, Event, Log};
use thalweg_sqlite::SqliteStore;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const EVENTS: usize = 1_000_000;
const BATCH: usize = 1000;
const RUNS: usize = 5;

fn main() -> Result<()> {
    println!("events/s  in chunks    row per event  ratio");
    compare("telemetry", telemetry)?;
    compare("traced", traced)
}

fn compare(name: &str, payload: fn(u64) -> String) -> Result<()> {
    let payloads: Vec<_> = (0..EVENTS as u64).map(payload).collect();
    assert!(payloads.iter().all(|payload| payload.len() == 100));
    let ways = [in_chunks, row_per_event];
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        for (append, rates) in ways.iter().zip(&mut rates) {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
            let start = Instant::now();
            assert_eq!(append(&folder.path().join("bench.db"), &payloads)?, EVENTS as i64);
            rates.push(EVENTS as f64 / start.elapsed().as_secs_f64());
        }
    }
    let [chunks, rows] = rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[RUNS / 2]
    });
    println!("{name:9} {chunks:9.0} {rows:16.0} {:6.2}", chunks / rows);
    Ok(())
}

/// Ten gauges reporting in turn: a counter, a site and a random value.
fn telemetry(n: u64) -> String {
    let (site, stage) = (n % 10, n.wrapping_mul(0x9E37_79B9_7F4A_7C15) % 9000 + 1000);
    format!(
        r#"{{"id":"{n:09}","site":"gauge-{site:03}","stage_mm":{stage},"sensor":"pressure-gauge2","status":"approved"}}"#
    )
}

/// The same with a random site and a random 64-bit trace id, which compresses less.
fn traced(n: u64) -> String {
    let noise = n.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (site, stage) = (noise % 1000, noise % 9000 + 1000);
    format!(
        r#"{{"id":"{n:09}","site":"gauge-{site:03}","stage_mm":{stage},"trace":"{noise:016x}","status":"approved"}}"#
    )
}

fn batch(payloads: &[String]) -> Result<Batch> {
    let mut batch = Batch::new();
    for payload in payloads {
        batch.push(Event::from_json("gauges", payload)?)?;
    }
    Ok(batch)
}

fn in_chunks(path: &Path, payloads: &[String]) -> Result<i64> {
    let store = SqliteStore::open(path)?;
    futures::executor::block_on(async {
        for payloads in payloads.chunks(BATCH) {
            store.append(batch(payloads)?).await?;
        }
        Ok(store.head().await?)
    })
}

/// The plain layout, with the same batches, the same settings, and the index that reading one
/// stream needs. It is spared the hand-over to a writer thread.
fn row_per_event(path: &Path, payloads: &[String]) -> Result<i64> {
    let mut db = Connection::open(path)?;
    db.execute_batch(
        "PRAGMA journal_mode = wal; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA wal_autocheckpoint = 4000; PRAGMA cache_size = -8192;
         CREATE TABLE events (
             position INTEGER PRIMARY KEY, stream INTEGER NOT NULL, key TEXT,
             payload BLOB NOT NULL, created_at INTEGER NOT NULL, parent INTEGER
         );
         CREATE INDEX events_by_stream ON events (stream)",
    )?;
    for payloads in payloads.chunks(BATCH) {
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut insert = transaction
            .prepare_cached("INSERT INTO events (stream, payload, created_at) VALUES (1, ?, ?)")?;
        for event in batch(payloads)?.events() {
            insert.execute(params![event.payload, 1_772_323_200])?;
        }
        drop(insert);
        transaction.commit()?;
    }
    Ok(db.last_insert_rowid())
}
