//! NATS as operators set it up: with limits, in clusters, and full.

use std::time::Duration;

use futures::TryStreamExt;
use thalweg::{
    feed::{Claim, Push, Queue, Unit, Verdict},
    nats::NatsQueue,
    routes::Route,
};

use super::{nats::jetstream, *};

fn units(count: usize, bytes: usize) -> Vec<Push> {
    vec![Unit::new("u", vec![0; bytes]).into(); count]
}

fn claim(max: usize) -> Claim {
    Claim::new(max, Duration::from_secs(30), 9)
}

fn account(limits: &str) -> String {
    format!(
        "accounts {{ A {{ jetstream {{ {limits} }}, users: [{{ user: me }}] }} }}\nno_auth_user: me\n"
    )
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn an_account_may_demand_a_size_for_each_stream_and_limit_each_pull() {
    let limits =
        "jetstream { store_dir: data, limits { max_request_batch: 4, max_ack_pending: 100 } }\n";
    let server = Nats::start(&(account("max_file: 25MB, max_bytes_required: true") + limits));
    let queue = NatsQueue::connect(&server.url()).await.unwrap();
    queue.push("jobs", units(6, 1)).await.unwrap();
    let leases = queue.claim("jobs", claim(100)).await.unwrap().leases;
    queue.settle("jobs", vec![(leases[0].ticket, Verdict::Bury("no".into()))]).await.unwrap();
    assert_eq!((leases.len(), queue.depth("jobs").await.unwrap().dead), (4, 1));

    let sized = NatsQueue::connect(&format!("{}?max_bytes=5000", server.url())).await.unwrap();
    sized.push("small", units(1, 1)).await.unwrap();
    let streams = jetstream(&server).await.streams().map_ok(|stream| stream.config.max_bytes);
    let mut sizes: Vec<_> = streams.try_collect().await.unwrap();
    sizes.sort_unstable();
    assert_eq!(sizes, [5000, 5000, 512 << 10, 512 << 10]);
    assert_eq!(queue.guarantees().await.unwrap().max_body_bytes, 504 << 10);
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_full_account_is_worked_off_though_a_dead_letter_finds_no_room() {
    let server = Nats::start(&account("max_file: 100KB"));
    let queue = NatsQueue::connect(&server.url()).await.unwrap();
    let refusal = queue.push("jobs", units(20, 10_000)).await.unwrap_err();
    assert!(refusal.reason.contains("resource limits exceeded"), "{refusal}");
    let stored = queue.depth("jobs").await.unwrap().ready;

    for verdict in
        [Verdict::Bury("no".into()), Verdict::Done, Verdict::Done, Verdict::Bury("no".into())]
    {
        let ticket = queue.claim("jobs", claim(1)).await.unwrap().leases[0].ticket;
        assert_eq!(queue.settle("jobs", vec![(ticket, verdict)]).await, Ok(Vec::new()));
    }
    // The first is put off, and not lost.
    let depth = queue.depth("jobs").await.unwrap();
    assert_eq!((depth.ready, depth.in_flight, depth.dead), (stored - 4, 1, 1));
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_cluster_replicates_by_default_through_a_member_without_jetstream() {
    let nodes = Nats::cluster(&["", "", "", "jetstream: disabled"]);
    let admin = jetstream(&nodes[3]).await;
    while admin.streams().try_next().await.is_err() {
        tokio::task::yield_now().await;
    }
    let queue = NatsQueue::connect(&nodes[3].url()).await.unwrap();
    for _ in 0..2 {
        assert_eq!(queue.push_once("jobs", "route", 7, units(2, 1)).await, Ok(true));
    }
    let stream = admin.streams().try_next().await.unwrap().unwrap();
    assert_eq!((stream.config.num_replicas, stream.state.messages), (3, 2));

    let alone = Nats::start("jetstream: disabled");
    assert!(
        NatsQueue::connect(&alone.url())
            .await
            .unwrap_err()
            .to_string()
            .contains("JetStream is off")
    );
}

#[tokio::test]
#[ignore = "needs NATS and PostgreSQL"]
async fn no_server_passes_for_durable_unless_it_can_be_known_to_sync() {
    let is_durable = async |queue: &dyn Queue| queue.guarantees().await.unwrap().is_durable;
    let nats = Nats::shared();
    assert!(!is_durable(&NatsQueue::connect(&nats.url()).await.unwrap()).await);
    let can_sync = async_nats::connect(nats.url()).await.unwrap().is_server_compatible(2, 10, 0);
    match NatsQueue::connect(&format!("{}?sync=always", nats.url())).await {
        Ok(queue) => assert!(can_sync && is_durable(&queue).await),
        Err(error) => assert!(!can_sync && error.to_string().contains("before 2.10"), "{error}"),
    }
    let mut postgres = Postgres::start();
    assert!(is_durable(&PostgresStore::open(&postgres.url()).await.unwrap()).await);
    postgres.restart("-c fsync=off");
    assert!(!is_durable(&PostgresStore::open(&postgres.url()).await.unwrap()).await);
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn an_event_that_is_too_large_for_the_feed_is_held_and_its_route_goes_on() {
    let options = thalweg::Options::new().feed_url(Nats::shared().new_queue());
    let database = options.open("memory://").await.unwrap();
    let (log, routes) = (database.log(), database.routes());
    routes.add(Route::new("r", "a".parse().unwrap(), "jobs"), Start::Oldest).await.unwrap();
    for bytes in [1, (1 << 20) - 100, 1] {
        log.publish("a", &"x".repeat(bytes)).await.unwrap();
    }
    routes.catch_up(&Pattern::all()).await.unwrap();
    assert_eq!(database.queue().depth("jobs").await.unwrap().ready, 2);
    assert!(routes.release("r", 2).await.unwrap_err().to_string().contains("max_payload"));
    let held = routes.held("r", 0).await.unwrap();
    assert_eq!(
        (held.len(), held[0].reason.as_deref()),
        (1, Some("its feed takes at most 1040384 bytes"))
    );
}
