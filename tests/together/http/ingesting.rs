use super::*;

fn file(source_and_options: &str, values: &[f64]) -> String {
    let rows = values.iter().zip(1..).map(|(value, day)| format!("2026-03-{day:02},{value}\n"));
    format!("POST /v1/files?source={source_and_options} time,v\n{}", rows.collect::<String>())
}

#[tokio::test]
async fn a_pass_as_json_is_compared_on_the_server_and_its_digest_is_listed() {
    let node = Node::new().await;
    let pass = |value: f64| {
        let window = json!({ "from": "2026-03-01T00:00:00Z", "to": "2026-04-01T00:00:00Z", "source_rows_read": 1, "content_digest": format!("d{value}") });
        let series = json!({ "name": "weir/v", "window": window, "readings": [{ "time": "2026-03-01T13:00:00+01:00", "value": value }] });
        format!(
            "POST /v1/passes {}",
            json!({ "source": "weir", "series": [series], "max_differences": 9 })
        )
    };
    let (logger, person) =
        (node.token("ingest:weir").await, node.token("ingest:weir read:weir/*").await);
    assert_eq!(node.ok(&person, &pass(1.5)).await["new"], 1);
    assert_eq!(
        node.ok(&person, &pass(2.5)).await["series"][0]["differences"][0]["old"]["value"],
        1.5
    );

    node.ok(&logger, &pass(3.5)).await;
    let noon = "2026-03-01T12:00:00Z";
    assert_eq!(
        node.ok(&person, "GET /v1/series").await,
        json!([{ "name": "weir/v", "readings": 1, "first": noon, "last": noon, "changed_by": 3, "digest": "d3.5" }])
    );
    let values = async |line| each(&node.ok(&person, line).await["versions"], "value");
    assert_eq!(values("GET /v1/readings?series=weir/v&as_of=2").await, json!([2.5]));
    assert_eq!(values("GET /v1/history?series=weir/v").await, json!([1.5, 2.5, 3.5]));
}

#[tokio::test]
async fn a_refused_file_is_reviewed_and_approved_by_another_and_the_chart_marks_it() {
    let node = Node::new().await;
    let (logger, operator) = (node.token("ingest").await, node.token("approve read").await);
    let admin = node.token("admin").await;
    assert_eq!(node.ok(&admin, &file("weir&dry_run=true", &[1.0; 8])).await["pass"], Value::Null);
    node.ok(&logger, &file("weir", &[1.0; 8])).await;
    assert_eq!(node.ok(&logger, &file("weir&window=all", &[1.0, 4.0])).await["status"], "refused");

    let review = node.ok(&operator, "GET /v1/refusal?source=weir").await;
    assert_eq!(review["series"][0]["differences"].as_array().unwrap().len(), 7);
    let approval =
        format!("POST /v1/approve {}", json!({ "source": "weir", "approve": review["approve"] }));
    assert_eq!(node.ok(&operator, &approval).await["status"], "applied");
    assert_eq!(node.fails(&operator, &approval).await, "404 no_refusal");

    let chart = node.ok(&operator, "GET /v1/chart?series=weir/v&to=2026-03-04T00:00:00Z").await;
    assert_eq!(each(&chart["points"], "value"), json!([1.0, 4.0]));
    let marks = json!([
        { "time": "2026-03-02T00:00:00Z", "pass": 3, "old": 1.0, "new": 4.0 },
        { "time": "2026-03-03T00:00:00Z", "pass": 3, "old": 1.0 },
    ]);
    assert_eq!(chart["marks"], marks);
}

