use super::*;

/// The first page alone could have its day or its month first.
const RECORDS: [&str; 3] = [
    r#"{"time":"01/03/2026","v":1}"#,
    r#"{"time":"02/03/2026","v":2}"#,
    r#"{"time":"13/03/2026","v":3}"#,
];

fn number_of(asked: &thalweg_test_servers::Asked) -> usize {
    asked.parameter("p").map_or(0, |page| page.parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn all_pages_are_one_pass_however_they_link() {
    // `@` is the page's records, and `#` the next page's number.
    for (head, body, last, option) in [
        ("\nlink: </?a=1,2;3>; rel=\"prev\", <?p=#>; title=x; REL=\"next last\"", "[@]", "[@]", ""),
        ("\nlink: </?p=#>; rel=next", "@\n", "@", ""),
        ("", r#"{"results":[@],"next":"/?p=#"}"#, r#"{"results":[@],"next":null}"#, ""),
        ("", r#"{"value":[@],"@iot.nextLink":"/?p=#","gap":NaN}"#, r#"{"value":[@]}"#, ""),
        (
            "",
            r#"{"obs":[@],"links":[{"rel":"self","href":"/"},{"href":"?p=#","rel":"next"}]}"#,
            r#"{"obs":[@]}"#,
            "",
        ),
        (
            "",
            r#"{"obs":[@],"_links":{"next":{"href":"/?p=#"}}}"#,
            r#"{"obs":[@],"next_update":"soon"}"#,
            "",
        ),
        ("", r#"{"obs":[@],"count":3}"#, r#"{"obs":[@],"count":3}"#, "next = 'p={offset}'"),
        ("", r#"{"obs":[@],"meta":{"more":"/?p=#"}}"#, r#"{"obs":[@]}"#, "next = 'meta.more'"),
        (
            "",
            r#"{"obs":[@],"meta":{"next_cursor":#}}"#,
            r#"{"obs":[@]}"#,
            "next = 'p=meta.next_cursor'",
        ),
    ] {
        let station = Station::new();
        let web = Web::start(move |asked| {
            let page = number_of(asked);
            let (head, body) = if page < 2 { (head, body) } else { ("", last) };
            let next = (page + 1).to_string();
            let body = body.replace('#', &next).replacen('@', RECORDS[page], 1);
            Web::reply(&format!("200 OK\netag: \"a\"{}", head.replace('#', &next)), &body)
        })
        .await;
        let keys = format!("url = '{}/?key=${{file:key}}'\n{option}", web.url());
        assert_eq!(station.poll(&keys).await, "applied +3 ~0 -0", "{body}");
        assert_eq!(station.poll(&keys).await, "Unchanged");
        let asked = web.take();
        assert!(
            asked
                .iter()
                .all(|one| one.parameter("key").is_some() && one.header("if-none-match").is_none())
        );
        assert_eq!((asked.len(), station.values("weir/v").await), (6, vec![1.0, 2.0, 3.0]));
    }
}

/// Serves these pages, each of which links to the next.
async fn linked(pages: Vec<String>) -> Web {
    Web::start(move |asked| {
        let page = number_of(asked);
        let link = format!("\r\nlink: </?p={}>; rel=next\r\n", page + 1);
        pages[page].replacen("\r\n", if page + 1 < pages.len() { &link } else { "\r\n" }, 1)
    })
    .await
}

#[tokio::test(start_paused = true)]
async fn pages_of_text_may_repeat_their_header_or_not_and_the_last_may_be_empty() {
    for pages in [
        ["\u{feff}time,v\r\n2026-03-01,1", "\u{feff}time,v\r\n2026-03-02,2", "time,v\r\n"],
        ["# page 1\ntime;v\n2026-03-01;1\n", "2026-03-02;2\n", ""],
        [
            r#"{"obs":[{"time":"2026-03-01","v":1}]}"#,
            r#"{"obs":[{"time":"2026-03-02","v":2}]}"#,
            r#"{"obs":[]}"#,
        ],
    ] {
        let station = Station::new();
        let web = linked(pages.map(ok).into()).await;
        assert_eq!(
            station.poll(&format!("url = '{}'", web.url())).await,
            "applied +2 ~0 -0",
            "{pages:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn some_of_the_pages_are_never_a_pass() {
    let station = Station::new();
    let json = format!(r#"{{"obs":[{}]}}"#, RECORDS[2]);
    for (first, second, cause) in [
        (FILE, Web::reply("500 Oops", ""), "page 2: the server answered 500"),
        (FILE, ok("<html></html>"), "page 2: the server sent a web page"),
        (FILE, ok("Quota exceeded, sorry"), "page 2: it is no table"),
        (FILE, ok("Service unavailable\n"), "page 2: "),
        (&json, ok(r#"{"message":"Quota exceeded"}"#), "page 2: it has no records under \"obs\""),
        (&json, ok(r#"{"obs":[],"next":"/"}"#), "in a circle"),
        (
            &json,
            ok(r#"{"obs":[],"next_token":"x7"}"#),
            "\"next_token\" says that it has more pages",
        ),
        (&json, ok(r#"{"obs":[],"meta":{"has_more":true}}"#), "\"meta.has_more\" says"),
        (&json, ok(r#"{"obs":[],"meta":{"total":"30"}}"#), "\"meta.total\" says"),
        (&json, ok(r#"{"obs":[],"last":false}"#), "\"last\" says"),
        (
            &json,
            Web::reply("200 OK\ncontent-range: 1-1/30", r#"{"obs":[]}"#),
            "\"content-range\" says",
        ),
        (&json, ok(r#"{"status":{"error_message":"slow down"}}"#), "slow down"),
        (&json, ok(&json), "page 2: it is the same as the one before"),
        ("", ok(FILE), "it is blank"),
        (&json, ok(r#"[{"page":2,"pages":3},[]]"#), "\"pages\" says"),
    ] {
        let web = linked(vec![ok(first), second]).await;
        station.fails(&format!("url = '{}'", web.url()), cause).await;
    }
    assert_eq!(station.values("weir/v").await, [0.0; 0]);

    let web = linked(vec![ok(FILE), Web::reply("500 Oops", "")]).await;
    assert_eq!(
        station.poll(&format!("url = '{}'\nnext = 'none'", web.url())).await,
        "applied +3 ~0 -0"
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_links_on_for_ever_ends_with_its_records() {
    let web = Web::start(|asked| {
        let page = number_of(asked);
        ok(&format!(
            r#"{{"records":[{}],"next":"?p={}"}}"#,
            RECORDS.get(page).unwrap_or(&""),
            page + 1
        ))
    })
    .await;
    assert_eq!(Station::new().poll(&format!("url = '{}'", web.url())).await, "applied +3 ~0 -0");
    assert_eq!(web.take().len(), 6);
}

#[tokio::test(start_paused = true)]
async fn numbered_pages_end_at_an_empty_one_and_a_misspelt_path_is_named() {
    let station = Station::new();
    let web = Web::start(|asked| {
        let records = RECORDS.get(number_of(asked).max(1) - 1).unwrap_or(&"");
        ok(&format!(r#"{{"records":[{records}],"meta":{{"after":"x"}}}}"#))
    })
    .await;
    let keys = |next: &str| format!("url = '{}'\nnext = '{next}'", web.url());
    station.fails(&keys("p=meta.aftr"), "did you mean \"meta.after\"").await;
    assert_eq!(station.poll(&keys("p={page}")).await, "applied +3 ~0 -0");
}
