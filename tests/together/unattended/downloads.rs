use thalweg::ingest::{NoticeKind, Pattern, Target, chrono};

use super::*;

fn url(web: &Web, rest: &str) -> String {
    format!("url = '{}{rest}'\n", web.url())
}

#[tokio::test(start_paused = true)]
async fn nothing_but_a_whole_table_is_a_pass() {
    let station = Station::new();
    let web = Web::start(|_| ok(FILE)).await;
    let keys = url(&web, "/weir.csv") + "max_size = '1KiB'\ntimeout = '10m'\n";
    assert_eq!(station.poll(&keys).await, "applied +3 ~0 -0");

    let other = "time,v\n2026-03-01,9\n2026-03-02,9\n";
    let head = |headers: &str| format!("HTTP/1.1 200 OK\r\n{headers}\r\n");
    for (answer, cause) in [
        (Web::reply("500 Oops", other), "answered 500"),
        (Web::reply("404 Not Found", "no such gauge"), "404 Not Found: \"no such gauge\""),
        (Web::reply("206 Partial Content", other), "answered 206"),
        (Web::reply("304 Not Modified", ""), "answered 304"),
        (Web::reply("302 Found\nlocation: /weir.csv", ""), "redirects over 5 times"),
        (Web::reply("302 Found\nlocation: file:///etc/hosts", ""), "is not HTTP"),
        (ok(&format!("\n<!DOCTYPE html><pre>\n{other}</pre>")), "a web page"),
        (ok("<form action=login><input name=user></form>"), "a web page"),
        (ok(&format!("{other}<br />\n<b>Fatal error</b>: out of memory")), "ends in a web page"),
        (ok("Error: bad key, try again"), "it is no table, and says \"Error: bad key, try again\""),
        (
            ok(r#"{"timestamp":"2026-03-01T12:00Z","status":500,"error":"Oops"}"#),
            "error is \"Oops\"",
        ),
        (ok(r#"{"time":"2026-03-01T12:00Z","code":429,"message":"Slow"}"#), "message is \"Slow\""),
        (ok(r#"{"data":[],"errors":[{"message":"Denied"}]}"#), "Denied"),
        (head("content-length: 99\r\n") + other, "cut short after 33 bytes"),
        (head("transfer-encoding: chunked\r\n") + "21\r\n" + other + "\r\n", "cut short"),
        (head("content-length: 99\r\n") + other + Web::HANG, "no more came"),
        (Web::HANG.to_owned(), "took longer than 10m"),
        (String::new(), "connection closed"),
        (head("content-length: 1025\r\n") + Web::HANG, "over the limit of 1024 bytes"),
        (head("") + &other.repeat(40), "over the limit of 1024 bytes"),
    ] {
        web.answer(move |_| answer.clone());
        station.fails(&keys, cause).await;
    }
    let passes = StoreTarget::new(station.store.clone()).passes("weir", 0, 9).await.unwrap();
    assert_eq!((passes.len(), passes[0].label.as_deref()), (1, Some("weir.csv")));

    web.answer(|_| Web::reply("200 OK\ncontent-type: text/html", FILE));
    assert_eq!(station.poll(&keys).await, "Unchanged");
    let kinds: Vec<_> = station.notices().await.iter().map(|notice| notice.kind).collect();
    assert_eq!(kinds, [NoticeKind::Failed, NoticeKind::Recovered]);
}

#[tokio::test(start_paused = true)]
async fn a_header_in_angle_brackets_and_a_reading_named_error_are_data() {
    for body in ["<DATE>,<CLOSE>\n2026-03-01,1\n", r#"{"time":"2026-03-01","error":0.5}"#] {
        let web = Web::start(move |_| ok(body)).await;
        assert_eq!(Station::new().poll(&url(&web, "")).await, "applied +1 ~0 -0");
    }
}

#[tokio::test(start_paused = true)]
async fn validators_are_sent_only_for_a_reply_that_was_stored_with_the_same_options() {
    let station = Station::new();
    let modified = "Sun, 01 Mar 2026 12:00:00 GMT";
    let serve = |tag: &'static str, date: &'static str, body: &'static str| {
        move |asked: &thalweg_test_servers::Asked| match asked.header("if-none-match") {
            Some(known) if known == tag => Web::reply("304 Not Modified", ""),
            _ => Web::reply(
                &format!("200 OK\netag: {tag}\ndate: {date}\nlast-modified: {modified}"),
                body,
            ),
        }
    };
    let later = "Sun, 01 Mar 2026 12:00:01 GMT";
    let web = Web::start(serve("\"a\"", modified, FILE)).await;
    let keys = url(&web, "");
    let poll = async |keys: &str| {
        let outcome = station.poll(keys).await;
        let asked = web.take().remove(0);
        let sent = ["if-none-match", "if-modified-since"]
            .map(|name| asked.header(name).unwrap_or("-").to_owned());
        (outcome.split(' ').next().unwrap().to_owned(), sent.join(" "))
    };
    assert_eq!(poll(&keys).await, ("applied".into(), "- -".into()));
    // It was served in the second in which it was written, so its date proves nothing.
    assert_eq!(poll(&keys).await, ("Unchanged".into(), "\"a\" -".into()));
    web.answer(serve("\"b\"", later, FILE));
    assert_eq!(poll(&keys).await, ("Unchanged".into(), "\"a\" -".into()));

    web.answer(serve("\"c\"", later, "time,v\n01/02/2026,1\n"));
    for _ in 0..2 {
        assert_eq!(poll(&keys).await, ("failed:".into(), format!("\"b\" {modified}")));
    }
    assert_eq!(poll(&format!("{keys}time_format = 'dmy'")).await.1, "- -");
}

#[tokio::test(start_paused = true)]
async fn a_short_retry_after_is_waited_out_and_a_long_one_is_kept_to() {
    let station = Station::new();
    let answers = Mutex::new(vec![
        ok(FILE),
        Web::reply("503 Busy", ""),
        Web::reply("429 Slow\nretry-after: 20", ""),
    ]);
    let web = Web::start(move |_| answers.lock().pop().unwrap()).await;
    assert_eq!(station.poll(&url(&web, "")).await, "applied +3 ~0 -0");
    let asked = web.take();
    assert!(
        asked[1].at - asked[0].at >= Duration::from_secs(20)
            && asked[2].at - asked[1].at >= Duration::from_secs(1)
    );

    let head =
        "503 Busy\ndate: Sun, 01 Mar 2026 12:00:00 GMT\nretry-after: Sun, 01 Mar 2026 14:00:00 GMT";
    web.answer(|_| Web::reply(head, ""));
    station.fails(&url(&web, ""), "503").await;
    station.fails(&url(&web, ""), "asked not to be called before").await;
    assert_eq!(web.take().len(), 1);
    let now = SystemTime::now().into();
    let health =
        thalweg::sources::health(station.store.clone(), &Pattern::all(), now).await.unwrap();
    assert!(health[0].next_poll > Some(now + chrono::TimeDelta::minutes(110)));
}

#[tokio::test(start_paused = true)]
async fn no_secret_goes_to_another_server() {
    let station = Station::new();
    let other = Web::start(|_| ok(FILE)).await;
    let there = other.url();
    let web = Web::start(move |asked| match asked.target.starts_with("/moved") {
        true => Web::reply(&format!("307 Moved\nlocation: {there}/file"), ""),
        false => Web::reply("301 Moved\nlocation: /moved", ""),
    })
    .await;
    let address = web.url().replace("://", "://me:${file:key}@");
    let keys =
        format!("url = '{address}/?key=${{file:key}}'\nheaders = {{ X-Own = '${{file:key}}' }}");
    assert_eq!(station.poll(&keys).await, "applied +3 ~0 -0");
    let asked = web.take();
    assert_eq!(asked[0].parameter("key"), Some("s3cr3t%2FK3y%2B0f-0urs"));
    for one in &asked {
        assert_eq!(one.header("x-own"), Some(KEY));
        assert_eq!(one.header("authorization"), Some("Basic bWU6czNjcjN0L0szeSswZi0wdXJz"));
    }
    let names: Vec<_> = other.take().remove(0).headers.into_iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["accept", "user-agent", "host"]);

    let there = other.url();
    web.answer(move |asked| {
        Web::reply(&format!("302 Found\nlocation: {there}{}", asked.target), "")
    });
    station.fails(&keys, "would be sent a secret").await;
    assert!(other.take().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_a_reply_repeats_is_shown_nowhere() {
    let station = Station::new();
    let web = Web::start(|_| ok(FILE)).await;
    let keys = url(&web, "/${file:key}.csv?api_key=literal-key-77")
        + "headers.Authorization = 'Bearer literal-token-88'";
    let mut shown = station.poll(&keys).await;
    for (status, body) in [
        ("401 No", "@ is wrong"),
        ("200 OK", "Wrong: @"),
        ("200 OK", "{\"error\":\"@\"}"),
        ("200 OK", "time,v\n2026-03-01,1\n@,2\n2026-03-03,3\n"),
    ] {
        for repeated in [KEY, "literal-key-77", "literal-token-88", "s3cr3t%2FK3y%2B0f-0urs"] {
            web.answer(move |_| Web::reply(status, &body.replace('@', repeated)));
            let outcome = station.poll(&keys).await;
            assert!(outcome.contains("[secret]"), "{outcome}");
            shown += &outcome;
        }
    }
    drop(web);
    shown += &station.poll(&keys).await;
    let health =
        thalweg::sources::health(station.store.clone(), &Pattern::all(), SystemTime::now().into())
            .await;
    let sources = StoreTarget::new(station.store.clone()).sources(&Pattern::all()).await;
    shown +=
        &format!("{health:?} {sources:?} {:?} {:?}", station.notices().await, station.config(""));
    assert!(!shown.contains("s3cr3t") && !shown.contains("literal"), "{shown}");

    station
        .fails("url = 'http://127.0.0.1:1/${THALWEG_TEST_UNSET}'", "THALWEG_TEST_UNSET is not set")
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_key_in_a_title_or_a_header_is_not_stored_and_a_word_under_such_a_name_is() {
    let file = format!("# query: ?key={KEY}\ntime,{KEY},temperature\n2026-03-01,1,5\n");
    let web = Web::start({
        let file = file.clone();
        move |_| ok(&file)
    })
    .await;
    let download = url(&web, "/?key=${file:key}&signal=temperature");
    for keys in [download, format!("command = ['sh', '-c', 'cat weir.csv', '--token', '{KEY}']")] {
        let station = Station::new();
        std::fs::write(station.site.path("weir.csv"), &file).unwrap();
        assert_eq!(station.poll(&keys).await, "applied +2 ~0 -0");
        let target = StoreTarget::new(station.store.clone());
        let stored = format!(
            "{:?} {:?}",
            target.sources(&Pattern::all()).await,
            target.series(&Pattern::all()).await
        );
        assert!(!stored.contains("s3cr3t") && stored.contains("weir/temperature"), "{stored}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_speaks_from_its_first_row_to_its_last_unless_it_is_said_to_be_the_whole_window() {
    let station = Station::new();
    let today = chrono::DateTime::<chrono::Utc>::from(SystemTime::now()).date_naive();
    let rows = move |days_ago: std::ops::RangeInclusive<u64>| {
        let lines = days_ago.rev().map(|ago| format!("{},{ago}\n", today - chrono::Days::new(ago)));
        format!("time,v\n{}", lines.collect::<String>())
    };
    let web = Web::start(move |_| ok(&rows(1..=60))).await;
    let keys = url(&web, "/{to:%Y/%m}?a={from}&b={to:%d %b %:z}")
        + "since = 2020-01-01\nzone = '+01:00'\nlookback = '20d'\n";
    assert_eq!(station.poll(&keys).await, "applied +60 ~0 -0");
    let first = web.take().remove(0);
    assert_eq!(first.parameter("a"), Some("2019-12-31T23:00:00Z"));
    assert!(
        first.parameter("b").unwrap().ends_with("%20%2B01:00")
            && first.target.matches('/').count() == 2
    );

    web.answer(move |_| ok(&rows(2..=15)));
    assert_eq!(station.poll(&keys).await, "unchanged +0 ~0 -0");
    assert!(web.take()[0].parameter("a").unwrap().ends_with("T23:00:00Z"));
    // The zone is remembered, and no longer given.
    let keys =
        keys.replace("since = 2020-01-01\nzone = '+01:00'", "sweep = 'never'\nwindow = 'all'");
    web.answer(move |_| ok(&rows(2..=25)));
    assert_eq!(station.poll(&keys).await, "applied +0 ~0 -1");
    assert!(web.take()[0].parameter("b").unwrap().ends_with("%2B01:00"));
    web.answer(|_| Web::reply("204 No Content", ""));
    assert!(station.poll(&keys).await.starts_with("refused"));
    assert_eq!(station.poll(&keys).await, "StillRefused(3)");
    assert_eq!(station.values("weir/v").await.len(), 59);
}
