//! The embedded peers. `bench/embedded` does the work, in a process for each run.

use std::{process::Command, time::Duration};

use anyhow::ensure;

use crate::race::{Race, Role, note_missing};

/// `cargo xtask bench` names that program in this.
const PROGRAM: &str = "THALWEG_BENCH_EMBEDDED";

/// Enters each of `peers` for a workload with these numbers.
pub(crate) fn enter<const N: usize>(
    race: &mut Race<'_>,
    peers: &[&'static str],
    workload: &'static str,
    numbers: [usize; N],
) {
    for &peer in peers {
        let Some(program) = std::env::var_os(PROGRAM) else {
            note_missing(peer, "`cargo xtask bench` builds it for a full run");
            continue;
        };
        race.enter(peer, Role::Peer, move || {
            let ran = Command::new(&program)
                .args([peer, workload])
                .args(numbers.map(|n| n.to_string()))
                .output();
            async move {
                let ran = ran?;
                ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
                Ok(Duration::from_secs_f64(str::from_utf8(&ran.stdout)?.trim().parse()?))
            }
        });
    }
}
