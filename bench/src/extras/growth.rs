//! Each workload at its size and at ten times that, in a process of its own so that its peak shows.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::race::{Setup, short};

const WORKLOADS: [&str; 8] = [
    "append-64-publishers",
    "append-1000",
    "replay",
    "feed-100",
    "ingest-first",
    "ingest-revised",
    "ingest-same",
    "bootstrap",
];

pub(super) fn report(setup: &Setup) -> Result<()> {
    println!("\nOne run each. The peak is the whole process's, and includes filling the store.\n");
    println!(
        "| Workload | Items | Seconds | At ten times | Peak MiB | At ten times |\n|---|---|---|---|---|---|"
    );
    for workload in WORKLOADS {
        let ([items, seconds, peak], [_, longer, higher]) =
            (run(workload, "1", setup)?, run(workload, "10", setup)?);
        println!(
            "| {workload} | {} | {seconds:.2} | {longer:.2} | {peak:.0} | {higher:.0} |",
            short(items)
        );
    }
    Ok(())
}

fn run(workload: &str, times: &str, setup: &Setup) -> Result<[f64; 3]> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([workload, "--json", "--alone", "--runs", "1", "--times", times]);
    let ran = command.args((setup.shrink > 1).then_some("--small")).output()?;
    ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let line: Value = serde_json::from_slice(&ran.stdout)?;
    let (items, rate) =
        line["items"].as_f64().zip(line["ours"].as_f64()).context("it gave no rate")?;
    Ok([items, items / rate, line["peak_bytes"].as_f64().unwrap_or(f64::NAN) / f64::from(1 << 20)])
}
