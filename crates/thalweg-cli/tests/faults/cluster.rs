//! Failover under load, which `cargo xtask cluster` runs.
//!
//! Each round has a store of its own, and meets every kind of fault once. A fault lasts until service is back,
//! and the next waits until the cluster is whole again.

mod load;
mod machines;

use std::{collections::BTreeMap, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use self::{load::Load, machines::Machines};
use crate::{Site, Tally, expect_sound, seeds};

/// How soon after a fault all service must be back.
const PROMISED: Duration = Duration::from_secs(30);
/// When the run gives up on that, or on the cluster becoming whole.
const HOPELESS: Duration = Duration::from_mins(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Primary,
    Standby,
    NatsLeader,
    /// The first of our two.
    Server,
    PostgresConnections,
    NatsConnections,
}

/// A kill closes connections. A pause leaves them open and silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Kill,
    Pause,
}

fn every_fault() -> Vec<(Target, Harm)> {
    use Target::*;
    let targets = [Primary, Standby, NatsLeader, Server, PostgresConnections, NatsConnections];
    targets.into_iter().flat_map(|target| [(target, Harm::Kill), (target, Harm::Pause)]).collect()
}

/// Waits for `is_so` by asking it again and again.
async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    while !is_so().await {
        sleep(Duration::from_millis(100)).await;
    }
}

type Outages = BTreeMap<(Target, Harm), Vec<Duration>>;

async fn round(machines: &mut Machines, seed: u64, outages: &mut Outages) -> Tally {
    let (url, feed_url) = machines.urls(seed);
    let mut site = Site { feed_url: Some(feed_url), ..Site::new() };
    let mut random = fastrand::Rng::with_seed(seed);
    let mut faults = every_fault();
    random.shuffle(&mut faults);

    let mut load = Load::start(&site, &url, seed).await;
    for (target, harm) in faults {
        timeout(HOPELESS, machines.until_whole()).await.expect("the cluster is not whole");
        load.until_served(&[0, 1]).await;
        sleep(Duration::from_millis(random.u64(..1000))).await;
        if target == Target::Server {
            load.harm_first_server(harm);
        } else {
            machines.harm(target, harm, seed).await;
        }
        let began = Instant::now();
        load.until_served(if target == Target::Server { &[1] } else { &[0, 1] }).await;
        eprintln!(
            "{harm:?} {target:?}: service was back in {:.1} s",
            began.elapsed().as_secs_f32()
        );
        outages.entry((target, harm)).or_default().push(began.elapsed());
        machines.mend();
        load.mend().await;
    }
    timeout(HOPELESS, machines.until_whole()).await.expect("the cluster is not whole");
    load.until_served(&[0, 1]).await;
    load.stop().await;
    let verdict = site.verdict(&url).await;
    if verdict.is_err() {
        machines.describe_feeds().await;
        site.folder.disable_cleanup(true);
        eprintln!("the journal and each command's output are in {:?}", site.folder.path());
    }
    let tally = expect_sound(seed, verdict);
    machines.remove_feeds().await;
    tally
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Patroni and etcd, and many minutes"]
async fn nothing_is_lost_and_service_returns() {
    let (mut machines, mut outages) = (Machines::start().await, Outages::new());
    for seed in seeds() {
        eprintln!("seed {seed}: {:?}", round(&mut machines, seed, &mut outages).await);
    }
    for ((target, harm), times) in &mut outages {
        times.sort_unstable();
        let (median, longest) = (times[times.len() / 2], times[times.len() - 1]);
        eprintln!(
            "{harm:?} {target:?}: {} faults, median {median:.1?}, longest {longest:.1?}",
            times.len()
        );
    }
    assert!(
        outages.values().flatten().all(|&time| time <= PROMISED),
        "service was not back in {PROMISED:?}"
    );
}
