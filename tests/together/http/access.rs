use thalweg::store::{Scan, Store};

use super::*;

#[tokio::test]
async fn without_tokens_only_this_machine_is_served_and_revoking_all_does_not_reopen() {
    let node = Node::new().await;
    let me = || request("", "GET /v1/me");
    assert_eq!(code(node.send(me(), "").await).await, "ok");
    let afar = me().extension(ConnectInfo(SocketAddr::from(([192, 0, 2, 1], 9))));
    let unknown = Request::get("/v1/me").header("host", "localhost");
    for request in [afar, unknown, me().header("x-forwarded-for", "192.0.2.1")] {
        assert_eq!(code(node.send(request, "").await).await, "401 unauthorized");
    }
    let refusal = node.server.bind("0.0.0.0:0").await.unwrap_err().to_string();
    assert!(
        refusal.contains("has no token") && refusal.contains("thalweg token create"),
        "{refusal}"
    );

    let secret = node.token("admin").await;
    node.tokens().revoke(id_of(&secret)).await.unwrap();
    assert_eq!(node.fails("", "GET /v1/me").await, "401 unauthorized");
    assert_eq!(node.fails("", "GET /healthz").await, "ok");
    let stored = node.store.scan(Scan::new("thalweg/tokens", "all")).await.unwrap();
    assert!(!stored.rows.last().unwrap().1.contains(&secret[secret.len() - 64..]));
}

