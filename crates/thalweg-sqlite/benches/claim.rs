//! Whether a backlog slows claiming.
//!
//! `cargo bench -p thalweg-sqlite --bench claim` claims and acknowledges 100-byte units a hundred at
//! a time, synced, beside backlogs of each kind. It prints the median of five interleaved runs.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use thalweg_feed::{Claim, Push, Queue, Unit, Verdict};
use thalweg_sqlite::SqliteStore;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FEED: &str = "jobs";
const STEP: usize = 1000;
const STEPS: usize = 20;
const RUNS: usize = 5;

fn main() -> Result<()> {
    futures::executor::block_on(async {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let mut cases = Vec::new();
        for (kind, backlog) in
            [("ready", 1000), ("ready", 1_000_000), ("delayed", 1_000_000), ("dead", 1_000_000)]
        {
            let store = SqliteStore::open(folder.path().join(format!("{kind}-{backlog}.db")))?;
            for _ in 0..backlog / STEP {
                push(
                    &store,
                    if kind == "delayed" { Duration::from_hours(9) } else { Duration::ZERO },
                )
                .await?;
                if kind == "dead" {
                    work(&store, STEP, &Verdict::Bury("no good".into())).await?;
                }
            }
            cases.push((format!("{backlog} {kind}"), store, Vec::new()));
        }
        for _ in 0..RUNS {
            for (_, store, rates) in &mut cases {
                let mut working = Duration::ZERO;
                for _ in 0..STEPS {
                    push(store, Duration::ZERO).await?;
                    let start = Instant::now();
                    for _ in 0..STEP / 100 {
                        work(store, 100, &Verdict::Done).await?;
                    }
                    working += start.elapsed();
                }
                rates.push((STEPS * STEP) as f64 / working.as_secs_f64());
            }
        }
        for (name, _, mut rates) in cases {
            rates.sort_by(f64::total_cmp);
            println!("{name:>16} {:7.0} units/s", rates[RUNS / 2]);
        }
        Ok(())
    })
}

async fn push(store: &SqliteStore, delay: Duration) -> Result<()> {
    Ok(store
        .push(FEED, vec![Push::delayed(Unit::new("unit", vec![b'x'; 100]), delay); STEP])
        .await?)
}

async fn work(store: &SqliteStore, count: usize, verdict: &Verdict) -> Result<()> {
    let leases = store.claim(FEED, Claim::new(count, Duration::from_secs(30), 10)).await?.leases;
    assert_eq!(leases.len(), count);
    let verdicts = leases.iter().map(|lease| (lease.ticket, verdict.clone())).collect();
    assert_eq!(store.settle(FEED, verdicts).await?, []);
    Ok(())
}
