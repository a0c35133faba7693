//! Every route, with every sort of token.

use std::collections::BTreeSet;

use super::*;

const ACTIONS: [&str; 10] =
    ["read", "publish", "ingest", "approve", "correct", "work", "sync", "write", "tap", "admin"];

/// Whether a route asks for its action on the name in the request, or on anything.
#[derive(Clone, Copy, PartialEq)]
enum On {
    Name,
    Anything,
}
use On::{Anything, Name};

const PULL: &str = r#"POST /v1/pull {"nonce":1,"table":"t","asks":[],"max_bytes":9,"wait_ms":0}"#;

const CORRECT: &str = r#"POST /v1/amendments {"source":"z","operation":{"correct":[{"series":"z/v",
    "span":{"from":"2026-01-01T00:00:00Z","to":"2027-01-01T00:00:00Z"},"withdraw":true,"reason":"ice"}]}}"#;

/// Each request, and the actions beside `admin` that allow it.
const TABLE: &[(&str, &str, On)] = &[
    ("GET /metrics", "tap", Name),
    ("GET /v1/me", "read publish ingest approve correct work sync write tap", Anything),
    ("POST /v1/publish?stream=a 1", "publish", Name),
    (r#"POST /v1/append {"events":[{"stream":"a","payload":null}]}"#, "publish", Name),
    (r#"POST /v1/trim {"pattern":"a","through":0}"#, "", Name),
    ("GET /v1/events?pattern=a", "read", Name),
    ("GET /v1/follow?pattern=a", "read", Name),
    ("GET /v1/head", "read", Anything),
    ("GET /v1/streams", "read", Anything),
    ("GET /v1/tag?stream=a&offset=0", "read", Name),
    ("GET /v1/consumers", "read", Anything),
    ("GET /v1/consumers/places", "read", Anything),
    (r#"POST /v1/consumers?name=c {"create":{"pattern":"a"}}"#, "read", Name),
    (r#"POST /v1/consumers?name=c {"commit":1}"#, "read", Name),
    (r#"POST /v1/consumers?name=c {"pin":true}"#, "", Name),
    (r#"POST /v1/consumers?name=c "remove""#, "", Name),
    (r#"POST /v1/consumers?name=thalweg/routes/r "remove""#, "", Name),
    (r#"POST /v1/passes {"source":"a"}"#, "ingest", Name),
    (r#"POST /v1/passes {"source":"a","approve":"x"}"#, "", Name),
    (r#"POST /v1/passes {"source":"a","guard":{"max_loss":16}}"#, "", Name),
    (r#"POST /v1/passes {"source":"a","guard":{"min_loss":6}}"#, "", Name),
    (r#"POST /v1/passes {"source":"a","guard":{"max_gap":25}}"#, "", Name),
    (r#"POST /v1/passes {"source":"a","guard":{"guard_values":false}}"#, "", Name),
    (r#"POST /v1/passes {"source":"a","dry_run":true}"#, "", Name),
    ("POST /v1/files?source=a time,v\n2026-01-01,1", "ingest", Name),
    ("POST /v1/files?source=a&max_loss=100 time,v\n2026-01-01,1", "", Name),
    ("POST /v1/files?source=a&replace=1&dry_run=true time,v\n2026-01-01,1", "", Name),
    ("POST /v1/files?source=y&never_withdraw=true&dry_run=true time,v\n2026-01-01,1", "", Name),
    ("GET /v1/refusal?source=a", "read approve", Name),
    (r#"POST /v1/approve {"source":"a","approve":"x"}"#, "approve", Name),
    (r#"POST /v1/amendments {"source":"a","operation":{"revert":1}}"#, "", Name),
    (r#"POST /v1/amendments {"source":"z","operation":{"approve":{}}}"#, "read approve", Name),
    (
        r#"POST /v1/amendments {"source":"z","operation":{"approve":{"token":"x"}}}"#,
        "approve",
        Name,
    ),
    (r#"POST /v1/amendments {"source":"z","operation":{"reject":{}}}"#, "approve", Name),
    (
        r#"POST /v1/amendments {"source":"a","operation":{"undo":1},"dry_run":true}"#,
        "approve",
        Name,
    ),
    (r#"POST /v1/amendments {"source":"a","operation":{"set_guard":{}}}"#, "approve", Name),
    (CORRECT, "correct", Name),
    (r#"POST /v1/amendments {"source":"z","operation":{"drop":["z:1"]}}"#, "correct", Name),
    (
        r#"POST /v1/amendments {"source":"z","operation":{"describe":{"series":"z/v","metadata":{}}}}"#,
        "",
        Name,
    ),
    (
        r#"POST /v1/amendments {"source":"z","operation":{"join_series":{"from":"z/v","to":"z/w"}}}"#,
        "",
        Name,
    ),
    (r#"POST /v1/amendments {"source":"z","operation":{"rename_source":"y"}}"#, "", Name),
    (r#"POST /v1/amendments {"source":"z","operation":"delete_source"}"#, "", Name),
    (
        r#"POST /v1/amendments {"source":"z","operation":{"name_pass":{"name":"n"}}}"#,
        "approve",
        Name,
    ),
    (
        r#"POST /v1/amendments {"source":"z","operation":{"prune":"2026-01-01T00:00:00Z"}}"#,
        "",
        Name,
    ),
    (
        r#"POST /v1/amendments {"source":"d","operation":{"derive":{"formula":"{a/v}"}},"dry_run":true}"#,
        "",
        Name,
    ),
    ("GET /v1/corrections?source=a", "read", Anything),
    ("GET /v1/sources", "read ingest approve correct", Anything),
    ("GET /v1/passes?source=a", "read approve", Name),
    ("POST /v1/poll?source=a", "approve", Name),
    ("GET /v1/unreadable", "read ingest approve correct", Anything),
    ("GET /v1/status", "read ingest approve correct", Anything),
    ("GET /v1/series", "read ingest approve correct", Anything),
    ("GET /v1/readings?series=a/v", "read", Name),
    ("GET /v1/history?series=a/v", "read", Name),
    ("GET /v1/changes?series=a/v", "read", Name),
    ("GET /v1/wide?source=a", "read", Anything),
    ("GET /v1/export?format=json&from=2100", "read", Anything),
    ("GET /v1/diff?source=a&old=1&new=1", "read", Name),
    ("GET /v1/chart?series=a/v", "read", Name),
    ("GET /v1/feeds", "publish work", Anything),
    ("GET /v1/feeds/guarantees", "publish work", Anything),
    ("GET /v1/feeds/depth?feed=a", "publish work", Name),
    (r#"POST /v1/feeds/push?feed=a [{"id":"u","body":"x"}]"#, "publish work", Name),
    ("POST /v1/feeds/claim?feed=a {}", "work", Name),
    ("POST /v1/feeds/settle?feed=a []", "work", Name),
    ("GET /v1/feeds/news?feed=a&past=0&wait_ms=0", "work", Name),
    ("GET /v1/feeds/units?feed=a&status=ready", "work", Name),
    (r#"POST /v1/feeds/cancel?feed=a {"numbers":[1]}"#, "", Name),
    (
        r#"POST /v1/feeds/push-once?feed=a&sender=s&sequence=1 [{"id":"u","body":"x"}]"#,
        "publish work",
        Name,
    ),
    (r#"POST /v1/feeds/pause?feed=a {"is_paused":false}"#, "", Name),
    ("GET /v1/feeds/dead?feed=a", "work", Name),
    (r#"POST /v1/feeds/redrive?feed=a {"all":true}"#, "", Name),
    (r#"POST /v1/feeds/purge?feed=a {"numbers":[1]}"#, "", Name),
    (PULL, "sync", Anything),
    (r#"POST /v1/writes {"nonce":1,"store":null,"writes":[]}"#, "correct write", Anything),
    ("GET /v1/conflicts", "read", Anything),
    ("DELETE /v1/conflicts?scope=a/v&id=none", "correct", Name),
    ("GET /v1/routes", "", Name),
    ("GET /v1/routes/status", "", Name),
    (r#"POST /v1/routes {"name":"r","pattern":"a","feed":"a"}"#, "", Name),
    ("POST /v1/routes/catch-up?pattern=a", "work", Name),
    (r#"POST /v1/rules?route=r {"name":"n","action":"hold"}"#, "", Name),
    ("DELETE /v1/rules?route=r&name=n", "", Name),
    ("DELETE /v1/routes?name=r", "", Name),
    ("GET /v1/held/routes", "", Name),
    ("GET /v1/held?route=r", "", Name),
    ("GET /v1/held/body?route=r&offset=1", "", Name),
    ("POST /v1/held/release?route=r&offset=1", "", Name),
    ("DELETE /v1/held?route=r&offset=1", "", Name),
    ("GET /v1/tap?pattern=a", "tap", Name),
    ("GET /v1/tokens", "", Name),
    (r#"POST /v1/tokens {"station":"s","grants":["read"]}"#, "", Name),
    (r#"PUT /v1/tokens?id=none ["read"]"#, "", Name),
    ("DELETE /v1/tokens?id=none", "", Name),
];

#[tokio::test]
async fn every_route_refuses_no_token_a_wrong_one_and_each_insufficient_grant() {
    let node = Node::new().await;
    let (admin, revoked) = (node.token("admin").await, node.token("admin").await);
    node.tokens().revoke(id_of(&revoked)).await.unwrap();
    let forged = format!("thw_{}_{}", id_of(&admin), "0".repeat(64));
    let mut tokens = Vec::new();
    for action in ACTIONS {
        tokens.push((
            action,
            node.token(action).await,
            node.token(&format!("{action}:elsewhere*")).await,
        ));
    }

    for &(line, allowing, on) in TABLE {
        for wrong in ["", "nonsense", &forged] {
            assert_eq!(node.fails(wrong, line).await, "401 unauthorized", "{line}");
        }
        assert_eq!(node.fails(&revoked, line).await, "401 token_revoked", "{line}");
        for (action, on_all, elsewhere) in &tokens {
            let allows = *action == "admin" || allowing.split(' ').any(|word| word == *action);
            for (token, is_enough) in [(elsewhere, allows && on == Anything), (on_all, allows)] {
                let outcome = node.fails(token, line).await;
                let expected = if is_enough {
                    &["ok", "404 not_found", "404 no_refusal"][..]
                } else {
                    &["403 forbidden"]
                };
                assert!(expected.contains(&&*outcome), "{line} with {action}: {outcome}");
            }
        }
    }
}

/// Passing over `?dry_run=true` or `?expect_last=5` would do what the caller meant to prevent.
#[tokio::test]
async fn every_route_refuses_a_parameter_that_it_does_not_have() {
    let node = Node::new().await;
    for (line, ..) in TABLE.iter().filter(|(line, ..)| line.contains("/v1/")) {
        let mut words: Vec<_> = line.splitn(3, ' ').map(str::to_owned).collect();
        words[1] += if line.contains('?') { "&x=1" } else { "?x=1" };
        let (status, problem) = node.call("", &words.join(" ")).await;
        let is_of_the_query =
            problem["detail"].as_str().is_some_and(|d| d.starts_with("the query:"));
        assert!(status == 400 && is_of_the_query, "{line}: {problem}");
    }
    assert_eq!(node.fails("", "GET /v1/follow?limit=1").await, "400 invalid");
}

#[tokio::test]
async fn the_table_has_every_route_of_the_document_and_the_document_every_schema() {
    let document = Node::new().await.ok("", "GET /openapi.json").await;
    let mut documented = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        documented.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| format!("{} {path}", method.to_uppercase())),
        );
    }
    let route = |line: &str| line.split([' ', '?']).take(2).collect::<Vec<_>>().join(" ");
    let tried: BTreeSet<_> =
        TABLE.iter().map(|row| row.0).chain(["GET /healthz"]).map(route).collect();
    assert_eq!(documented, tried);

    for reference in document.to_string().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document["components"]["schemas"][name].is_object(), "{name}");
    }
}

/// Routes and keys may be added. None that is here may go, or change its meaning.
#[tokio::test]
async fn the_document_is_as_promised() {
    let document = Node::new().await.ok("", "GET /openapi.json").await;
    insta::assert_snapshot!("openapi", serde_json::to_string_pretty(&document).unwrap());
}
