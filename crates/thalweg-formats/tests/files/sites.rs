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

#[test]
fn an_id_that_comes_again_is_that_of_a_site() {
    let file = |ids: [u32; 3]| {
        let rows = (1..).zip(ids).map(|(day, id)| format!("2026-03-0{day},{id},{day}\n"));
        format!("time,id,v\n{}", rows.collect::<String>())
    };
    for ids in [[1, 2, 1], [1, 1, 2], [1, 2, 2]] {
        assert_error(read(file(ids)), &["line 4:", "--site \"id\""]);
    }
    for ids in [[1, 2, 3], [7, 7, 7]] {
        assert_eq!(read(file(ids)), "v: 03-01T00:00=1 03-02T00:00=2 03-03T00:00=3");
    }
    assert_error(read("time,id,v\n2026-03-01,1,5\n2026-03-01,2,6\n"), &["--site \"id\""]);
    let source = Source::after(&file([7, 7, 7]), json!({}));
    assert_error(source.read(file([8, 8, 8])), &["\"8\" and had \"7\""]);
}

#[test]
fn a_no_break_space_makes_no_other_site() {
    let file = |first: &str| format!("time,site,v\n2026-03-13,{first},1\n2026-03-14,a b,2\n");
    let expected = "a b/v: 03-13T00:00=1 03-14T00:00=2";
    assert_eq!(read_with(file("a\u{A0}b"), json!({"site": "site"})), expected);

    let reader = Reader::new("s", options(json!({"site": "site"})));
    let reader = reader.recall(vec!["s/a\u{A0}b/v".into()], None, false).unwrap();
    assert_eq!(outcome(reader.read(file("a b").as_bytes())), expected.replacen(' ', "\u{A0}", 1));
}

#[test]
fn one_message_names_every_option_that_a_file_needs() {
    let file = "time,unit,station,parameter,value\n01/02/2026 10:00,m,A,stage,1\n\
                01/02/2026 10:00,degC,A,temp,2\n01/02/2026 10:00,m,B,stage,3\n";
    let sites = "--site \"station\" --site \"parameter\" to";
    let asked = outcome(Reader::new("s", Options::default()).read(file.as_bytes()));
    assert_error(asked, &["--time-format dmy", sites, "--zone"]);
    assert_error(read_with(file, json!({"time_format": "dmy"})), &[sites]);

    let numbered = "time,site,rig,v\n2026-03-13,A,1,1.5\n2026-03-13,A,2,2.5\n2026-03-13,B,1,3.5\n\
                    2026-03-14,B,1,4.5\n";
    assert_error(read_with(numbered, json!({"site": "site"})), &["--site \"site\" --site \"rig\""]);
    let unknown = "time,crop,plot,v\n2026-03-13,rye,N,1\n2026-03-13,rye,S,2\n2026-03-13,oat,N,3\n";
    assert_error(read(unknown), &["--site \"crop\" --site \"plot\""]);
}

#[test]
fn each_site_of_a_long_table_is_held_to_its_unit() {
    let file =
        |unit| format!("time,parameter,value,unit\n2026-03-13,Pb,1,{unit}\n2026-03-13,N,2,%\n");
    let source = Source::after(&file("µg/L"), json!({"site": "parameter"}));
    assert_eq!(source.read(file("ug/l")), "Pb/value: 03-13T00:00=1; N/value: 03-13T00:00=2");
    assert_error(
        source.read(file("mg/L")),
        &["\"mg/L\" for \"Pb\" and had \"µg/L\"", "--site \"unit\""],
    );
}

#[test]
fn a_file_of_another_parameter_does_not_feed_a_sites_series() {
    let file = |parameter| format!("time,station,parameter,value\n2026-03-13,A,{parameter},1\n");
    let source = Source::after(&file("Pb"), json!({"site": "station"}));
    assert_error(source.read(file("Zn")), &["\"Zn\" for \"A\" and had \"Pb\""]);
}

#[test]
fn an_abbreviation_names_a_site() {
    assert_error(read("abbr;date;snow\nAAA;2026-01-01;1\nBBB;2026-01-02;2\n"), &["--site"]);
}