#[tokio::test]
async fn a_first_token_that_would_lock_its_maker_out_is_refused() {
    let node = Node::new().await;
    for (grant, outcome) in [("read", "400 invalid"), ("admin:a*", "400 invalid"), ("admin", "ok")]
    {
        let line = format!(r#"POST /v1/tokens {{"station":"s","grants":["{grant}"]}}"#);
        assert_eq!(node.fails("", &line).await, outcome, "{grant}");
    }
}

#[tokio::test]
async fn a_foreign_host_is_refused_on_every_route_and_another_site_on_writes() {
    let mut config = Config::default();
    config.hosts.push("Thalweg.example.org".into());
    let node = Node::on(MemoryStore::new(), MemoryQueue::new(), config).await;
    let (token, publish) = (node.token("admin").await, "POST /v1/publish?stream=a");
    for (line, name, value, expected) in [
        ("GET /", "host", "rebound.example", "403 foreign_host"),
        ("GET /healthz", "host", "localhost.example:7878", "403 foreign_host"),
        ("GET /nowhere", "host", "rebound.example", "403 foreign_host"),
        (publish, "host", "127.0.0.1.example", "403 foreign_host"),
        (publish, "host", "thalweg.EXAMPLE.org:8443", "ok"),
        (publish, "host", "[::1]:7878", "ok"),
        (publish, "origin", "http://localhost:7878", "ok"),
        (publish, "origin", "https://thalweg.example.org", "ok"),
        (publish, "origin", "http://localhost:3000", "403 cross_site"),
        (publish, "origin", "null", "403 cross_site"),
        (publish, "sec-fetch-site", "same-origin", "ok"),
        (publish, "sec-fetch-site", "same-site", "403 cross_site"),
        (publish, "sec-fetch-site", "cross-site", "403 cross_site"),
        ("GET /", "sec-fetch-site", "cross-site", "ok"),
    ] {
        let mut request = request(&token, line);
        request.headers_mut().unwrap().insert(name, value.parse().unwrap());
        assert_eq!(code(node.send(request, "1").await).await, expected, "{line} {name}: {value}");
    }
}

#[tokio::test]
async fn change_streams_are_no_way_around_sync_scopes() {
    let node = Node::new().await;
    node.ok("", "POST /v1/files?source=secret time,v\n2026-01-01,1").await;
    let (narrow, whole) = (node.token("read sync:open/*").await, node.token("read sync").await);
    for line in [
        "GET /v1/events?pattern=thalweg/rows/readings",
        "GET /v1/follow?pattern=thalweg/*",
        "GET /v1/tag?stream=thalweg/rows/readings&offset=1",
        r#"POST /v1/consumers?name=c {"create":{"pattern":"thalweg/rows/*"}}"#,
    ] {
        assert_eq!(
            [node.fails(&narrow, line).await, node.fails(&whole, line).await],
            ["403 forbidden", "ok"]
        );
    }
    let streams = async |token, line| each(&node.ok(token, line).await["events"], "stream");
    assert_eq!(streams(&narrow, "GET /v1/events").await, json!(["ingest/secret"]));
    assert_eq!(
        streams(&narrow, "GET /v1/events?pattern=thalweg*&skip_reserved=false").await,
        json!([])
    );
    assert_eq!(
        streams(&whole, "GET /v1/events").await,
        json!(["thalweg/rows/readings", "ingest/secret"])
    );
    assert_eq!(Events::of(node.open(&narrow, "GET /v1/follow").await).next().await.0, "id: 2");

    let mut open = Events::of(node.open(&whole, "GET /v1/follow").await);
    node.regrant(&whole, "read sync:open/*").await;
    open.ends_with("forbidden").await;
}

#[tokio::test]
async fn lists_show_only_what_the_grants_cover() {
    let node = Node::new().await;
    for name in ["a", "b"] {
        node.ok("", &format!("POST /v1/files?source={name} time,v,w\n2026-01-01,1,2")).await;
        node.ok("", &format!(r#"POST /v1/feeds/push?feed={name} [{{"id":"u","body":""}}]"#)).await;
        node.store.consumer(name, format!("ingest/{name}").parse().unwrap()).await.unwrap();
    }
    let token = node.token("read:a/* read:b/w read:ingest/a work:b").await;
    for (list, names) in [
        ("streams", json!(["ingest/a"])),
        ("consumers", json!(["a"])),
        ("sources", json!(["a"])),
        ("series", json!(["a/v", "a/w", "b/w"])),
        ("feeds", json!(["b"])),
    ] {
        assert_eq!(each(&node.ok(&token, &format!("GET /v1/{list}")).await, "name"), names);
    }
}

#[tokio::test]
async fn a_batch_needs_every_stream_and_stations_do_not_share_idempotency_keys() {
    let node = Node::new().await;
    let (one, other) = (node.token("publish:a").await, node.token("publish:a*").await);
    let both =
        r#"POST /v1/append {"events":[{"stream":"a","payload":1},{"stream":"b","payload":1}]}"#;
    let probing = r#"POST /v1/append {"events":[],"expect_last":[{"stream":"b","offset":7}]}"#;
    assert_eq!(
        [node.fails(&one, both).await, node.fails(&one, probing).await],
        ["403 forbidden"; 2]
    );

    for (token, offset, repeated) in [(&one, 1, false), (&other, 2, false), (&one, 1, true)] {
        let request = request(token, "POST /v1/publish?stream=a").header("idempotency-key", "k");
        let (_, stored) = answer(node.send(request, "1").await).await;
        assert_eq!(stored, json!({ "offset": offset, "events": 1, "repeated": repeated }));
    }
}

#[tokio::test]
async fn the_tap_names_stations_and_refusals_and_shows_no_payload() {
    let node = Node::new().await;
    let [watcher, till, packing] =
        [node.token("tap").await, node.token("publish:a").await, node.token("read:a").await];
    let mut tap = Events::of(node.open(&watcher, "GET /v1/tap").await);
    let _following = node.open(&packing, "GET /v1/follow?pattern=a").await;
    node.fails(&till, r#"POST /v1/publish?stream=b "hush""#).await;
    node.fails(&till, "POST /v1/publish?stream=a {hush").await;
    node.ok(&till, r#"POST /v1/publish?stream=a "hush""#).await;

    let mut seen = Vec::new();
    while seen.len() < 3 {
        seen.extend(tap.next().await.1["messages"].as_array().unwrap().clone());
    }
    let seen = Value::from(seen);
    assert_eq!(each(&seen, "outcome"), json!(["refused", "refused", "delivered"]));
    assert_eq!(
        (&seen[2]["from_station"], &seen[2]["to_stations"]),
        (&json!("publish:a"), &json!(["read:a"]))
    );
    assert!(!seen.to_string().contains("hush"));
    node.regrant(&watcher, "tap:b").await;
    tap.ends_with("forbidden").await;
}
