//! A token that may send a source's passes, and may not read its series.

use std::sync::Arc;

use thalweg::ingest::{Driver, Pass, Payload, Reading, Span};

use super::*;

fn file(options: &str, values: &[f64]) -> String {
    let rows = values.iter().zip(1..).map(|(value, day)| format!("2026-03-{day:02},{value}\n"));
    format!("POST /v1/files?source=weir&{options} time,v\n{}", rows.collect::<String>())
}

/// Every reply to a logger that guesses 2.5, when the store has eight readings of `secret`.
async fn replies(secret: f64, guess: &str) -> Vec<(u16, Value)> {
    let node = Node::new().await;
    node.ok("", &file("", &[secret; 8])).await;
    let logger = node.token("ingest:weir read:elsewhere").await;
    let mut replies = Vec::new();
    for line in [
        "GET /v1/series",
        guess,
        "GET /v1/series",
        "GET /v1/sources",
        "GET /v1/passes?source=weir",
        "GET /v1/refusal?source=weir",
    ] {
        replies.push(node.call(&logger, line).await);
    }
    replies
}

#[tokio::test]
async fn no_reply_to_a_logger_depends_on_a_stored_value() {
    let node = Node::new().await;
    node.ok("", &file("", &[2.5; 8])).await;
    let mut listed = node.ok("", "GET /v1/series").await;
    listed[0].as_object_mut().unwrap().retain(|key, _| key == "name" || key == "digest");
    let skipping = format!("POST /v1/passes {}", json!({ "source": "weir", "skipped": listed }));

    for guess in [
        file("dry_run=true&tolerance=1", &[2.5; 8]),
        file("tolerance=1&max_differences=9", &[2.5; 8]),
        file("", &[2.5; 8]),
        file("window=none", &[2.5; 8]),
        file("window=all", &[2.5]),
        skipping,
    ] {
        let expected = replies(2.5, &guess).await;
        for secret in [2.6, 70.0] {
            assert_eq!(replies(secret, &guess).await, expected, "{guess}");
        }
    }
}

#[tokio::test]
async fn a_logger_cannot_have_a_tolerance_decide_whether_the_log_moves() {
    let mut heads = Vec::new();
    for secret in [2.6, 70.0] {
        let node = Node::new().await;
        node.ok("", &file("", &[secret])).await;
        let logger = node.token("ingest:weir read:elsewhere").await;
        node.ok(&logger, &file("tolerance=1", &[2.5])).await;
        heads.push(node.ok(&logger, "GET /v1/head").await);
    }
    assert_eq!(heads[0], heads[1]);
}

#[tokio::test]
async fn a_logger_learns_whether_its_file_was_accepted_or_refused() {
    let node = Node::new().await;
    let logger = node.token("ingest:weir").await;
    let accepted = node.ok(&logger, &file("", &[1.0; 8])).await;
    assert_eq!((&accepted["status"], accepted.get("new")), (&json!("accepted"), None));

    let refused = node.ok(&logger, &file("window=all", &[1.0])).await;
    assert_eq!((&refused["status"], refused.get("approve")), (&json!("refused"), None));
    assert_eq!(refused["reasons"].as_array().unwrap().len(), 1);
    for query in ["dry_run=true", "previewed=a-guess"] {
        assert_eq!(node.fails(&logger, &file(query, &[1.0])).await, "403 forbidden");
    }
}

#[tokio::test]
async fn a_driver_that_may_read_only_some_series_sends_the_rest() {
    let node = Node::new().await;
    let token = node.token("ingest:weir read:weir/a").await;
    let client = client_of(node.listen().await).token(&token).unwrap();
    let driver = Driver::new(Arc::new(client));
    for b in [1.0, 1.0, 2.0] {
        let series = |name, value| {
            Payload::within(name, Span::ALL, vec![Reading::new(Span::ALL.from, value)])
        };
        let pass = Pass::whole("weir", Span::ALL).with(series("weir/a", 1.0));
        let report = driver.submit(pass.with(series("weir/b", b))).await.unwrap();
        assert_eq!(report.status.to_string(), "accepted");
    }
    let history = node.ok(&node.token("read").await, "GET /v1/history?series=weir/b").await;
    assert_eq!(each(&history["versions"], "value"), json!([1.0, 2.0]));
}

#[tokio::test]
async fn a_logger_is_shown_the_names_of_its_series_and_no_more() {
    let node = Node::new().await;
    node.ok("", &file("", &[2.5; 8])).await;
    let listed = node.ok(&node.token("ingest:weir").await, "GET /v1/series").await;
    assert_eq!(listed, json!([{ "name": "weir/v", "readings": 0, "withheld": true }]));
}

#[tokio::test]
async fn an_early_date_does_not_tell_a_logger_whether_its_last_file_was_applied() {
    let mut answers = Vec::new();
    for secret in [2.5, 2.6] {
        let node = Node::new().await;
        node.ok("", &file("at=2026-04-01", &[secret])).await;
        let logger = node.token("ingest:weir").await;
        node.ok(&logger, &file("", &[2.5])).await;
        let later = node.call(&logger, &file("at=2026-04-02", &[2.5])).await;
        answers.push((later, node.call(&logger, &file("at=2026-04-01", &[2.5])).await));
    }
    assert_eq!(answers[0], answers[1]);
}
