use std::{io, time::Duration};

use futures::{StreamExt, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

#[tokio::test]
async fn a_mistake_in_a_request_is_named_and_stores_nothing() {
    let node = Node::new().await;
    let deep = format!("POST /v1/publish?stream=a {}", "[".repeat(100_000));
    let large = format!("POST /v1/publish?stream=a \"{}\"", "x".repeat(1 << 20));
    for (line, status, cause) in [
        ("POST /v1/publish 1", 400, "missing field `stream`"),
        ("POST /v1/publish?stream=a&parnet=1 1", 400, "unknown field `parnet`"),
        ("POST /v1/publish?stream=a&parent=x 1", 400, "parent: invalid digit"),
        ("POST /v1/publish?stream=thalweg/a 1", 400, "reserved"),
        ("POST /v1/publish?stream=a&expect_last=3 1", 409, "ends at offset 0"),
        (&deep, 413, "100 levels"),
        (&large, 413, "1048576 bytes"),
        (
            r#"POST /v1/append {"events":[{"stream":"a"}]}"#,
            400,
            "events[0]: missing field `payload`",
        ),
        (r#"POST /v1/append {"events":[]} and more"#, 400, "trailing characters"),
        (r#"POST /v1/passes {"source":"a","dryrun":true}"#, 400, "unknown field `dryrun`"),
        (r#"POST /v1/trim {"pattern":"*"}"#, 400, "one of through, older_than_ms and"),
        ("POST /v1/files?source=a&zoen=UTC x", 400, "zoen"),
        ("POST /v1/files?source=a time,v\n01/02/2026,1", 422, "--time-format"),
        ("GET /v1/tap?outcome=lost", 400, "`delivered`"),
        ("GET /v1/events?trims_before=1", 400, "needs after"),
        ("GET /v1/history?series=a/v&as_of=1", 400, "are not for history"),
        (r#"POST /v1/feeds/purge?feed=a {"all":true,"numbers":[1]}"#, 400, "either all or numbers"),
        ("GET /v1/publish", 405, "another method"),
        ("GET /v2/events", 404, "/openapi.json"),
    ] {
        let (got, problem) = node.call("", line).await;
        assert!(
            got == status && problem["detail"].as_str().unwrap().contains(cause),
            "{line:.60}: {problem}"
        );
    }
    assert_eq!(node.store.head().await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn a_body_that_never_ends_or_stalls_is_refused() {
    let node = Node::new().await;
    let spaces = axum::body::Bytes::from(vec![b' '; 1 << 20]);
    let endless = Body::from_stream(stream::repeat(spaces).map(Ok::<_, io::Error>));
    let (status, problem) = answer(node.send(request("", "POST /v1/trim"), endless).await).await;
    assert_eq!((status, &problem["limit"]), (413, &json!(64 << 20)));

    let stalled = Body::from_stream(stream::pending::<io::Result<Vec<u8>>>());
    assert_eq!(code(node.send(request("", "POST /v1/trim"), stalled).await).await, "408 slow_body");
}

async fn ask(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn rest_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    text
}

#[tokio::test]
async fn a_body_that_says_it_is_too_large_is_refused_unread() {
    let head = "POST /v1/passes HTTP/1.1\r\nhost: localhost\r\ncontent-length: 268435457\r\n\r\n";
    let answer = rest_of(ask(Node::new().await.listen().await, head).await).await;
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("268435456"), "{answer}");
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_gives_up_its_place() {
    let mut config = Config::default();
    config.max_connections = 1.try_into().unwrap();
    let address = Node::on(MemoryStore::new(), MemoryQueue::new(), config).await.listen().await;
    let (began, _silent) = (tokio::time::Instant::now(), ask(address, "GET /hea").await);
    let next = ask(address, "GET /healthz HTTP/1.0\r\nhost: localhost\r\n\r\n").await;
    assert!(rest_of(next).await.ends_with("ok\n") && began.elapsed() >= Duration::from_secs(30));
}

#[tokio::test]
async fn a_stop_takes_no_more_connections_and_finishes_the_request_under_way() {
    let node = Node::new().await;
    let listener = node.server.bind("127.0.0.1:0").await.unwrap();
    let (address, (stop, stopped)) =
        (listener.address(), futures::channel::oneshot::channel::<()>());
    let serving = tokio::spawn(listener.serve(async { _ = stopped.await }));
    let head = "POST /v1/publish?stream=a HTTP/1.1\r\nhost: localhost\r\ncontent-length: 1\r\nexpect: 100-continue\r\n\r\n";
    let mut publishing = ask(address, head).await;
    publishing.read_exact(&mut [0; 12]).await.unwrap();
    let mut following = Events::of(node.open("", "GET /v1/follow").await);

    drop(stop);
    following.ends_with("busy").await;
    assert!(TcpStream::connect(address).await.is_err());
    publishing.write_all(b"7").await.unwrap();
    assert!(rest_of(publishing).await.contains(r#""offset":1"#));
    serving.await.unwrap();
}

#[tokio::test]
async fn mounted_under_a_path_it_serves_the_api_and_the_console() {
    let mut node = Node::new().await;
    node.router = axum::Router::new().nest_service("/data", node.server.router());
    assert_eq!(node.ok("", "POST /data/v1/publish?stream=a 1").await["offset"], 1);
    assert_eq!(node.open("", "GET /data").await.headers()["location"], "./data/");
    let page = node.open("", "GET /data/").await;
    assert!(
        page.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none'")
    );
    assert!(text(page).await.starts_with("<!doctype html>"));
}

#[tokio::test]
async fn metrics_count_requests_by_route_and_keep_names_as_text() {
    let node = Node::new().await;
    node.ok("", "POST /v1/publish?stream=a 1").await;
    node.fails("", "GET /whatever").await;
    node.store.consumer(r#"a"} 9\"#, "a".parse().unwrap()).await.unwrap();
    let metrics = text(node.open("", "GET /metrics").await).await;
    for line in [
        r#"thalweg_http_requests_total{route="/v1/publish",status="200"} 1"#,
        r#"thalweg_http_requests_total{route="other",status="404"} 1"#,
        r#"thalweg_consumer_lag{consumer="a\"} 9\\"} 1"#,
        "thalweg_log_head 1",
        "thalweg_feeds_up 1",
    ] {
        assert!(metrics.lines().any(|shown| shown == line), "{line} is not in {metrics}");
    }
}

#[tokio::test]
async fn a_unit_over_the_limit_has_the_code_that_such_an_event_has() {
    let unit = json!([{ "id": "a", "body": "x".repeat((1 << 20) + 1) }]);
    let line = format!("POST /v1/feeds/push?feed=jobs {unit}");
    assert_eq!(Node::new().await.fails("", &line).await, "413 over_limit");
}

#[tokio::test]
async fn names_that_differ_by_a_backslash_are_different_series_of_a_metric() {
    let node = Node::new().await;
    for name in [r"a\b", r"a\\b", r#"a\""#, r#"a""#] {
        node.store.consumer(name, "a".parse().unwrap()).await.unwrap();
    }
    let metrics = text(node.open("", "GET /metrics").await).await;
    for label in [r"a\\b", r"a\\\\b", r#"a\\\""#, r#"a\""#] {
        let line = format!("thalweg_consumer_lag{{consumer=\"{label}\"}} 0");
        assert_eq!(metrics.lines().filter(|shown| *shown == line).count(), 1, "{metrics}");
    }
}

/// Each body breaks off after one item too many, so only a refusal made while reading says the limit.
#[tokio::test]
async fn a_list_in_a_body_is_refused_at_its_first_item_past_the_limit() {
    let node = Node::new().await;
    let pull = r#"POST /v1/pull {"asks":["#;
    for (start, item, limit) in [
        (r#"POST /v1/append {"events":["#, r#"["a",1]"#, 1_000_000),
        (r#"POST /v1/append {"expect_last":["#, r#"["a",1]"#, 1_000_000),
        ("POST /v1/feeds/push?feed=a [", r#"["a"]"#, 1_000_000),
        ("POST /v1/feeds/settle?feed=a [", r#"[[1,1],"done"]"#, 1_000_000),
        (r#"POST /v1/feeds/purge?feed=a {"numbers":["#, "1", 1_000_000),
        (pull, "[[],[],true]", 256),
        (&format!(r#"{pull}{{"scopes":["#), r#""a""#, 1024),
        (&format!(r#"{pull}{{"granted":["#), r#""a""#, 4096),
        (r#"POST /v1/passes {"series":["#, r#"["a",null,[]]"#, 100_000),
        (r#"POST /v1/passes {"skipped":["#, r#"["a","b"]"#, 100_000),
        (r#"POST /v1/routes {"rules":["#, r#"{"name":"n","action":"hold"}"#, 10_000),
        (r#"POST /v1/tokens {"grants":["#, r#""read""#, 256),
        ("PUT /v1/tokens?id=a [", r#""read""#, 256),
    ] {
        let line = format!("{start}{}", format!("{item},").repeat(limit + 1));
        let (status, problem) = node.call("", &line).await;
        assert_eq!((status, &problem["limit"]), (413, &json!(limit)), "{start}: {problem}");
    }

    let settings = format!(r#"POST /v1/passes {{"settings":[{}0]"#, "0,".repeat(1 << 18));
    assert_eq!(node.fails("", &settings).await, "413 over_limit");
}

/// No item is a reading, so only a count that is made before they are parsed says the limit.
#[tokio::test]
async fn the_readings_of_a_large_pass_are_counted_across_its_series_before_they_are_parsed() {
    let series = format!(r#"{{"name":"a/v","readings":[{}0]}}"#, "0,".repeat(3_250_000));
    let padding = " ".repeat(52 << 20);
    let line = format!(r#"POST /v1/passes {{"source":"a","series":[{series},{series}]{padding}}}"#);
    let (status, problem) = Node::new().await.call("", &line).await;
    assert_eq!((status, &problem["limit"]), (413, &json!(6_500_000)), "{problem}");
}
