//! A full or failing disk, a read-only folder, a locked database, and a clock that is stepped.
//! Each must give a clear error, lose nothing, and leave a store that works again.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    process::Command,
    time::Duration,
};

use thalweg::sqlite::{Options, rusqlite::Connection};
use thalweg_testkit::TestClock;

use crate::{
    Site, Tally,
    child::Orders,
    expect_sound,
    history::{Entry, Operation, Outcome},
    layers::Layers,
    seeds, strace, under,
    workload::{self, Workload},
};

fn run(site: &Site, seed: u64) {
    assert!(Orders::new(site, seed, 2).command().status().unwrap().success());
}

/// Every error so far has one of these causes, there are no more, and nothing is lost.
async fn expect_recovery(site: &Site, seed: u64, causes: &[&str]) -> Tally {
    let errors = site.journal().errors();
    assert!(!errors.is_empty(), "the fault did not show, with THALWEG_SEED={seed}");
    for error in &errors {
        assert!(causes.iter().any(|cause| error.contains(cause)), "{error}");
    }
    run(site, seed << 16 | 1);
    assert_eq!(site.journal().errors(), errors);
    expect_sound(seed, site.verdict(&site.store()).await)
}

/// The kernel's own errors, from a stretch of each thread's calls.
async fn with_failing(calls: &str, error: &str, within: u32, causes: &[&str]) {
    for seed in seeds() {
        let site = Site::new();
        let mut strace = strace(&site, calls);
        run(&site, seed << 16 | 2);
        let from = fastrand::Rng::with_seed(seed).u32(within / 2..within);
        strace.arg(format!("--inject={calls}:error={error}:when={from}..{}", from + within / 4));
        // The replica's threads make few calls, so only the store's files count.
        strace.args(["", "-wal"].map(|suffix| format!("--trace-path={}{suffix}", site.store())));
        assert!(under(strace, &Orders::new(&site, seed, 6).command()).status().unwrap().success());
        expect_recovery(&site, seed, causes).await;
    }
}

#[tokio::test]
#[ignore = "needs strace"]
async fn a_full_disk() {
    with_failing("pwrite64", "ENOSPC", 80, &["the disk is full"]).await;
}

#[tokio::test]
#[ignore = "needs strace"]
async fn a_disk_that_fails_to_sync() {
    with_failing("fsync,fdatasync", "EIO", 24, &["the disk failed"]).await;
}

#[tokio::test]
async fn a_read_only_folder() {
    for (mode, is_folder) in [(0o555, true), (0o444, false)] {
        let (site, (name, text)) = (Site::new(), workload::file(7));
        run(&site, 1);
        fs::write(site.path(&name), text).unwrap();
        let path = site.path(if is_folder { "" } else { "store.db" });
        let before = path.metadata().unwrap();
        // Root is not held to permissions unless it gives that up.
        let as_anyone = |command: Command| {
            let mut setpriv = Command::new("setpriv");
            setpriv.arg("--bounding-set=-dac_override").current_dir(site.path(""));
            if before.uid() == 0 { under(setpriv, &command) } else { command }
        };
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        let output =
            as_anyone(site.command(&format!("ingest {name} --source weir"))).output().unwrap();
        fs::set_permissions(&path, before.permissions()).unwrap();

        assert_eq!(output.status.code(), Some(1));
        assert!(as_anyone(site.command("publish other 1")).output().unwrap().status.success());
        site.journal().add(Entry::Began { id: 7, write: Operation::Pass });
        site.journal().add(Entry::Ended { id: 7, outcome: Outcome::Refused });
        site.journal().add(Entry::Failed(String::from_utf8(output.stderr).unwrap()));
        expect_recovery(&site, 1, &["is read-only"]).await;
    }
}

#[tokio::test]
async fn a_locked_database() {
    let site = Site::new();
    let (store, replica) = (site.store(), site.path("replica.db"));
    let layers =
        Layers::of_engine(Options::new().lock_timeout(Duration::ZERO).open(&store).unwrap());
    let mut workload = Workload::new(&layers, site.journal(), &replica, 1);
    workload.run(2).await;
    let neighbour = Connection::open(&store).unwrap();
    neighbour.execute_batch("BEGIN IMMEDIATE").unwrap();
    workload.run(2).await;
    neighbour.execute_batch("ROLLBACK").unwrap();
    workload.run(2).await;
    assert_eq!(expect_recovery(&site, 1, &["locked by another writer"]).await.refused, 6);
}

#[tokio::test]
async fn a_clock_stepped_an_hour_each_way() {
    for seed in seeds() {
        let (site, clock, hour) = (Site::new(), TestClock::default(), Duration::from_hours(1));
        let (time, replica) = (clock.clone(), site.path("replica.db"));
        let engine = Options::new().sync(false).clock(move || time.now()).open(site.store());
        let layers = Layers::of_engine(engine.unwrap());
        let mut workload = Workload::new(&layers, site.journal(), &replica, seed);
        for is_forwards in [false, true, true, false, false, true] {
            workload.run(2).await;
            if is_forwards { clock.advance(hour) } else { clock.rewind(hour) }
        }
        assert_eq!(site.journal().errors(), [""; 0]);
        assert_eq!(expect_sound(seed, site.verdict(&site.store()).await).stored, 48);
    }
}
