//! Chunks against one SQLite row per event, at equal durability.
//!
//! `cargo bench -p thalweg-sqlite` appends a million 100-byte events in synced batches of 1,000,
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
    let payloads: Vec<_> = (0..EVENTS as u64).map(payload).collect();
    let ways: [fn(&Path, &[String]) -> Result<i64>; 2] = [in_chunks, row_per_event];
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
    println!("chunks         {chunks:9.0} events/s");
    println!("row per event  {rows:9.0} events/s");
    println!("ratio          {:9.2}", chunks / rows);
    Ok(())
}

/// 100 bytes of JSON, a third of them unlike any other event's.
fn payload(n: u64) -> String {
    let noise = n.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (site, stage) = (noise % 1000, noise % 9000 + 1000);
    let json = format!(
        r#"{{"id":"{n:09}","site":"gauge-{site:03}","stage_mm":{stage},"trace":"{noise:016x}","status":"provisional"}}"#
    );
    assert_eq!(json.len(), 103);
    json.replace("provisional", "approved")
}

fn in_chunks(path: &Path, payloads: &[String]) -> Result<i64> {
    let store = SqliteStore::open(path)?;
    futures::executor::block_on(async {
        for payloads in payloads.chunks(BATCH) {
            let mut batch = Batch::new();
            for payload in payloads {
                batch.push(Event::from_json("gauges", payload)?)?;
            }
            store.append(batch).await?;
        }
        Ok(store.head().await?)
    })
}

/// The plain layout, with the same settings and the index that reading one stream needs.
/// It is spared the validation of its JSON.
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
        for payload in payloads {
            insert.execute(params![payload.as_bytes(), 1_772_323_200])?;
        }
        drop(insert);
        transaction.commit()?;
    }
    Ok(db.last_insert_rowid())
}
