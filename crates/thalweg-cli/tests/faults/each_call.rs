//! Each of a real engine's own calls failing in turn: SQLite's on its files, and PostgreSQL's on its connections.
//!
//! A round tries every twentieth, from a place that its seed gives. So twenty rounds try them all.

use std::{collections::HashMap, fs};

use thalweg::postgres::PostgresStore;
use thalweg_test_servers::{Postgres, Proxy};

use crate::{
    Site, child::Orders, expect_sound, layers::Layers, seeds, strace, under, workload::Workload,
};

const STRIDE: usize = 20;

fn places(seed: u64) -> impl Iterator<Item = usize> {
    (seed as usize % STRIDE..).step_by(STRIDE)
}

/// Runs a workload under `strace` on a store that has been used, and gives the trace.
fn trace(site: &Site, call: &str, failing: Option<usize>) -> String {
    assert!(Orders::new(site, 1, 1).command().status().unwrap().success());
    let mut strace = strace(site, call);
    strace.args(failing.map(|place| format!("--inject={call}:error=EIO:when={}", place + 1)));
    strace.args(["", "-wal"].map(|suffix| format!("--trace-path={}{suffix}", site.store())));
    assert!(under(strace, &Orders::new(site, 2, 1).command()).status().unwrap().success());
    fs::read_to_string(site.path("trace")).unwrap()
}

/// `strace` counts for each thread apart.
fn most_calls_of_a_thread(trace: &str, call: &str) -> usize {
    let mut counts = HashMap::<_, usize>::new();
    for line in trace.lines().filter(|line| line.contains(&format!(" {call}("))) {
        *counts.entry(line.split(' ').next()).or_default() += 1;
    }
    counts.into_values().max().unwrap_or(0)
}

#[tokio::test]
#[ignore = "needs strace"]
async fn any_read_write_or_sync_of_sqlite_may_fail() {
    let mut failures = 0;
    for call in ["pread64", "pwrite64", "fsync", "fdatasync", "ftruncate"] {
        let calls = most_calls_of_a_thread(&trace(&Site::new(), call, None), call);
        for seed in seeds() {
            for place in places(seed).take_while(|&place| place < calls) {
                let site = Site::new();
                failures += trace(&site, call, Some(place)).matches("(INJECTED)").count();
                let verdict = site.verdict(&site.store()).await;
                expect_sound(seed, verdict.map_err(|why| format!("{call} {place}: {why}")));
            }
        }
    }
    assert!(failures > 0);
    eprintln!("{failures} calls on files failed");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn any_message_to_postgres_may_be_lost_or_its_answer() {
    let (server, mut cuts) = (Postgres::shared(), 0);
    for (seed, loses_message) in seeds().flat_map(|seed| [(seed, true), (seed, false)]) {
        for place in places(seed) {
            let (site, url, proxy) =
                (Site::new(), server.new_store(), Proxy::to(server.address()).await);
            let relayed = url.replace(&server.address().to_string(), &proxy.address.to_string());
            let layers = Layers::of_engine(PostgresStore::open(&relayed).await.unwrap());
            proxy.cut_after(place, loses_message);
            Workload::new(&layers, site.journal(), &site.path("replica.db"), 1).run(1).await;
            if proxy.cuts_left() > 0 {
                break;
            }
            cuts += 1;
            expect_sound(
                seed,
                site.verdict(&url).await.map_err(|why| format!("message {place}: {why}")),
            );
        }
    }
    assert!(cuts > 0);
    eprintln!("{cuts} connections were cut");
}
