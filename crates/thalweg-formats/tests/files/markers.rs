//! Numbers that stand for no reading, though nobody declared them.

use crate::*;

/// The values that are kept of a column of these cells.
fn kept(cells: &str, with: Value) -> String {
    let rows = (1..).zip(cells.split(' ')).map(|(day, cell)| format!("2026-03-{day:02},{cell}\n"));
    let parsed = parse(format!("time,v\n{}", rows.collect::<String>()), with).unwrap();
    assert!(parsed.series.iter().all(|series| series.dropped_times.is_empty()));
    let readings = parsed.series.iter().flat_map(|series| &series.readings);
    readings.map(|reading| reading.value.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_usual_marker_far_from_the_other_values_is_no_reading() {
    let markers = "-99 -99.9 -999 -999.0 -999.99 -9999 -7999 -32768 -2147483648 -1e30 -3.4028235e38 \
                   -888 -9900 -9998 999.9 9999 65535 9.96921e36 6553.5 -3276.8 -1e34 -9223372036854775808";
    for marker in markers.split(' ') {
        assert_eq!(kept(&format!("4.5 {marker} 5 -0.5"), json!({})), "4.5 5 -0.5", "{marker}");
    }
    assert_eq!(kept("12000 -999 45000 -9999", json!({})), "12000 45000");
    assert_eq!(kept("-9999 -9999", json!({})), "");
}

#[test]
fn one_glitch_does_not_make_values_of_the_markers_beside_it() {
    let usual = ["1.5"; 25].join(" ");
    assert_eq!(kept(&format!("-999 -12345 -9999 {usual}"), json!({})), format!("-12345 {usual}"));
}

#[test]
fn the_same_number_among_its_like_is_a_value() {
    for cells in ["-12.5 -9.99 3", "1013 999 1002 999.9", "-1200 -999 450", "32766 32767 32768"] {
        assert_eq!(kept(cells, json!({})), cells);
    }
    assert_eq!(kept("1 -998 2", json!({})), "1 -998 2");
    assert_eq!(kept("1 1e40", json!({})), format!("1 {}", 1e40));
}

#[test]
fn it_is_said_and_missing_none_keeps_it() {
    let file = "time,a,b\n2026-03-01,410.2,1\n2026-03-02,-999,-999\n2026-03-03,-999,3\n";
    assert_eq!(
        warnings(file)[0],
        "line 3, column \"a\": -999 is taken as no reading, 2 times in all; if such values are \
         real, give --missing none"
    );
    assert_eq!(parse(file, json!({})).unwrap().preview[1].values, [None, None]);
    assert_eq!(kept("1 -999 2", json!({"missing": ["none"]})), "1 -999 2");
    assert_eq!(kept("1 -999 -9999", json!({"missing": ["none", "-9999"]})), "1 -999");
    assert_eq!(
        read_with(file, json!({"missing": ["b=none"]})),
        "a: 03-01T00:00=410.2; b: 03-01T00:00=1 03-02T00:00=-999 03-03T00:00=3"
    );
}

#[test]
fn each_site_is_judged_by_its_own_values_and_a_marker_holds_a_replicates_place() {
    let sites = "time,at,v\n2026-03-01,air,1003\n2026-03-01,sea,2\n2026-03-02,air,999\n\
                 2026-03-02,sea,999\n";
    assert_eq!(
        read_with(sites, json!({"site": "at"})),
        "air/v: 03-01T00:00=1003 03-02T00:00=999; sea/v: 03-01T00:00=2"
    );
    let twice = "time,v\n2026-03-01,-999\n2026-03-01,2\n";
    assert_eq!(read(twice), "v: 03-01T00:00=2");
    assert_eq!(read_with(twice, json!({"duplicates": "replicate"})), "v: 03-01T00:00#1=2");
}
