//! What a source keeps from one file for the next.

use thalweg_formats::Window;

use crate::*;

#[test]
fn options_are_remembered_and_replaced_one_by_one() {
    let file = "time,site,v\n2026-03-13,a,-1\n2026-03-14,a,-2\n";
    let source = Source::after(file, json!({"site": "site", "missing": ["-1"], "tolerance": 0.5}));
    let again = source.ingest(file, json!({}));
    assert_eq!((summary(&again), again.warnings.len()), ("a/v: 03-14T00:00=-2".into(), 0));
    assert_eq!(again.into_pass(Window::File).unwrap().tolerance, 0.5);

    let replaced = source.ingest(file, json!({"missing": ["-2"]}));
    assert_eq!(
        replaced.warnings,
        [r#"the source's remembered options change: --missing="-1" is replaced by --missing="-2""#]
    );
    assert_eq!(summary(&source.ingest(file, json!({}))), "a/v: 03-13T00:00=-1");
    let afresh = source.forgetful_reader().read(file.as_bytes()).unwrap();
    assert_eq!(summary(&afresh), "v: 03-13T00:00=-1 03-14T00:00=-2");
}

#[test]
fn the_order_of_dates_is_remembered_until_a_file_shows_another() {
    let source = Source::after("time,v\n13/01/2026,1\n", json!({}));
    source.ingest("time,v\n2026-01-20,1\n", json!({}));
    assert_eq!(summary(&source.ingest("time,v\n01/02/2026,1\n", json!({}))), "v: 02-01T00:00=1");
    let contrary = source.ingest("time,v\n02/14/2026,1\n", json!({}));
    assert!(contrary.warnings[0].ends_with("earlier files were day, month, year"));

    let learnt_nothing = Source::after("time,v\n01/01/2026,1\n", json!({}));
    assert!(learnt_nothing.reader(json!({})).read("time,v\n01/02/2026,1\n".as_bytes()).is_err());
}

#[test]
fn a_resaved_header_feeds_the_same_series_and_an_exact_match_wins() {
    let source = Source::after("time,Cond µS/cm,Débit,T,t\n2026-03-13,1,2,3,4\n", json!({}));
    let resaved =
        source.ingest("TIME,t,COND  μS / CM,De\u{301}bit ,Ｔ\n2026-03-13,4,1,2,3\n", json!({}));
    assert_eq!(resaved.columns, ["t", "Cond µS/cm", "Débit", "T"]);
}

#[test]
fn a_known_series_that_turns_to_text_is_dropped_and_not_absent() {
    let source = Source::after("time,a,b\n2026-03-13,1,2\n", json!({}));
    let broken = source.ingest("time,a,b\n2026-03-13,1,ERR\n", json!({}));
    assert_eq!(summary(&broken), "a: 03-13T00:00=1; b: 03-13T00:00=?");
}

#[test]
fn a_position_does_not_follow_a_file_whose_columns_have_moved() {
    let file = "time,a,b\n2026-03-13,1,2\n";
    for (with, flag) in [
        (json!({"value": ["2=stage"]}), "--value"),
        (json!({"site": "2"}), "--site"),
        (json!({"qualifier": "2"}), "--qualifier"),
        (json!({"missing": ["2=9"]}), "--missing"),
    ] {
        let source = Source::after(file, with.clone());
        source.ingest("time,a,b\n", json!({}));
        for again in [json!({}), with] {
            let moved = source.reader(again).read("time,b,a\n2026-03-13,2,1\n".as_bytes());
            let expected = format!("{flag}: column 2 was \"a\" and is now \"b\"");
            assert!(moved.unwrap_err().to_string().starts_with(&expected));
        }
    }
    let source = Source::after(file, json!({"value": ["2=stage"]}));
    let named = source.ingest("time,b,a\n2026-03-13,2,1\n", json!({"value": ["a=stage"]}));
    assert_eq!(summary(&named), "stage: 03-13T00:00=1");
}

#[test]
fn a_position_outlasts_a_change_of_name_only_if_it_is_given_again() {
    let source = Source::after("time,a\n2026-03-13,1\n", json!({"value": ["2=stage"]}));
    let file = "time,level\n2026-03-13,1\n";
    assert_error(source.read(file), &["was \"a\" and is now \"level\"", "--value again"]);
    let renamed = source.ingest(file, json!({"value": ["2=stage"]}));
    assert_eq!(summary(&renamed), "stage: 03-13T00:00=1");
    assert!(renamed.warnings[0].contains("was \"a\" and is now \"level\""));
    assert!(source.ingest("time,LEVEL\n2026-03-13,1\n", json!({})).warnings.is_empty());
}

#[test]
fn a_series_is_held_to_the_unit_that_its_cells_had() {
    let source = Source::after("time,stage\n2026-03-13,1.5 m\n", json!({}));
    source.ingest("time,stage\n2026-03-14,2.5\n", json!({}));
    let feet = "time,stage\n2026-03-15,8 ft\n";
    let refused = source.reader(json!({})).read(feet.as_bytes()).unwrap_err();
    assert!(refused.to_string().starts_with("\"stage\" is in ft, and was in m"));
    assert!(source.forgetful_reader().read(feet.as_bytes()).is_ok());
    assert_eq!(source.ingest(feet, json!({"value": ["stage=feet"]})).columns, ["feet"]);
}

#[test]
fn a_series_is_held_to_the_unit_under_its_header() {
    let file = |unit| format!("TIMESTAMP,RECORD,stage\nTS,RN,{unit}\n,,Smp\n2026-03-13,1,1.5\n");
    let source = Source::after(&file("m"), json!({}));
    assert_error(source.read(file("ft")), &["\"stage\" is in ft, and was in m"]);
    for same in ["m", "[m]", ""] {
        assert_eq!(source.read(file(same)), "stage: 03-13T00:00=1.5");
    }
}

#[test]
fn a_hint_of_another_order_of_dates_does_not_overrule_the_earlier_files() {
    let source = Source::after("time,v\n13/01/2026 10:00Z,1\n", json!({}));
    let file = "time,v\n02/03/2026 22:00Z,1\n02/03/2026 23:00Z,2\n02/04/2026 00:00Z,3\n";
    assert_eq!(read(file), "v: 02-03T22:00=1 02-03T23:00=2 02-04T00:00=3");
    assert_error(source.read(file), &["line 2:", "were day, month, year", "--time-format"]);
}

#[test]
fn remembered_options_that_do_not_parse_stop_the_file_until_they_are_forgotten() {
    let source = Source::new();
    source.settings.replace(Some(json!({"options": {"zone": "Middle/Earth", "missing": ["0"]}})));
    let error = source.recall(json!({}), false).unwrap_err().to_string();
    assert!(error.contains("Middle/Earth") && error.contains("--forget-options"), "{error}");
    assert!(source.forgetful_reader().read("time,v\n2026-03-13,1\n".as_bytes()).is_ok());
}

#[test]
fn a_series_is_held_to_its_unit_wherever_a_file_states_it() {
    for file in [
        "TIMESTAMP,RECORD,v\nTS,RN,@\n,,Avg\n2026-03-13,1,1.5\n",
        "#date w v\n#UTC m @\n2026-03-13 1 1.5\n",
        "w\nUNIT: m\nv\nUNIT: @\ntime,w,v\n2026-03-13,1,1.5\n",
        "# Units = @\ntime,v\n2026-03-13,1.5\n",
    ] {
        let source = Source::after(&file.replace('@', "kJ/m^2"), json!({}));
        assert_error(source.read(file.replace('@', "MJ/m^2")), &["\"v\" is in MJ/m^2"]);
        assert!(source.read(file.replace('@', "kj/m²")).ends_with("v: 03-13T00:00=1.5"), "{file}");
    }
}