#[tokio::test]
async fn a_cut_file_replaces_nothing_and_confirms_no_guess_to_a_token_that_may_not_read() {
    let node = Node::new().await;
    let logger = node.token("ingest:weir").await;
    let person = node.token("ingest:weir read:weir/*").await;
    let ending_in = |last: &str| file("weir", &[251.5]) + "2026-03-02," + last;
    node.ok(&logger, &ending_in("250.75\n")).await;

    assert_eq!(node.ok(&person, &ending_in("250.7")).await["retained"], 1);
    let right = node.ok(&logger, &ending_in("250")).await.to_string();
    let wrong = node.ok(&logger, &ending_in("260")).await.to_string();
    assert_eq!(right.replace("250", "260"), wrong);
    let stored = node.ok(&person, "GET /v1/readings?series=weir/v").await;
    assert_eq!(each(&stored["versions"], "value"), json!([251.5, 250.75]));
}

#[tokio::test]
async fn a_pass_that_is_sent_again_with_its_key_does_not_undo_a_newer_one() {
    let node = Node::new().await;
    let token = node.token("ingest read").await;
    let send = async |key: &str, value: u8| {
        let request = request(&token, "POST /v1/files?source=weir").header("idempotency-key", key);
        answer(node.send(request, format!("time,v\n2026-03-01,{value}\n")).await).await.1
    };
    let passes = [send("old", 1).await, send("new", 2).await, send("old", 1).await];
    assert_eq!(each(&json!(passes), "pass"), json!([1, 2, 1]));
    assert_eq!(
        node.ok(&token, "GET /v1/readings?series=weir/v").await["versions"][0]["value"],
        2.0
    );
}

#[tokio::test]
async fn a_revert_is_one_request_and_passes_the_guards_only_for_an_approver() {
    let node = Node::new().await;
    let sender = node.token("ingest read").await;
    node.ok(&sender, "POST /v1/files?source=weir time,a\n2026-03-01,1\n").await;
    node.ok(&sender, "POST /v1/files?source=weir time,a,b\n2026-03-01,1,2\n").await;
    let revert =
        r#"POST /v1/amendments {"source":"weir","operation":{"revert":1},"author":"someone else"}"#;
    assert_eq!(node.ok(&sender, revert).await["status"], "refused");
    assert_eq!(node.ok(&node.token("ingest approve").await, revert).await["withdrawn"], 1);

    let passes = node.ok(&sender, "GET /v1/passes?source=weir").await;
    assert_eq!(each(&passes, "cause"), json!(["source", "source", "revert"]));
    assert_eq!(each(&passes, "author"), json!(["ingest read", "ingest read", "ingest approve"]));
}

#[tokio::test]
async fn wide_rows_and_changes_come_in_pages_of_one_state_and_within_the_grants() {
    let node = Node::new().await;
    let file = |last: u32| {
        let rows = (0..6000)
            .map(|n| format!("{},{},2,3\n", 1_772_323_200 + n, if n == 5999 { last } else { 1 }));
        format!(
            "POST /v1/files?source=weir&time_format=unix time,a,b,secret\n{}",
            rows.collect::<String>()
        )
    };
    let admin = node.token("admin").await;
    let token = node.token("read:weir/a read:weir/b").await;
    node.ok(&admin, &file(1)).await;
    let first = node.ok(&token, "GET /v1/wide?source=weir").await;
    assert_eq!(first["series"], json!(["weir/a", "weir/b"]));
    node.ok(&admin, &file(9)).await;
    let rest = format!(
        "GET /v1/wide?source=weir&as_of={}&from={}",
        first["as_of"],
        first["next"].as_str().unwrap()
    );
    let rest = node.ok(&token, &rest).await;
    let rows = [&first, &rest].into_iter().flat_map(|page| page["rows"].as_array().unwrap());
    assert!(
        rows.map(|row| &row["values"]).eq([&json!([1.0, 2.0]); 6000]) && rest["next"].is_null()
    );

    let stranger = node.token("read:other/*").await;
    for query in ["source=weir&as_of=1", "source=weir&as_of=9", "source=nope"] {
        assert_eq!(node.fails(&stranger, &format!("GET /v1/wide?{query}")).await, "404 not_found");
    }

    let changes = node.ok(&token, "GET /v1/changes?series=weir/a&from=2026-03-01T01:39:59Z").await;
    assert_eq!(each(&changes["changes"], "change"), json!(["new", "changed"]));
    let early = node.ok(&token, "GET /v1/readings?series=weir/a&before=2020-01-01T00:00:00Z").await;
    assert_eq!(early["versions"], json!([]));
}

