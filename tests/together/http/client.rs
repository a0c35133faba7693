use std::time::Duration;

use thalweg::{
    feed::{FeedErrorKind, Queue, Unit},
    log::{AppendError, Batch, Error, Event, Pattern, Start, StorageErrorKind},
    replica::Replica,
};
use thalweg_testkit::{Engine, TestClock};

use super::*;
use thalweg_test_servers::Proxy;

use crate::Site;

struct Served(SocketAddr);

impl Engine for Served {
    type Handle = Client;

    const CASES: u32 = 16;

    async fn create(clock: TestClock) -> Self {
        let now = move || clock.now();
        let (store, queue) = (MemoryStore::with_clock(now.clone()), MemoryQueue::with_clock(now));
        Self(Node::on(store, queue, Config::default()).await.listen().await)
    }

    async fn open(&self) -> Client {
        client_of(self.0)
    }
}

thalweg_testkit::log_suite!(Served);
thalweg_testkit::queue_suite!(Served);

#[tokio::test]
async fn an_append_whose_answer_is_lost_is_stored_once_and_a_push_is_not_sent_twice() {
    let node = Node::new().await;
    let proxy = Proxy::to(node.listen().await).await;
    let (client, mut batch) = (client_of(proxy.address), Batch::new());
    batch.push(Event::new("a", &1).unwrap()).unwrap().expect_last("a", 0).unwrap();
    client.head().await.unwrap();

    proxy.lose_answers_to("/v1/append", 2);
    let appended = client.append(batch).await.unwrap();
    assert_eq!((appended.offsets, appended.repeated, proxy.cuts_left()), (1..2, false, 0));

    proxy.lose_answers_to("/v1/append", 1);
    let in_doubt = client.clone().patience(Duration::ZERO).publish("a", &2).await;
    assert!(matches!(in_doubt, Err(AppendError::Unknown(_))), "{in_doubt:?}");
    assert_eq!(node.store.head().await, Ok(2));

    proxy.lose_answers_to("/v1/feeds/push", 1);
    let lost = client.push("jobs", vec![Unit::new("u", vec![]).into()]).await.unwrap_err();
    assert_eq!(
        (lost.kind, node.queue.depth("jobs").await.unwrap().ready),
        (FeedErrorKind::Retryable, 1)
    );
}

#[tokio::test]
async fn a_refusal_arrives_even_while_a_large_body_is_being_sent_and_no_error_shows_a_secret() {
    let node = Node::new().await;
    let (address, token) = (node.listen().await, node.token("read").await);
    let client = client_of(address).token(&token).unwrap();
    let units = vec![Unit::new("u", vec![b'x'; 1 << 20]).into(); 16];
    assert!(
        client
            .push("jobs", units)
            .await
            .unwrap_err()
            .reason
            .contains("needs the grant publish:jobs")
    );
    let denied = client.publish("a", &1).await;
    assert!(
        matches!(denied, Err(AppendError::Refused(Error::Storage(e))) if e.kind == StorageErrorKind::Denied)
    );

    assert!(Client::new("http://localhost/v1/").unwrap_err().detail.ends_with("without /v1"));
    let in_url = Client::new(&format!("http://me:{token}@{address}")).unwrap_err();
    assert!(!format!("{client:?} {in_url:?}").contains(&token));
}

#[tokio::test]
async fn a_follower_resumes_across_a_restart_with_no_gap_or_repeat() {
    let first = Node::new().await;
    let address = first.listen().await;
    let mut events = client_of(address).follow(Pattern::all(), Start::Oldest);
    first.store.publish("a", &1).await.unwrap();
    assert_eq!(events.try_next().await.unwrap().unwrap().offset, 1);
    first.server.stop().await;
    while tokio::net::TcpStream::connect(address).await.is_ok() {}
    first.store.publish("a", &2).await.unwrap();

    let second = Node::on(first.store.clone(), MemoryQueue::new(), Config::default()).await;
    tokio::spawn(
        second.server.bind(&address.to_string()).await.unwrap().serve(std::future::pending()),
    );
    assert_eq!(events.try_next().await.unwrap().unwrap().offset, 2);
}

#[tokio::test]
async fn a_changed_grant_narrows_and_then_revokes_a_waiting_replica_and_a_wrong_token_does_neither()
{
    let (node, site) = (Node::new().await, Site::new());
    node.ok("", "POST /v1/files?source=weir time,a,b\n2026-01-01,1,2").await;
    let (client, token) = (client_of(node.listen().await), node.token("sync").await);
    let replica = Replica::open(site.path("replica.db")).unwrap();
    replica.subscribe("all", "readings", vec![Pattern::all()]).unwrap();
    let puller =
        |token: &str| replica.puller(std::sync::Arc::new(client.clone().token(token).unwrap()));
    let rows = || -> i64 {
        let sql = "SELECT count(*) FROM thalweg_rows";
        replica.snapshot().unwrap().connection().query_one(sql, [], |row| row.get(0)).unwrap()
    };
    let mut updates = Box::pin(puller(&token).follow());
    let mut until = async |count| {
        while rows() != count {
            updates.try_next().await.unwrap();
        }
    };
    until(2).await;
    assert!(puller("mistyped").step().await.is_err() && rows() == 2);

    tokio::join!(until(1), node.regrant(&token, "sync:weir/a"));
    let tokens = node.tokens();
    tokio::join!(until(0), tokens.revoke(id_of(&token))).1.unwrap();
    assert_eq!(json!(replica.snapshot().unwrap().catchup("all").unwrap())["status"], "revoked");
}

