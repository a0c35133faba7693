//! Rows of several things in one table.

use crate::*;

fn two_rows(name: &str, first: &str, second: &str) -> String {
    format!("time,note,{name},v\n2026-03-13,dry,{first},1\n2026-03-14,wet,{second},2\n")
}

#[test]
fn rows_of_several_things_do_not_feed_one_series_though_they_never_share_an_instant() {
    for (name, first, second) in [
        ("Station", "Weir", "Lock"),
        ("entity_id", "sensor.a", "sensor.b"),
        ("parameter", "pH", "oxygen"),
        ("CharacteristicName", "pH", "oxygen"),
        ("unit", "m", "cm"),
        ("name", "Weir", "Lock"),
        ("locations", "Weir", "Lock"),
        ("sensor_type", "air", "water"),
        ("station_id", "101", "102"),
        ("River", "Thames", "Severn"),
        ("borehole", "BH1", "BH2"),
    ] {
        let file = two_rows(name, first, second);
        let flag = format!("--site \"{name}\"");
        assert_error(read(&file), &["line 3:", &flag]);
        assert_error(read_with(&file, json!({"value": ["v"]})), &[&flag]);
        assert_eq!(
            read_with(&file, json!({"site": name})),
            format!("{first}/v: 03-13T00:00=1; {second}/v: 03-14T00:00=2")
        );
        let as_one = json!({"site": "none", "value": ["v"]});
        assert_eq!(read_with(&file, as_one), "v: 03-13T00:00=1 03-14T00:00=2");
    }
}

#[test]
fn a_second_station_is_noticed_however_late_it_comes() {
    let file = format!("time,station,v\n{}2026-03-14,8,2\n", "2026-03-13,7,1\n".repeat(3000));
    assert_error(read(file), &["line 3002:", "--site \"station\""]);
}

#[test]
fn measurements_and_remarks_with_such_words_in_their_names_stop_nothing() {
    for (name, first, second) in [
        ("station pressure", "990", "991"),
        ("sensor", "1", "2"),
        ("site remarks", "muddy", "clear"),
        ("station", "Weir", "WEIR"),
        ("unit", "m", ""),
    ] {
        assert!(read(two_rows(name, first, second)).ends_with("v: 03-13T00:00=1 03-14T00:00=2"));
    }
}

#[test]
fn several_columns_name_a_site_together_and_each_that_is_left_out_is_asked_for() {
    let file = "time,site,parameter,unit,v\n2026-03-13,a/b,pH,,7\n2026-03-14,a/b,stage,m,1\n\
                2026-03-15,c,stage,ft,3\n";
    let by_site = read_with(file, json!({"site": "site"}));
    assert_error(by_site, &["line 3:", "--site \"site\" --site \"parameter\""]);

    let mut both = Options::default();
    both.set("site", "site").unwrap();
    both.set("site", "parameter").unwrap();
    assert_eq!(
        read_with(file, json!(both)),
        "a%2Fb/pH/v: 03-13T00:00=7; a%2Fb/stage/v: 03-14T00:00=1; c/stage/v: 03-15T00:00=3"
    );
    let two_units = format!("{file}2026-03-16,c,stage,m,1\n");
    assert_error(read_with(two_units, json!(both)), &["line 5:", "--site \"unit\""]);

    let source = Source::after(file, json!(both));
    assert!(source.read(file.replace(",v\n", ",V\n")).starts_with("a%2Fb/pH/v:"));
    let comma = "time,\"town, state\",v\n2026-03-13,Bern,1\n";
    assert_eq!(read_with(comma, json!({"site": "town, state"})), "Bern/v: 03-13T00:00=1");
}

#[test]
fn another_stations_file_does_not_feed_the_series_of_the_first() {
    let source = Source::after(&two_rows("station", "Weir", "Weir"), json!({}));
    let other = two_rows("station", "Lock", "Lock");
    assert_error(source.read(&other), &["\"Lock\" and had \"Weir\"", "--source"]);
    assert!(source.parse(&other, json!({"site": "none"})).is_ok());
}
