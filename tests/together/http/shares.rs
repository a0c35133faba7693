//! What one token can take of what all share.

use std::{io, time::Duration};

use axum::body::Bytes;
use futures::{FutureExt, StreamExt, stream};
use tokio::{task::JoinHandle, time::sleep};

use super::*;

async fn node_with_connections(most: u32) -> Node {
    let mut config = Config::default();
    config.max_connections = most.try_into().unwrap();
    Node::on(MemoryStore::new(), MemoryQueue::new(), config).await
}

/// Opens a stream, unless the server ends it at once.
async fn try_open(node: &Node, token: &str, line: &str) -> Option<Events> {
    let mut events = Events::of(node.open(token, line).await);
    events.block().await;
    let is_refused = events.block().now_or_never().flatten().is_some_and(|b| b.contains("busy"));
    (!is_refused).then_some(events)
}

/// Opens streams until one is refused.
async fn take_all(node: &Node, token: &str, line: &str) -> Vec<Events> {
    let mut open = Vec::new();
    while let Some(events) = try_open(node, token, line).await {
        open.push(events);
    }
    open
}

/// Sends this many mebibytes of a body, and no more. It ends if the server refuses it.
async fn stall(node: &Node, token: &str, mebibytes: usize) -> JoinHandle<String> {
    let spaces = stream::repeat(Bytes::from(vec![b' '; 1 << 20])).take(mebibytes);
    let body = Body::from_stream(spaces.chain(stream::pending()).map(Ok::<_, io::Error>));
    let request = request(token, "POST /v1/passes").body(body).unwrap();
    let response = node.router.clone().call(request);
    let upload = tokio::spawn(async { code(response.await.unwrap()).await });
    // Time is paused, so this returns once the server has taken all that it will.
    sleep(Duration::from_millis(1)).await;
    upload
}

#[tokio::test(start_paused = true)]
async fn one_token_cannot_take_every_place_to_follow_or_tap() {
    for (connections, line) in [(32, "GET /v1/follow?pattern=a"), (2048, "GET /v1/tap?pattern=a")] {
        let node = node_with_connections(connections).await;
        let greedy = node.token("read:a tap:a").await;
        let taken = take_all(&node, &greedy, line).await;
        assert!(taken.len() > 4);
        assert_eq!(node.fails(&greedy, "GET /v1/me").await, "ok");
        for grants in ["read tap", "admin"] {
            let other = node.token(grants).await;
            assert!(try_open(&node, &other, line).await.is_some(), "{grants}: {line}");
        }
        drop(taken);
        assert!(try_open(&node, &greedy, line).await.is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn no_number_of_tokens_takes_the_last_place_from_an_admin() {
    let node = node_with_connections(32).await;
    let line = "GET /v1/follow?pattern=a";
    let mut taken = Vec::new();
    for _ in 0..24 {
        taken.push(take_all(&node, &node.token("read:a").await, line).await);
    }
    assert!(try_open(&node, &node.token("admin").await, line).await.is_some());
}

#[tokio::test(start_paused = true)]
async fn stalled_uploads_of_one_token_leave_room_for_the_bodies_of_others() {
    let node = Node::new().await;
    let greedy = node.token("ingest:a").await;
    let mut uploads = Vec::new();
    for _ in 0..3 {
        uploads.push(stall(&node, &greedy, 256).await);
    }
    let large = format!(r#"POST /v1/passes {{"source":"b"}}{}"#, " ".repeat(1 << 20));
    for grants in ["ingest:b", "admin"] {
        node.ok(&node.token(grants).await, &large).await;
    }
    let outcomes = futures::future::try_join_all(uploads).await.unwrap();
    assert_eq!(outcomes, ["408 slow_body", "503 busy", "503 busy"]);
}

#[tokio::test(start_paused = true)]
async fn one_token_cannot_hold_every_connection_with_requests_that_do_not_end() {
    let node = node_with_connections(16).await;
    let greedy = node.token("ingest:a").await;
    let mut uploads = Vec::new();
    for _ in 0..16 {
        uploads.push(stall(&node, &greedy, 0).await);
    }
    assert!(uploads.iter().filter(|upload| !upload.is_finished()).count() <= 8);
    node.ok(&node.token("read").await, "GET /v1/me").await;
}

#[tokio::test(start_paused = true)]
async fn a_body_that_only_trickles_is_refused_as_soon_as_one_that_stalls() {
    let node = Node::new().await;
    let drip = async |()| {
        sleep(Duration::from_secs(20)).await;
        Ok::<_, io::Error>(" ")
    };
    let body = Body::from_stream(stream::repeat(()).then(drip));
    let began = tokio::time::Instant::now();
    assert_eq!(code(node.send(request("", "POST /v1/trim"), body).await).await, "408 slow_body");
    assert_eq!(began.elapsed(), Duration::from_secs(30));
}