#[tokio::test]
async fn a_correction_has_its_tokens_name_and_tells_no_more_than_that_may_read() {
    let node = Node::new().await;
    let admin = node.token("admin").await;
    node.ok(&admin, "POST /v1/files?source=weir time,a,b\n2026-03-01,7.25,2\n").await;
    let correct = |series: &str| {
        let span = json!({"from": "2026-03-01T00:00:00Z", "to": "2026-03-02T00:00:00Z"});
        let fix = json!({"series": series, "span": span, "value": 1, "reason": "spike"});
        let body = json!({"source": "weir", "operation": {"correct": [fix]}, "max_differences": 9});
        format!("POST /v1/amendments {body}")
    };
    let blind = node.token("correct:weir/a").await;
    assert_eq!(node.fails(&blind, &correct("weir/b")).await, "403 forbidden");
    let receipt = node.ok(&blind, &correct("weir/a")).await;
    assert!(receipt["corrections"] == json!(["weir:1"]) && !receipt.to_string().contains("7.25"));
    node.ok(&node.token("correct:weir").await, &correct("weir/b")).await;

    let list = "GET /v1/corrections?source=weir";
    assert_eq!(node.fails(&blind, list).await, "403 forbidden");
    let listed = node.ok(&node.token("read:weir/a").await, list).await;
    assert_eq!(each(&listed, "author"), json!(["correct:weir/a"]));
    let drop = r#"POST /v1/amendments {"source":"weir","operation":{"drop":["weir:2"]}}"#;
    assert_eq!(node.fails(&blind, drop).await, "403 forbidden");
    let describe = r#"POST /v1/amendments {"source":"weir","operation":{"describe":{"series":"weir/a","metadata":{}}}}"#;
    assert_eq!(node.fails(&blind, describe).await, "403 forbidden");
    node.ok(&node.token("correct:weir/a read:weir/a").await, describe).await;
    let raw = node.ok(&admin, "GET /v1/readings?series=weir/a&raw=true").await;
    assert_eq!(raw["versions"][0]["value"], 7.25);
}

#[tokio::test]
async fn a_sender_who_may_not_read_is_not_told_that_its_values_were_refused() {
    let node = Node::new().await;
    let sender = node.token("ingest").await;
    let mut answers = Vec::new();
    for values in ["1,2", "3,4", "1,2"] {
        let file = format!("POST /v1/files?source=weir time,a,b\n2026-03-01,{values}\n");
        answers.push(node.ok(&sender, &file).await);
    }
    assert_eq!(answers[2], answers[1]);
    let sources = node.ok(&node.token("read").await, "GET /v1/sources").await;
    assert_eq!(sources[0]["refusals"], json!([3]));
}

#[tokio::test]
async fn a_server_derives_and_exports_only_what_a_token_may_read() {
    let node = Node::new().await;
    let admin = node.token("admin").await;
    let derive = r#"POST /v1/amendments {"source":"twice","operation":{"derive":{"formula":"{weir/a} * 2"}}}"#;
    assert_eq!(node.fails(&node.token("admin:twice").await, derive).await, "403 forbidden");
    node.ok(&node.token("admin:twice read:weir/a").await, derive).await;
    node.ok(&admin, "POST /v1/files?source=weir&at=2026-03-02 time,a,secret\n2026-03-01,3,7\n")
        .await;

    let reader = node.token("read:twice/*").await;
    let export = node.ok(&reader, "GET /v1/export?format=json&versions=true").await;
    assert_eq!(
        (&export["value"], &export["valid_from"]),
        (&json!(6.0), &json!("2026-03-02T00:00:00Z"))
    );
    let (_, problem) = node.call(&reader, "GET /v1/export?source=weir&series=x").await;
    assert!(problem["code"] == "invalid" && !problem.to_string().contains("secret"));
}
