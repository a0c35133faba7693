//! Each call on the engine failing in turn, and engines that are broken on purpose.

mod wrapper;

use std::sync::Arc;

use self::wrapper::{Fault, Faulty};
use crate::{Site, Tally, check, expect_sound, layers::Layers, seeds, workload::Workload};

/// Returns how many calls the workload made, and the verdict on the engine beneath the fault.
async fn run_under(fault: Fault, seed: u64, laps: usize) -> (usize, Result<Tally, String>) {
    // A replica syncs its file, which is quick in memory.
    let site = tempfile::tempdir_in("/dev/shm").map_or_else(|_| Site::new(), Site::at);
    let (engine, replica) = (Arc::new(Faulty::new(fault)), site.path("replica.db"));
    let layers = Layers::on(engine.clone(), engine.clone());
    Workload::new(&layers, site.journal(), &replica, seed).run(laps).await;
    let calls = engine.calls();
    let beneath = Layers::on(Arc::new(engine.store.clone()), Arc::new(engine.queue.clone()));
    engine.hurry();
    (calls, check(&site.journal().entries(), &beneath, &replica).await)
}

#[tokio::test]
async fn any_call_may_fail_before_or_after_it_takes_effect() {
    // The time goes with the square of the laps, so only a soak has a second.
    let laps = seeds().count().min(2);
    for seed in seeds() {
        let (calls, verdict) = run_under(Fault::None, seed, laps).await;
        let Tally { stored, refused, unknown } = expect_sound(seed, verdict);
        assert_eq!((stored, refused, unknown), (4 * laps, 0, 0));

        let (mut refused, mut unknown) = (0, 0);
        for call in 0..calls {
            // The outage goes on, so that a retry fails too.
            for (takes_effect, outage) in [(false, 0), (true, 0), (true, 2)] {
                let fault = Fault::Fail { call, takes_effect, outage };
                let verdict = run_under(fault, seed, laps).await.1;
                let tally = expect_sound(seed, verdict.map_err(|why| format!("{fault:?}: {why}")));
                (refused, unknown) = (refused + tally.refused, unknown + tally.unknown);
            }
        }
        assert!(refused > 0 && unknown > 0);
        eprintln!("each of {calls} calls failed in three ways");
    }
}

#[tokio::test]
async fn the_checker_catches_each_broken_engine() {
    for (fault, finding) in [
        (Fault::SkipsAnOffset, "skipped to offset"),
        (Fault::TakesStaleTickets, "acknowledged with a stale ticket"),
        (Fault::StoresHalfABatch, "is not whole"),
        (Fault::StoresHalfAPass, "is not whole in weir/c"),
        (Fault::StoresWhatItRefuses, "was refused, and is there"),
        (Fault::ForgetsPushes, "was confirmed, and is lost"),
        (Fault::HidesAChange, "the replica shows"),
    ] {
        let verdict = run_under(fault, 1, 6).await.1;
        assert!(verdict.as_ref().is_err_and(|why| why.contains(finding)), "{fault:?}: {verdict:?}");
    }
}
