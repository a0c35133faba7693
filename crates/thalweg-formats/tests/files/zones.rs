use thalweg_formats::{Window, Zone, parse_period};

use crate::*;

/// Rows on the night that Berlin's clocks go back, each with its place in the file as its value.
fn autumn(clocks: &[&str], with: Value) -> String {
    let rows: String =
        (1..).zip(clocks).map(|(n, clock)| format!("2026-10-25 {clock},{n}\n")).collect();
    read_with(format!("time,v\n{rows}"), with).replace("10-25T", "").replace("10-24T", "")
}

fn berlin() -> Value {
    json!({"zone": "Europe/Berlin"})
}

#[test]
fn an_hour_that_comes_twice_resolves_by_the_order_of_rows() {
    for (clocks, expected) in [
        (&["01:00", "02:00", "02:00", "03:00"][..], "v: 23:00=1 00:00=2 01:00=3 02:00=4"),
        (&["03:00", "02:00", "02:00", "01:00"], "v: 23:00=4 00:00=3 01:00=2 02:00=1"),
        (&["02:10", "02:50", "02:20", "02:55"], "v: 00:10=1 00:50=2 01:20=3 01:55=4"),
        (&["02:00", "02:00", "02:30", "02:30"], "v: 00:00=1 00:30=3 01:00=2 01:30=4"),
        (&["01:30", "02:30"], "v: 23:30=1 00:30=2"),
        (&["02:30", "03:30"], "v: 01:30=1 02:30=2"),
    ] {
        assert_eq!(autumn(clocks, berlin()), expected, "{clocks:?}");
    }
    let shuffled = ["04:00", "02:00", "01:00", "05:00", "02:00", "03:00"];
    assert_error(autumn(&shuffled, berlin()), &["line 3:", "comes twice"]);
    assert_error(autumn(&["01:00", "02:00", "02:00"], json!({})), &["line 4:", "--zone"]);
}

#[test]
fn each_site_has_its_own_order_of_rows() {
    let file = "time,site,v\n2026-10-25 02:00,a,1\n2026-10-25 02:00,b,2\n2026-10-25 02:00,a,3\n2026-10-25 02:00,b,4\n";
    assert_eq!(
        read_with(file, json!({"zone": "Europe/Berlin", "site": "site"})),
        "a/v: 10-25T00:00=1 10-25T01:00=3; b/v: 10-25T00:00=2 10-25T01:00=4"
    );
}

#[test]
fn a_skipped_time_is_an_error_but_a_skipped_midnight_starts_its_day() {
    assert_error(read_with("time,v\n2026-03-29 02:30,1\n", berlin()), &["line 2:", "skipped"]);
    let havana = json!({"zone": "america/havana"});
    assert_eq!(read_with("date,v\n2026-03-08,1\n", havana), "v: 03-08T05:00=1");
}

#[test]
fn the_cell_outranks_the_header_and_the_header_the_option() {
    let file = "\"Time, GMT-04:00\",v\n2026-03-13 12:00,1\n2026-03-13 12:00Z,2\n";
    let parsed = parse(file, berlin()).unwrap();
    assert_eq!(summary(&parsed), "v: 03-13T12:00=2 03-13T16:00=1");
    assert_eq!(
        parsed.warnings,
        ["the header gives the zone as -04:00, so --zone Europe/Berlin is not used"]
    );
    assert_all_read([
        ("Time (UTC+1),v\n2026-03-13 12:00,1\n", "v: 03-13T11:00=1"),
        ("time,v\nEST,m\n2026-03-13 12:00,1\n", "v: 03-13T17:00=1"),
        ("time [Asia/Tokyo],v\n2026-03-13 12:00,1\n", "v: 03-13T03:00=1"),
        (
            "Time (CET/CEST),v\n2026-01-13 12:00,1\n2026-07-13 12:00,2\n",
            "v: 01-13T11:00=1 07-13T10:00=2",
        ),
        ("Time (UTC - 5),v\n2026-03-13 12:00,1\n", "v: 03-13T17:00=1"),
        ("Time (GMT–04:00),v\n2026-03-13 12:00,1\n", "v: 03-13T16:00=1"),
        ("Time (UTC+5.5h),v\n2026-03-13 12:00,1\n", "v: 03-13T06:30=1"),
        ("time est,v\n2026-03-13 12:00,1\n", "v: 03-13T12:00=1"),
        ("time 2025-10,v\n2026-03-13 12:00,1\n", "v: 03-13T12:00=1"),
    ]);
}

#[test]
fn utc_is_assumed_aloud() {
    assert!(warnings("time,v\n2026-03-13 12:00,1\n")[0].contains("taken as UTC"));
    assert_eq!(warnings("time_utc,v\n2026-03-13 12:00,1\n"), [""; 0]);
}

#[test]
fn a_period_is_as_long_as_it_is_vague() {
    let period = |text| parse_period(text, Zone::UTC).map(|span| span.to_string());
    assert_eq!(period("2026").unwrap(), "2026-01-01T00:00:00Z..2027-01-01T00:00:00Z");
    assert_eq!(period("2026-12").unwrap(), "2026-12-01T00:00:00Z..2027-01-01T00:00:00Z");
    assert_eq!(period("2026-12-31").unwrap(), "2026-12-31T00:00:00Z..2027-01-01T00:00:00Z");
    assert_eq!(
        period("2026-03-01T12:00+01").unwrap(),
        "2026-03-01T11:00:00Z..2026-03-01T11:00:00.000001Z"
    );
    assert!(period("01/02/2026").is_err());
}

#[test]
fn the_window_of_a_file_takes_in_rows_without_values() {
    let pass = |window| {
        let parsed = parse("time,v\n2026-03-15,\n2026-03-13,1\n", json!({})).unwrap();
        let pass = parsed.into_pass(Window::parse(window, Zone::UTC).unwrap());
        pass.map(|pass| pass.window.map(|span| span.to_string())).map_err(|error| error.to_string())
    };
    assert_eq!(pass("file"), Ok(Some("2026-03-13T00:00:00Z..2026-03-15T00:00:00.000001Z".into())));
    assert_eq!(
        pass("2026-03..2026-04"),
        Ok(Some("2026-03-01T00:00:00Z..2026-04-01T00:00:00Z".into()))
    );
    assert_eq!(pass("none"), Ok(None));
    assert!(
        pass("..2026-03-15").unwrap_err().starts_with("line 2: 2026-03-15T00:00:00Z is outside")
    );
}
