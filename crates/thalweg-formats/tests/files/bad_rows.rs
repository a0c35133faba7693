//! Rows that cannot be read, and what they leave of the stored readings.

use thalweg_formats::Window;
use thalweg_wire::series::Setting;

use crate::*;

fn skipping() -> Value {
    json!({"skip_bad_rows": true})
}

/// A file with a row for each of these days of March, and a bad row for each 0.
fn days(days: &[u32]) -> String {
    let row = |day: &u32| format!("2026-03-{day:02},{day}\n");
    format!("time,v\n{}", days.iter().map(row).collect::<String>())
}

#[test]
fn a_bad_row_names_the_option_that_skips_and_reports_it() {
    for bad in [",clock set", "battery changed", "2000-00-00,7", ",7", "2026-02-30,7"] {
        let file = format!("time,stage\n2026-03-13,1.5\n{bad}\n2026-03-14,2.5\n");
        assert_error(read(&file), &["line 3:", "--skip-bad-rows"]);
        let parsed = parse(&file, skipping()).unwrap();
        assert_eq!(summary(&parsed), PLAIN);
        assert!(parsed.warnings[0].starts_with("line 3 is skipped: "), "{:?}", parsed.warnings);
    }
    for file in [
        "time,stage\n7,9\n1773360000,1.5\n1773446400,2.5\n",
        "time,stage\n13/03/2026,1.5\n31/02/2026,9\n14/03/2026,2.5\n",
        "time,stage\n2026-03-13,1.5\n2026-03-13,9,9\n2026-03-14,2.5\n2026-03-00,4\n",
    ] {
        assert_eq!(read_with(file, skipping()), PLAIN, "{file}");
    }
    assert_error(
        read("time,v\n1773360000,1\n7,9\n1773446400,2\n"),
        &["line 3:", "--skip-bad-rows"],
    );
}

#[test]
fn many_skipped_rows_are_counted_and_a_file_of_nothing_else_is_an_error() {
    let rows: Vec<_> = (1..=25).flat_map(|day| [day, 0]).collect();
    let warnings = parse(days(&rows), skipping()).unwrap().warnings;
    assert_eq!(warnings[10..], ["and 15 more rows are skipped"]);
    let ragged = "time,v\n2026-03-13,1,5\n2026-03-14,2,5\n";
    let with = json!({"skip_bad_rows": true, "header": "1"});
    assert_error(read_with(ragged, with), &["no row can be read", "line 2"]);
}

#[test]
fn stored_readings_between_the_neighbours_of_a_skipped_row_are_retained() {
    let source = Source::after(&days(&[1, 2, 3, 4, 5, 6]), skipping());
    let sent = "v: 03-01T00:00=1 03-04T00:00=4 03-06T00:00=6";
    let between = format!("{sent} 03-02T00:00=? 03-03T00:00=?");
    assert_eq!(source.read(days(&[1, 0, 4, 6])), between);
    assert_eq!(source.read(days(&[6, 4, 0, 1])), between);
    assert_eq!(source.read(days(&[4, 0, 6, 1])), format!("{between} 03-05T00:00=?"));
}

#[test]
fn a_site_whose_only_row_is_skipped_keeps_its_readings() {
    let file = |time| format!("time,site,v\n2026-03-01,a,1\n{time},b,2\n2026-03-03,a,3\n");
    let source = Source::after(&file("2026-03-02"), json!({"site": "site", "skip_bad_rows": true}));
    assert_eq!(
        source.read(file("0000-00-00")),
        "a/v: 03-01T00:00=1 03-03T00:00=3; b/v: 03-02T00:00=?"
    );
}

#[test]
fn a_file_with_skipped_rows_withdraws_nothing_that_it_cannot_vouch_for() {
    let source = Source::after(&days(&[1, 2, 3, 4]), skipping());
    let file = days(&[0, 2, 3, 4]);
    let parsed = source.parse(&file, json!({})).unwrap();
    let span = parsed.span();
    let pass = parsed.into_pass(Window::All).unwrap();
    assert_eq!(pass.window, span);
    assert_eq!(pass.read_with["skip_bad_rows"], Setting::Text("true".into()));

    let blind = source.reader(json!({})).read(file.as_bytes()).unwrap();
    assert!(blind.warnings[1].contains("only adds"));
    let pass = blind.into_pass(Window::File).unwrap();
    assert!(pass.window.is_none() && pass.series[0].window.is_none());
}

#[test]
fn the_switch_is_set_by_a_word_and_off_is_the_same_as_not_given() {
    let mut options = Options::default();
    options.set("skip_bad_rows", "false").unwrap();
    assert!(options.flags().is_empty());
    options.set("skip_bad_rows", "true").unwrap();
    assert!(options.skip_bad_rows && options.set("skip_bad_rows", "7").is_err());
}
