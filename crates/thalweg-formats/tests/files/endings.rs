//! Files that stop without ending their last line.

use proptest::{prelude::*, test_runner::RngSeed};

use crate::*;

fn ending_in(above: &str, last: &str) -> String {
    format!("time,v\n2026-03-01,{above}\n2026-03-02,{above}\n2026-03-03,{last}")
}

/// The last value of a summary, which is `?` if it was dropped.
fn last_of(summary: String) -> String {
    summary.split_once("03-03T00:00=").map_or("none", |(_, value)| value).to_owned()
}

#[test]
fn a_last_cell_far_shorter_than_those_above_it_is_unreadable() {
    for (above, last, expected) in [
        ("250.75", "25", "?"),
        ("9.25", "12.", "?"),
        ("9.25", "1", "?"),
        ("1013", "10", "?"),
        ("250.75", "25\n", "25"),
        ("250.75", "\"25\"", "25"),
        ("19.25", "2.31", "2.31"),
        ("2.5", "3", "3"),
        ("1013", "998", "998"),
    ] {
        assert_eq!(last_of(read(ending_in(above, last))), expected, "{last:?} under {above}");
    }
    assert_eq!(
        warnings(&ending_in("250.75", "25")),
        ["line 4, column \"v\": the file ends without a line break in \"25\", which seems cut \
          short; any stored reading is kept"]
    );
}

#[test]
fn a_last_cell_that_is_the_start_of_the_stored_value_is_unreadable() {
    let source = Source::after(&ending_in("7", "250.75\n"), json!({}));
    for (last, expected) in [
        ("25", "?"),
        ("250.7", "?"),
        ("", "?"),
        ("250.75", "250.75"),
        ("26", "26"),
        ("25\n", "25"),
        ("\n", "none"),
    ] {
        assert_eq!(last_of(source.read(ending_in("7", last))), expected, "{last:?}");
    }
}

#[test]
fn a_reader_that_cannot_see_the_stored_value_doubts_any_shorter_last_cell() {
    let reader = Source::after(&ending_in("251.5", "250.75\n"), json!({})).reader(json!({}));
    for (last, expected) in [("250", "?"), ("260", "?"), ("260.5", "260.5"), ("250\n", "250")] {
        let file = ending_in("251.5", last);
        assert_eq!(last_of(outcome(reader.read(file.as_bytes()))), expected, "{last:?}");
    }
}

#[test]
fn a_site_or_a_qualifier_that_is_cut_short_is_not_a_new_one() {
    let file = "time,v,at\n2026-03-02,1,weir\n2026-03-03,2,we";
    assert_error(read_with(file, json!({"site": "at"})), &["line 3:", "cut short"]);
    assert_eq!(last_of(read_with(file, json!({"qualifier": "at"}))), "?");

    let source = Source::after("time,v,code\n2026-03-03,2,Pe\n", json!({"qualifier": "code"}));
    for (code, expected) in [("", "?"), ("P", "?"), ("Pe", "2(Pe)"), ("A", "2(A)"), ("\n", "2")] {
        assert_eq!(last_of(source.read(format!("time,v,code\n2026-03-03,2,{code}"))), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(21),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn wherever_a_file_is_cut_it_gives_no_value_that_the_whole_one_lacks(
        cells in prop_oneof![
            prop::collection::vec("-?(0|[1-9][0-9]{0,3})([.][0-9]{1,2})?", 6),
            prop::collection::vec("-?[0-9]([.][0-9]{1,2})?[eE][-+]?[0-9]{1,2}", 6),
        ],
        is_german in any::<bool>(),
    ) {
        let row = |(day, pair): (u32, &[String])| format!("2026-03-{day},{}\n", pair.join(","));
        let mut file = format!("time,a,b\n{}", (11..).zip(cells.chunks(2)).map(row).collect::<String>());
        if is_german {
            file = file.replace(',', ";").replace('.', ",");
        }
        let source = Source::new();
        let whole = source.ingest(&file, json!({"missing": ["none"]}));
        for end in file.trim_end().rfind('\n').unwrap()..file.len() {
            let Ok(cut) = source.parse(&file[..end], json!({})) else { continue };
            for series in &cut.series {
                let own = whole.series.iter().find(|own| own.name == series.name).unwrap();
                let is_true = series.readings.iter().all(|one| own.readings.as_slice().contains(&one));
                prop_assert!(is_true, "{:?} of {file:?} gave {}", &file[..end], summary(&cut));
            }
        }
    }
}
