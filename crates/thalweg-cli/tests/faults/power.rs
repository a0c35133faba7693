//! Power loss, which a kill does not test.
//!
//! A workload runs under `strace`, which records each write and sync beneath SQLite, in one order with
//! the workload's own journal. The trace is then cut at random, and the files are made again as a disk
//! might hold them: with all that was synced, and none or some sectors of what was not.

mod disk;
mod trace;

use std::fs;

use self::disk::Disk;
use crate::{Site, Tally, child::Orders, expect_sound, seeds, strace, under};

const CUTS_A_TRACE: usize = 15;
/// In one the store is closed and opened again. In the other its write-ahead log comes round.
const LAPS: [(u64, usize); 2] = [(2, 3), (1, 16)];

/// The verdict after each cut.
async fn cut_the_power(seed: u64, laps: (u64, usize), syncs: bool) -> Vec<Result<Tally, String>> {
    let (site, mut random) = (Site::new(), fastrand::Rng::with_seed(seed));
    let mut strace = strace(&site, trace::CALLS);
    strace.args(["-y", "-xx", "-s", "1000000"]);
    let mut orders = Orders::new(&site, seed, 0);
    (orders.laps, orders.syncs) = (laps, syncs);
    assert!(under(strace, &orders.command()).status().unwrap().success());

    let calls = trace::parse(&fs::read_to_string(site.path("trace")).unwrap(), site.folder.path());
    let mut cuts: Vec<_> = (0..CUTS_A_TRACE).map(|_| random.usize(..=calls.len())).collect();
    cuts.sort_unstable();
    let (mut disk, mut done, mut verdicts) = (Disk::default(), 0, Vec::new());
    for cut in cuts {
        calls[done..cut].iter().for_each(|call| disk.apply(call));
        done = cut;
        let after = Site::new();
        for (name, bytes) in disk.after_power_loss(&mut random) {
            fs::write(after.path(name), bytes).unwrap();
        }
        let verdict = after.verdict(&after.store()).await;
        verdicts.push(verdict.map_err(|why| format!("after call {cut} of {}: {why}", calls.len())));
    }
    verdicts
}

#[tokio::test]
#[ignore = "needs strace"]
async fn what_was_confirmed_survives_the_loss_of_all_that_was_not_synced() {
    for (seed, laps) in seeds().flat_map(|seed| LAPS.map(|laps| (seed, laps))) {
        let verdicts = cut_the_power(seed, laps, true).await;
        let stored = verdicts.into_iter().map(|verdict| expect_sound(seed, verdict).stored);
        assert!(stored.max() > Some(8));
    }
    eprintln!("{} power cuts", seeds().count() * LAPS.len() * CUTS_A_TRACE);
}

#[tokio::test]
#[ignore = "needs strace"]
async fn a_store_that_does_not_sync_is_caught() {
    let verdicts = cut_the_power(1, LAPS[0], false).await;
    let is_lost = |verdict: &Result<_, String>| {
        verdict.as_ref().is_err_and(|why| why.contains("was confirmed, and is lost"))
    };
    assert!(verdicts.iter().any(is_lost), "{verdicts:?}");
}
