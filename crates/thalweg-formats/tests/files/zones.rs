use thalweg_formats::{Window, parse_period};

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
        ("time 2025-10,v\n2026-03-13 12:00,1\n", "v: 03-13T12:00=1"),
    ]);
}

#[test]
fn an_hour_that_comes_twice_and_is_there_once_is_asked_about() {
    let clocks = ["01:00", "02:00", "03:00"];
    assert_error(autumn(&clocks, berlin()), &["line 3:", "once in the file", "--duplicates"]);
    let by = |rule| autumn(&clocks, json!({"zone": "Europe/Berlin", "duplicates": rule}));
    assert_eq!(by("first"), "v: 23:00=1 00:00=2 02:00=3");
    assert_eq!(by("last"), "v: 23:00=1 01:00=2 02:00=3");
}

const NOON: &str = "time,v\n2026-03-13 12:00,1\n";

#[test]
fn a_time_of_day_without_a_zone_is_asked_about_once() {
    let source = Source::new();
    for (file, line) in [
        (NOON, "line 2:"),
        ("time,v\n2026-03-13T11:00Z,1\n2026-03-13T12:00,1\n", "line 3:"),
        ("time,v\n202603131200,1\n", "line 2:"),
        ("year,month,day,hour,v\n2026,3,13,12,1\n", "line 2:"),
    ] {
        assert_error(source.read(file), &[line, "no zone", "--zone"]);
    }
    source.ingest(NOON, berlin());
    assert_eq!(source.read(NOON), "v: 03-13T11:00=1");
}

#[test]
fn dates_alone_and_times_that_have_a_zone_need_none() {
    for (file, expected) in [
        ("time,v\n2026-03-13,1\n", "v: 03-13T00:00=1"),
        ("time,v\n20260313,1\n", "v: 03-13T00:00=1"),
        ("time,v\n1773403200,1\n", "v: 03-13T12:00=1"),
        ("time_utc,v\n2026-03-13 12:00,1\n", "v: 03-13T12:00=1"),
        ("time,tz,v\n2026-03-13 12:00,EST,1\n", "v: 03-13T17:00=1"),
    ] {
        let parsed = Source::new().ingest(file, json!({}));
        assert_eq!((&*summary(&parsed), parsed.warnings.len()), (expected, 0), "{file}");
    }
}

#[test]
fn a_source_keeps_the_default_that_it_first_used() {
    let source = Source::new();
    let under = |zone: &str| {
        source.reader(json!({})).default_zone(zone.parse().ok()).read(NOON.as_bytes()).unwrap()
    };
    source.store(&under("+01:00"));
    assert_eq!(summary(&under("-05:00")), "v: 03-13T11:00=1");
}

#[test]
fn a_source_from_before_zones_were_asked_for_keeps_utc_whatever_the_default() {
    let source = Source::new();
    source.settings.replace(Some(json!({"options": {}, "date_order": null})));
    for _ in 0..2 {
        let reader = source.forgetful_reader();
        let parsed = reader.default_zone("+01:00".parse().ok()).read(NOON.as_bytes()).unwrap();
        assert_eq!(summary(&parsed), "v: 03-13T12:00=1");
        source.store(&parsed);
    }
}

#[test]
fn a_zone_that_is_not_read_is_asked_about_whatever_the_default() {
    for (file, name) in [
        ("Time (CST),v\n2026-01-13 12:00,1\n", "CST"),
        ("time_cst,v\n2026-01-13 12:00,1\n", "cst"),
        ("time,v\nBST,m\n2026-01-13 12:00,1\n", "BST"),
        ("time,tz,v\n2026-01-13 12:00,IST,1\n", "IST"),
        ("time,Time Zone,v\n2026-01-13 12:00,Central,1\n", "Central"),
    ] {
        assert_error(read(file), &[name, "--zone"]);
        // A zone that was given for files which named none is no answer either.
        let source = Source::after(NOON, berlin());
        assert_error(source.read(file), &[name, "--zone"]);
        source.ingest(file, json!({"zone": "-06:00"}));
        assert_eq!(source.read(file), "v: 01-13T18:00=1", "{file}");
    }
    let in_cells = "time,v\n2026-01-13 12:00 CST,1\n";
    assert_error(read(in_cells), &["CST"]);
    assert_error(read_with(in_cells, json!({"time_format": "%Y-%m-%d %H:%M %Z"})), &["CST"]);
}