#[tokio::test]
async fn a_write_that_a_proxy_answers_for_is_of_unknown_outcome() {
    for status in [200, 500, 524] {
        let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = client_of(socket.local_addr().unwrap()).patience(std::time::Duration::ZERO);
        let proxy = async {
            use tokio::io::{AsyncReadExt, AsyncWriteExt};
            let (mut stream, _) = socket.accept().await.unwrap();
            _ = stream.read(&mut [0; 4096]).await.unwrap();
            let answer = format!("HTTP/1.1 {status} Oh\r\ncontent-length: 6\r\n\r\n<html>");
            stream.write_all(answer.as_bytes()).await.map(|()| stream).unwrap()
        };
        let (answer, _stream) = tokio::join!(client.publish("a", &1), proxy);
        assert!(matches!(answer, Err(AppendError::Unknown(_))), "{status}: {answer:?}");
    }
}

#[tokio::test]
async fn another_server_that_forbids_a_pull_deletes_no_rows() {
    let site = Site::new();
    let replica = Replica::open(site.path("replica.db")).unwrap();
    replica.subscribe("all", "readings", vec![Pattern::all()]).unwrap();
    let pull = async |node: &Node, grants| {
        let client = client_of(node.listen().await).token(&node.token(grants).await).unwrap();
        replica.puller(std::sync::Arc::new(client)).sync(|_| {}).await
    };
    let ours = Node::new().await;
    ours.ok("", "POST /v1/files?source=weir time,a\n2026-01-01,1").await;
    pull(&ours, "sync").await.unwrap();

    let outcome = pull(&Node::new().await, "read").await;
    assert!(matches!(outcome, Err(thalweg::replica::Error::OtherStore(_))), "{outcome:?}");
    assert!(!replica.snapshot().unwrap().is_empty().unwrap());
    let outcome = pull(&ours, "read").await;
    assert!(matches!(outcome, Err(thalweg::replica::Error::Stopped { .. })), "{outcome:?}");
    assert!(replica.snapshot().unwrap().is_empty().unwrap());
}

#[tokio::test]
async fn each_write_is_held_to_the_grants_on_arrival_and_recorded_under_the_station() {
    use thalweg::ingest::{Correction, Span, StoreTarget, Target};

    let (node, site) = (Node::new().await, Site::new());
    node.ok("", "POST /v1/files?source=weir time,a,b\n2026-01-01,1,2").await;
    let token = node.token("sync").await;
    let client = std::sync::Arc::new(client_of(node.listen().await).token(&token).unwrap());
    let replica = thalweg::open_replica(site.path("replica.db")).unwrap();
    replica.subscribe("all", "readings", vec![Pattern::all()]).unwrap();
    replica.puller(client.clone()).sync(|_| {}).await.unwrap();

    let withdraw = |series| {
        let mut correction = Correction::new(series, Span::ALL, "a spike");
        correction.withdraw = true;
        correction
    };
    let corrections = vec![withdraw("weir/a"), withdraw("weir/b")];
    replica.edit(|editor| thalweg::correct_replica(editor, corrections)).unwrap();
    replica.put("notes", "weir/a", "visit", &"cleared").unwrap();
    replica.put("readings", "weir/a", "2026-01-02T00:00:00.000000Z", &(5, 1)).unwrap();
    let rejected = async || {
        _ = replica.puller(client.clone()).send_writes().sync(|_| {}).await;
        let mut open = replica.snapshot().unwrap().writes().unwrap();
        open.retain(|local| local.rejection().is_some());
        for local in &open {
            replica.edit(|editor| thalweg::keep_write(editor, local.number)).unwrap();
        }
        let listed = open
            .iter()
            .map(|local| format!("{} {}", local.number, local.rejection().unwrap().code));
        listed.collect::<Vec<_>>().join(", ")
    };
    for (grants, expected) in [
        ("sync", "1 forbidden, 2 forbidden, 3 forbidden, 4 forbidden"),
        ("sync:weir/b correct:weir/a write", "1 forbidden, 2 forbidden, 3 forbidden, 4 forbidden"),
        ("sync correct:weir/a", "2 forbidden, 3 forbidden, 4 invalid"),
        ("sync write:weir/*", "2 forbidden, 4 forbidden"),
    ] {
        node.regrant(&token, grants).await;
        assert_eq!(rejected().await, expected, "{grants}");
    }
    node.tokens().revoke(id_of(&token)).await.unwrap();
    assert_eq!(rejected().await, "2 forbidden, 4 forbidden");

    let station = node.tokens().tokens().await.unwrap().remove(0).station;
    let made = StoreTarget::new(node.store.clone()).corrections("weir").await.unwrap();
    assert!(matches!(&made[..], [one] if one.author == Some(station) && one.made_at.is_some()));
}
