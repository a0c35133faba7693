//! JSON as APIs give it.

use crate::*;

const RECORDS: &str = r#"[{"time":"2026-03-13","stage":1.5},{"time":"2026-03-14","stage":2.5}]"#;

#[test]
fn records_are_found_in_every_form() {
    let files = [
        r#"{"made":"2026-03-20","count":2,"errors":[],"data":RECORDS}"#,
        "{\n \"a\": {\"b\": RECORDS},\n \"links\": [{\"rel\": \"self\"}]\n}\n",
        r#"[{"page":1,"updated":"2026-03-20"},RECORDS]"#,
        r#"[{"id":"weir","updated":"2026-03-20","data":RECORDS}]"#,
        r#"{"daily":{"stage":[1.5,2.5,NaN],"time":["2026-03-13","2026-03-14","2026-03-15"]}}"#,
        r#"{"rows":[["2026-03-13",1.5],["2026-03-14",2.5]],"types":["a","b"],"columns":["t","stage"]}"#,
        r#"{"fields":[{"id":"t"},{"id":"stage"}],"data":[[1773360000,1.5],[1773446400,2.5]]}"#,
        r#"[["time","stage"],["2026-03-13","1.5"],["2026-03-14","2.5"]]"#,
        r#"{"base":"x","days":{"2026-03-13":{"stage":1.5},"2026-03-14":{"stage":2.5}}}"#,
    ];
    let files = files.map(|file| file.replace("RECORDS", RECORDS));
    assert_all_read(files.iter().map(|file| (&**file, PLAIN)));
    assert_eq!(read("[[1773360000, 1.5]]"), "column 2: 03-13T00:00=1.5");
}

#[test]
fn several_sets_of_records_are_asked_about() {
    let other = RECORDS.replace("1.5", "9");
    let file = format!(r#"{{"sets":[{{"id":"lock","v":{other}}},{{"id":"weir","v":{RECORDS}}}]}}"#);
    assert_error(read(&file), &["\"sets.lock.v\"", "--sheet \"sets.weir.v\""]);
    assert_eq!(read_with(&file, json!({"sheet": "sets.weir.v"})), PLAIN);
    assert_error(read_with(&file, json!({"sheet": "dam"})), &["--sheet", "\"sets.lock.v\""]);
}

#[test]
fn an_envelope_without_records_is_empty_and_not_a_record() {
    let file = r#"{"made":"2026-03-20","count":0,"items":[]}"#;
    assert_eq!(warnings(file), ["the file has no rows of data"]);
    assert_eq!(read(r#"{"time":"2026-03-13","v":1,"tags":["a","b"]}"#), "v: 03-13T00:00=1");
    assert_eq!(read("{\n\"time\":\"2026-03-13\",\n\"v\":1,\"items\":[]}"), "v: 03-13T00:00=1");
}

#[test]
fn a_fault_in_a_document_is_named_by_its_line() {
    let start = "{\"columns\": [\"time\", \"v\"],\n\"rows\": [\n[\"2026-03-13\", 1],\n";
    for (rest, cause) in [
        ("[\"oops\", 2]]}", "\"oops\""),
        ("[\"2026-03-14\"]]}", "1 values for 2 names"),
        ("[\"2026-03-14\", 2", "cut short"),
    ] {
        assert_error(read(format!("{start}{rest}")), &["line 4:", cause]);
    }
    let uneven = "{\"time\": [\"2026-03-13\", \"2026-03-14\"],\n\"v\": [1]}";
    assert_error(read(uneven), &["line 2:", "\"v\" has 1 values"]);
}

#[test]
fn a_document_on_one_line_may_pass_the_limit_of_a_line() {
    let record = |n| format!("{{\"time\":{},\"v\":1,\"note\":\"{:900}\"}}", 1_773_360_000 + n, "");
    let file = format!("{{\"data\":[{}]}}", (0..1600).map(record).collect::<Vec<_>>().join(","));
    assert_eq!(parse(file, json!({})).unwrap().series[0].readings.len(), 1600);
}

#[test]
fn a_unit_that_the_envelope_gives_is_remembered() {
    let file =
        |unit| format!(r#"{{"d_units":{{"v":"{unit}"}},"d":{{"time":["2026-03-13"],"v":[1]}}}}"#);
    assert_error(Source::after(&file("m"), json!({})).read(file("ft")), &["in ft", "in m"]);
}

#[test]
fn an_envelope_is_not_taken_for_a_record_when_its_records_are_hard_to_read() {
    let odd = r#"{"year":2026,"height":250,"hourly":[{"time":"13|03|2026","v":1}]}"#;
    assert_error(read(odd), &["13|03|2026", "--time-format"]);
    assert_eq!(read_with(odd, json!({"time_format": "%d|%m|%Y"})), "v: 03-13T00:00=1");
    let below = r#"{"made":"2026-03-20","timestamp":[1773360000],"all":{"quote":[{"v":[1]}]}}"#;
    assert_eq!(read(below), "all.quote.v: 03-13T00:00=1");
    let cube = r#"{"value":[7,8],"dimension":{"time":{"index":{"2024":0,"2025":1}}}}"#;
    assert_error(read(cube), &["JSON-stat", "CSV"]);
}

#[test]
fn a_source_whose_records_are_whole_objects_keeps_to_them() {
    let source = Source::after(r#"{"time":"2026-03-12","v":1}"#, json!({}));
    let file = r#"{"time":"2026-03-13","v":2,"log":[{"time":1773360000,"code":7}]}"#;
    assert_eq!(source.read(file), "v: 03-13T00:00=2");
}

#[test]
fn text_above_a_document_is_named_as_the_cause() {
    let file = "// exported\n{\"items\": [{\"time\": \"2026-03-13\", \"stage\": 1.5}]}\n";
    assert_error(read(file), &["line 2", "text that is not JSON"]);
}
