//! JSON that is not one object a line.

use crate::*;

#[test]
fn an_array_of_objects_reads_as_its_objects_would_on_lines() {
    let pretty = "\u{FEFF}[\r\n  {\r\n    \"time\": \"2026-03-13\",\r\n    \"stage\": 1.5\r\n  },\r\n  \
                  {\"time\": \"2026-03-14\",\r\n\"stage\": 2.5}\r\n]\r\n";
    assert_all_read([
        (pretty, PLAIN),
        (
            r#"[{"time":"2026-03-13","stage":1.5,"note":"}\",{\\"},{"time":"2026-03-14","stage":2.5}]"#,
            PLAIN,
        ),
        (
            "[{\"time\":\"2026-03-13\",\"stage\":1.5}]\n[{\"time\":\"2026-03-14\",\"stage\":2.5}]",
            PLAIN,
        ),
        (r#"[{"time":"2026-03-13","wind":{"speed":4},"rain":NaN}]"#, "wind.speed: 03-13T00:00=4"),
        ("[time],[stage]\n2026-03-13,1.5\n", "[stage]: 03-13T00:00=1.5"),
    ]);
    assert_eq!(read(pretty.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), PLAIN);
    assert_eq!(warnings("[ ]\n"), ["the file has no rows of data"]);
}

#[test]
fn an_array_on_one_line_may_pass_the_limit_of_a_line_and_keeps_its_order() {
    let object =
        |n| format!("{{\"time\":\"2026-03-1{}\",\"v\":{n},\"note\":\"{:900}\"}}", 4 - n % 2, "");
    let file = format!("[{}]", (0..1500).map(object).collect::<Vec<_>>().join(","));
    let by = |rule| read_with(&file, json!({"duplicates": rule}));
    assert_eq!(by("first"), "v: 03-13T00:00=1 03-14T00:00=0");
    assert_eq!(by("last"), "v: 03-13T00:00=1499 03-14T00:00=1498");
    assert_error(
        read(format!("[\n{{\"note\":\"{}\"}}]", "x".repeat(1 << 20))),
        &["line 2:", "limit"],
    );
}

#[test]
fn a_fault_in_an_array_is_named_by_its_line() {
    let start = "[\n{\"time\": \"2026-03-13\",\n \"v\": 1},\n";
    for (rest, cause) in [
        ("{\"time\": \"oops\",\n \"v\": 2}]", "\"oops\""),
        ("{\"time\": \"2026-03-14\" \"v\": 2}]", "JSON object"),
        ("{\"time\": \"2026-03-14,\n \"v\": 2}]", "quote"),
        ("{\"time\": \"2026-03-14\", \"v\": 2", "cut short"),
        ("{\"time\": \"2026-03-14\", \"v\": 2}", "cut short"),
        ("7]", "array of objects"),
    ] {
        assert_error(read(format!("{start}{rest}")), &["line 4:", cause]);
    }
}