#[test]
fn a_year_of_two_digits_that_lies_far_ahead_is_asked_about() {
    let file = "date,v\n13-Mar-65,1\n13-Mar-70,2\n";
    assert_error(read(file), &["1965 or 2065"]);
    assert_eq!(read("date,v\n13-Mar-2065,1\n"), "v: 2065-03-13T00:00=1");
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

#[test]
fn a_zone_above_the_header_outranks_the_default() {
    for above in [
        "# Time zone: Africa/Lagos",
        "# site: weir; timezone = europe/berlin (UTC+2 in summer)",
        "Zeitzone,MEZ\n",
        "Station,Time Zone,Height\nweir,1,300",
        "lat,utc_offset_seconds,timezone\n47.5,3600,Asia/Tokyo\n",
        "timezone: Asia/Tokyo\nutc_offset_seconds: 3600",
        "Serial = UTC+1",
        "# All times are in CET",
        "# Time zone +01:00",
        "# Saved at 09:30 UTC+5\n# UTC offset (hours): 1",
    ] {
        assert_eq!(read(format!("{above}\n{NOON}")), "v: 03-13T11:00=1", "{above}");
    }
    for above in [
        "# Export time 2026-03-14 09:30 EST",
        "# Offset: 1",
        "# Download time: 14 March 2026, CET",
        "# WEST bank, time series",
    ] {
        assert_eq!(read(format!("{above}\n{NOON}")), "v: 03-13T12:00=1", "{above}");
    }
    for above in [
        "# Time zone: Central",
        "# Times are in LST",
        "# Updated at 11:07, Pacific Time",
        "# Time zone: (UTC+01:00) Amsterdam",
        "# Time zone: UTC\n# Local time zone: -7",
    ] {
        assert_error(read(format!("{above}\n{NOON}")), &["line 1:", "--zone"]);
    }
}

#[test]
fn a_line_above_the_header_settles_no_more_than_it_says() {
    let source = Source::new();
    assert_eq!(source.read(format!("# times are in utc\n{NOON}")), "v: 03-13T12:00=1");
    assert_error(source.read(format!("# Time series at Moab, UT\n{NOON}")), &["no zone"]);
    let local = "# Time zone: UTC\nTime (LST),v\n2026-03-13 12:00,1\n";
    assert_error(source.read(local), &["LST", "--zone"]);
}

#[test]
fn only_a_zone_given_for_such_a_file_overrules_the_one_above_its_header() {
    let file = format!("# Time zone: UTC\n{NOON}");
    let source = Source::after(NOON, berlin());
    assert_error(source.read(&file), &["line 1:", "--zone=Europe/Berlin", "--zone=UTC"]);
    assert!(source.ingest(&file, berlin()).warnings[0].contains("gives the zone as UTC"));
    assert_eq!(source.read(&file), "v: 03-13T11:00=1");
}

#[test]
fn a_column_of_zones_is_read_under_any_name() {
    let file = |name, first, second| {
        format!("date,time,v,{name}\n2026-01-13,12:00,1,{first}\n2026-07-13,12:00,2,{second}\n")
    };
    assert_eq!(read(file("x", "EST", "EDT")), "v: 01-13T17:00=1 07-13T16:00=2");
    assert_eq!(read(file("Fuseau", "+01:00", "+02:00")), "v: 01-13T11:00=1 07-13T10:00=2");
    for (name, first, second) in [("region", "WEST", "WEST"), ("country", "EST", "EST")] {
        assert_eq!(read(file(name, first, second)), "v: 01-13T12:00=1 07-13T12:00=2");
    }
    assert_error(read(file("x", "CST", "CDT")), &["--zone"]);
    assert_error(read(file("x", "Asia/Tokyo", "Asia/Tokyo")), &["--zone=Asia/Tokyo"]);
    let well = "agency_cd\tsite_no\tlev_dt\tlev_tm\tlev_tz_cd\tlev_va\n5s\t9s\t10d\t5d\t5s\t9s\n\
                X\t7\t2026-01-13\t12:00\tCST\t1\nX\t7\t2026-02-13\t\tCST\t2\n";
    assert_eq!(read(well), "7/lev_va: 01-13T18:00=1 02-13T00:00=2");
}

#[test]
fn a_time_with_an_offset_is_preferred_to_the_same_without() {
    assert_all_read([
        ("time,iso,v\n2026-03-13 12:00,2026-03-13T12:00+01:00,1\n", "v: 03-13T11:00=1"),
        ("time,iso,v\n202603131200,2026-03-13T12:00+01:00,1\n", "v: 03-13T11:00=1"),
        ("date,time,utc,v\n13.03.2026,12:00,2026-03-13T11:00Z,1\n", "v: 03-13T11:00=1"),
        ("time,time_utc,v\n2026-03-13 12:00,2026-03-13 11:00,1\n", "v: 03-13T11:00=1"),
        ("time,time_epoch,v\n2026-03-13 12:00,1773399600,1\n", "v: 03-13T11:00=1"),
        ("time,end_utc,v\n2026-03-13 12:00,2026-03-13T13:00Z,1\n", "v: 03-13T12:00=1"),
        ("time,sent,v\n2026-03-13 12:00,2026-03-13T13:00Z,1\n", "v: 03-13T12:00=1"),
    ]);
}

#[test]
fn a_zone_given_for_unix_times_brings_a_warning() {
    let parsed = parse("time,v\n1773403200,1\n", berlin()).unwrap();
    assert_eq!(summary(&parsed), "v: 03-13T12:00=1");
    assert!(parsed.warnings[0].contains("--zone Europe/Berlin is not used"));
}

#[test]
fn zones_have_recent_rules_and_their_own_spelling() {
    let zone = "AMERICA/vancouver";
    assert_eq!(zone.parse::<Zone>().unwrap().to_string(), "America/Vancouver");
    let winters = "time,v\n2026-01-05 12:00,1\n2027-01-05 12:00,2\n";
    assert_eq!(read_with(winters, json!({"zone": zone})), "v: 01-05T20:00=1 2027-01-05T19:00=2");
    assert_eq!("us/eastern".parse::<Zone>().unwrap().to_string(), "US/Eastern");
    assert!("Etc/Unknown".parse::<Zone>().is_err());
}

#[test]
fn a_typed_time_that_comes_twice_needs_its_offset() {
    let from = |text| {
        parse_period(text, "Australia/Adelaide".parse().unwrap()).map(|span| span.from.to_rfc3339())
    };
    let error = from("2026-04-05 02:30").unwrap_err().to_string();
    assert!(
        error.ends_with("comes twice in Australia/Adelaide; end it with +10:30 or +09:30"),
        "{error}"
    );
    assert_eq!(from("2026-04-05 02:30+09:30").unwrap(), "2026-04-04T17:00:00+00:00");
}

#[test]
fn an_abbreviation_may_be_followed_by_its_own_offset() {
    assert_eq!(read("time,v\n2026-06-01 12:00:00 CEST+0200,1\n"), "v: 06-01T10:00=1");
    for other in ["CEST+0100", "CET+1"] {
        assert_error(read(format!("time,v\n2026-06-01 12:00:00 {other},1\n")), &[]);
    }
}
