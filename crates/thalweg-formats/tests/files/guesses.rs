//! A large file is read by what its first rows suggest, and read again if its last say otherwise.

use super::*;

/// Enough rows for a guess: one for each minute, with `cell` in the first of ten series, from 1 February. `last` follows them.
fn large(cell: &str, last: &str) -> String {
    let mut file = "time;a;b;c;d;e;f;g;h;i;j\n".to_owned();
    for minute in 0..10_000 {
        let day = 1 + minute / 1440;
        let cells = format!(";{cell}{}", ";1".repeat(9));
        file += &format!("2026-02-0{day} {:02}:{:02}{cells}\n", minute / 60 % 24, minute % 60);
    }
    file + last
}

#[test]
fn the_last_row_settles_how_the_first_is_read() {
    let first_of_a = |file: &str| {
        let parsed = parse(file, json!({})).unwrap();
        let series = parsed.series.iter().find(|series| series.name == "s/a");
        series.map(|series| (series.readings.len(), series.readings.at(0).value))
    };
    let with =
        |cell, last: &str| large(cell, &format!("2026-02-09 00:00;{last};1;1;1;1;1;1;1;1;1\n"));
    assert_eq!(first_of_a(&with("1.234", "2.5")), Some((10_001, 1.234)));
    assert_eq!(first_of_a(&with("1.234", "2,5")), Some((10_001, 1234.0)));
    assert_eq!(first_of_a(&with("", "2.5")), Some((1, 2.5)));
}

#[test]
fn a_late_header_adds_its_series_and_a_late_fault_stops_the_file() {
    let parsed = parse(large("1", "time;a;z\n2026-02-09 00:00;1;7\n"), json!({})).unwrap();
    assert_eq!(
        parsed.series.last().map(|series| (&*series.name, series.readings.values())),
        Some(("s/z", &[7.0][..]))
    );
    let faulty = large("1", "2026-02-31 00:00;1;1;1;1;1;1;1;1;1;1\n");
    assert_error(read(faulty), &["line 10002"]);
}
