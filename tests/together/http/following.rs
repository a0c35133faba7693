use std::time::Duration;

use thalweg::log::Trim;

use super::*;

#[tokio::test]
async fn last_event_id_overrides_the_query_and_passes_floors_from_before_the_reader() {
    let node = Node::new().await;
    for stream in ["a", "a", "b", "a"] {
        node.store.publish(stream, &0).await.unwrap();
    }
    node.store.trim(Trim::through("b".parse().unwrap(), 3)).await.unwrap();
    let (id, event) = Events::of(node.open("", "GET /v1/follow").await).next().await;
    assert_eq!((&*id, &event["stream"]), ("id: 1-1", &json!("a")));

    let resuming = |id| request("", "GET /v1/follow?after=4").header("last-event-id", id);
    let response = node.send(resuming("1-1"), "").await;
    assert_eq!(response.headers()["x-accel-buffering"], "no");
    let mut events = Events::of(response);
    node.store.publish("b", &0).await.unwrap();
    for offset in [2, 4, 5] {
        assert_eq!(events.next().await.1["offset"], offset);
    }
    for (id, expected) in [
        ("1", "410 trimmed"),
        ("9", "409 past_head"),
        ("4@4.0.0123456789abcdef", "409 history_changed"),
        ("x", "400 invalid"),
    ] {
        assert_eq!(code(node.send(resuming(id), "").await).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_stream_speaks_every_15_seconds_and_ends_within_one_of_a_revocation() {
    let node = Node::new().await;
    let token = node.token("read").await;
    let (mut events, began) =
        (Events::of(node.open(&token, "GET /v1/follow").await), tokio::time::Instant::now());
    assert_eq!(events.block().await.unwrap(), "retry: 1000\n\n");
    assert!(events.block().await.unwrap().starts_with("id: 0@0."));
    assert_eq!(events.block().await.unwrap(), ":\n\n");
    assert_eq!(began.elapsed(), Duration::from_secs(15));

    node.tokens().revoke(id_of(&token)).await.unwrap();
    events.ends_with("token_revoked").await;
    assert!(began.elapsed() <= Duration::from_secs(16));
}

#[tokio::test]
async fn nothing_published_after_a_narrowing_gets_through() {
    let node = Node::new().await;
    let token = node.token("read:a*").await;
    let mut events = Events::of(node.open(&token, "GET /v1/follow?pattern=a*").await);
    node.regrant(&token, "read").await;
    node.store.publish("ab", &1).await.unwrap();
    assert_eq!(events.next().await.0, "id: 1");

    node.regrant(&token, "read:ab").await;
    node.store.publish("ac", &2).await.unwrap();
    events.ends_with("forbidden").await;
}

#[tokio::test]
async fn followers_leave_room_for_publishers_and_a_browser_is_told_to_come_back() {
    let mut config = Config::default();
    config.max_connections = 4.try_into().unwrap();
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), config).await;
    let follow = async || Events::of(node.open("", "GET /v1/follow").await);
    let [mut first, _second, third] = [follow().await, follow().await, follow().await];
    follow().await.ends_with("busy").await;
    assert_eq!(node.fails("", "GET /v1/head?past=0").await, "503 busy");
    node.ok("", "POST /v1/publish?stream=a 1").await;

    drop(third);
    assert_eq!(follow().await.next().await.0, "id: 1");
    node.server.stop().await;
    first.ends_with("busy").await;
}
