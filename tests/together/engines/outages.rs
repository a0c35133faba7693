//! Two servers on one PostgreSQL, which fails under them.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::{StreamExt, TryStreamExt, future::join_all};
use thalweg::{
    bus::{Bus, Inbox},
    log::{AppendError, Error},
};

use super::*;

/// What only the transaction of an append sends along with its `COMMIT`.
const COMMIT: &str = "COMMIT\0B";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_append_whose_commit_is_cut_says_so_and_is_safe_to_repeat_with_its_key() {
    let server = Postgres::shared();
    let proxy = Proxy::to(server.address()).await;
    let url = server.new_store().replace(&server.address().to_string(), &proxy.address.to_string());
    let (store, mut batch) = (PostgresStore::open(&url).await.unwrap(), one_event("a"));
    batch.idempotency_key("once").unwrap();

    proxy.lose_answers_to(COMMIT, 1);
    let in_doubt = store.append(batch.clone()).await;
    assert!(matches!(in_doubt, Err(AppendError::Unknown(_))), "{in_doubt:?}");
    assert_eq!((store.append(batch).await.unwrap().offsets, store.head().await), (1..2, Ok(1)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn publishers_on_two_servers_lose_and_reorder_nothing_across_restarts_and_cut_commits() {
    const EACH: usize = 60;
    let mut postgres = Postgres::start();
    let proxy = Proxy::to(postgres.address()).await;
    let url = postgres.url().replace(&postgres.address().to_string(), &proxy.address.to_string());
    let servers = [serve(&url).await, serve(&url).await];
    let confirmed = AtomicUsize::new(0);

    // Each switches servers with every event, and every fault comes with some still to publish.
    let (allowed, gate) = tokio::sync::watch::channel(0);
    let publish = async |publisher: usize| {
        let mut offsets = Vec::new();
        for n in 0..EACH {
            gate.clone().wait_for(|allowed| n < *allowed).await.unwrap();
            offsets.push(
                servers[(publisher + n) % 2].publish(&format!("p/{publisher}"), &n).await.unwrap(),
            );
            confirmed.fetch_add(1, SeqCst);
        }
        offsets
    };
    let faults = async {
        for (round, until) in [20, 40, EACH].into_iter().enumerate() {
            allowed.send_replace(until);
            while confirmed.load(SeqCst) < 6 * (until - 15) {
                tokio::task::yield_now().await;
            }
            postgres = tokio::task::spawn_blocking(move || {
                match round {
                    0 => postgres.restart(""),
                    1 => _ = (postgres.crash(), postgres.restart("")),
                    _ => {}
                }
                postgres
            })
            .await
            .unwrap();
            proxy.lose_answers_to(COMMIT, 3);
        }
        postgres
    };
    let follow = |server: &Client| {
        tokio::spawn(
            server.follow(Pattern::all(), Start::Oldest).take(6 * EACH).try_collect::<Vec<_>>(),
        )
    };
    let followers = servers.each_ref().map(follow);
    let (offsets, _postgres) = tokio::join!(join_all((0..6).map(&publish)), faults);

    assert_eq!((proxy.cuts_left(), servers[0].head().await), (0, Ok(6 * EACH as i64)));
    for follower in followers {
        let events = follower.await.unwrap().unwrap();
        assert!(events.iter().map(|event| event.offset).eq(1..=6 * EACH as i64));
        for (publisher, offsets) in offsets.iter().enumerate() {
            let own = events.iter().filter(|event| event.stream == format!("p/{publisher}"));
            assert!(
                own.map(|event| (event.payload_as().unwrap(), &event.offset))
                    .eq(offsets.iter().enumerate())
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn two_servers_route_each_event_once_and_a_replica_may_switch_between_them() {
    use thalweg::{
        feed::Queue,
        formats::{Reader, Window},
        ingest::Target,
        routes::{Route, Routes},
    };
    let postgres = Postgres::shared();
    let (url, site) = (postgres.new_store(), crate::Site::new());
    let servers = [serve(&url).await, serve(&url).await];
    servers[0]
        .add(Route::new("r", "ingest/*".parse().unwrap(), "jobs"), Start::Oldest)
        .await
        .unwrap();
    let replica = thalweg::open_replica(site.path("replica.db")).unwrap();
    replica.subscribe("all", "readings", vec![Pattern::all()]).unwrap();

    for day in 1..=20 {
        let parsed = Reader::new("weir", Default::default())
            .read(format!("time,v\n2026-03-{day:02},1").as_bytes());
        servers[day % 2].submit(&parsed.unwrap().into_pass(Window::File).unwrap()).await.unwrap();
        let (mut puller, mut rows) =
            (replica.puller(std::sync::Arc::new(servers[day / 2 % 2].clone())), 0);
        puller.sync(|update| rows += update.rows + update.notices.len() as u64).await.unwrap();
        assert_eq!(rows, 1);
    }
    servers[1].catch_up(&Pattern::all()).await.unwrap();
    let depth = servers[0].depth("jobs").await.unwrap();
    assert_eq!((depth.ready, depth.blocked), (1, 19));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn followers_are_told_when_a_failover_has_lost_what_they_had() {
    let server = Postgres::shared();
    let url = server.new_store();
    let store = PostgresStore::open(&url).await.unwrap();
    let bus = Bus::start(store.clone(), "here", tokio::spawn).await.unwrap();
    let subscribe =
        async || bus.connect().subscribe(Pattern::all(), Inbox::default()).await.unwrap();
    let (mut follower, mut subscriber) =
        (store.follow(Pattern::all(), Start::Oldest), subscribe().await);
    for offset in 1..=3 {
        store.publish("a", &offset).await.unwrap();
        assert_eq!(follower.try_next().await.unwrap().unwrap().offset, offset);
        assert_eq!(subscriber.next().await.unwrap().offset, offset);
    }

    let (db, schema) = (connect(server).await, schema_of(&url));
    let lose = format!("DELETE FROM {schema}.events WHERE position > 1");
    let (followed, heard, lost) =
        futures::join!(follower.try_next(), subscriber.next(), db.batch_execute(&lose));
    let past_head = Error::PastHead { offset: 3, head: 1 };
    assert_eq!((lost.ok(), followed, heard), (Some(()), Err(past_head.clone()), Err(past_head)));

    let mut newcomer = subscribe().await;
    assert_eq!(store.publish("b", &0).await, Ok(2));
    assert_eq!(newcomer.next().await.unwrap().stream, "b");
}
