use crate::*;

fn times_with(cells: &[&str], with: Value) -> String {
    let rows: String = cells.iter().map(|cell| format!("{cell};1\n")).collect();
    read_with(format!("time;v\n{rows}"), with).replace("v: ", "").replace("=1", "")
}

fn times(cells: &[&str]) -> String {
    times_with(cells, json!({}))
}

#[test]
fn common_spellings_of_one_time() {
    for cell in [
        "2026-03-13T14:05:00Z",
        "2026-03-13 15:05+01:00",
        "2026-03-13 10:05:00 -0400",
        "2026-03-13T19:35:00+05:30[Asia/Kolkata]",
        "2026-03-13 14:05 UTC",
        "2026-03-13 09:05 EST",
        "2026/3/13 14:05",
        "20260313T140500Z",
        "202603131405",
        "20260313:1405",
        "20260313140500",
        "13.03.2026 14:05",
        "3/13/2026 2:05 PM",
        "03/13/26 02:05:00 p.m.",
        "13-Mar-26 14:05",
        "13MAR2026 14:05",
        "13. März 2026, 14:05",
        "March 13th, 2026 at 2:05pm",
        "Fri, 13 Mar 2026 14:05:00 GMT",
        "Fri Mar 13 14:05:00 UTC 2026",
        "14:05 13/03/2026",
        "1773410700",
        "1773410700.0",
        "1773410700000",
        "1773410700000000000",
    ] {
        assert_eq!(times(&[cell]), "03-13T14:05", "{cell}");
    }
}

#[test]
fn periods_start_at_their_first_instant_and_the_day_ends_at_24() {
    for (cell, instant) in [
        ("1958-03", "1958-03-01T00:00"),
        ("Mar 2026", "03-01T00:00"),
        ("2026-Q2", "04-01T00:00"),
        ("2026M03", "03-01T00:00"),
        ("202603", "03-01T00:00"),
        ("1958", "1958-01-01T00:00"),
        ("2026-060", "03-01T00:00"),
        ("0001-01-01", "0001-01-01T00:00"),
        ("2026-02-28 24:00", "03-01T00:00"),
        ("2026-03-13 12:00 AM", "03-13T00:00"),
        ("2026-03-13 12 PM", "03-13T12:00"),
        ("2026-03-13T00:00:01.1234569", "03-13T00:00:01.123456"),
        ("1773360000.25", "03-13T00:00:00.250"),
    ] {
        assert_eq!(times(&[cell]), instant, "{cell}");
    }
    for cell in
        ["2026-03-13 24:01", "2026-03-13 13:00 PM", "2026-03-13 10:00 IST", "1958.208", "60"]
    {
        assert_error(times(&[cell]), &["line 2:"]);
    }
    assert_error(times(&["9999-12-31 24:00"]), &["line 2:", "years 1 to 9999"]);
}

#[test]
fn the_order_of_dates_comes_from_the_whole_column() {
    assert_eq!(times(&["01/02/2026", "13/02/2026"]), "02-01T00:00 02-13T00:00");
    assert_eq!(times(&["01/02/2026", "01/13/2026"]), "01-02T00:00 01-13T00:00");
    assert_eq!(times(&["01/02/26 23:00", "01/03/26 00:00"]), "01-02T23:00 01-03T00:00");
    assert_eq!(times(&["26-01-30 23:30", "26-01-31 00:00"]), "01-30T23:30 01-31T00:00");
    assert_eq!(times(&["30.01.26", "31.01.26", "01.02.26"]), "01-30T00:00 01-31T00:00 02-01T00:00");
    assert_eq!(times(&["01/01/2026"]), "01-01T00:00");
    assert_eq!(read("Date (MM/DD/YYYY),v\n01/02/2026,1\n"), "v: 01-02T00:00=1");
    assert_error(times(&["13/01/2026", "14/01/2026", "01/15/2026"]), &["line 4:"]);
}

#[test]
fn an_order_that_no_row_shows_is_asked_for() {
    let cells = ["01/02/2026", "01/03/2026"];
    assert_error(times(&cells), &["line 2:", "--time-format dmy", "--time-format mdy"]);
    assert_eq!(times_with(&cells, json!({"time_format": "dmy"})), "02-01T00:00 03-01T00:00");
    assert_eq!(times_with(&cells, json!({"time_format": "%m/%d/%Y"})), "01-02T00:00 01-03T00:00");
}

#[test]
fn a_format_reads_what_nothing_else_does() {
    for (cell, format, instant) in [
        ("13|03|26 24:00", "%d|%m|%y %H:%M", "03-14T00:00"),
        ("2026-W11", "%G-W%V", "03-09T00:00"),
        ("Mar-26", "%b-%y", "03-01T00:00"),
        ("260313 14h", "%y%m%d %Hh", "03-13T14:00"),
        ("46094.586806", "excel", "03-13T14:05"),
        ("-60", "unix", "1969-12-31T23:59"),
    ] {
        let given = json!({"time_format": format, "delimiter": "semicolon"});
        assert_eq!(times_with(&[cell], given), instant, "{cell}");
    }
    assert_error(times(&["46094.5"]), &["--time-format excel"]);
    assert_error(times_with(&["13/03/26"], json!({"time_format": "%d/%m/%Y"})), &["line 2:"]);
    assert_error(times_with(&["2026-03-13"], json!({"time_format": "DD/MM"})), &["--time-format"]);
}

#[test]
fn a_time_may_be_spread_over_columns() {
    assert_all_read(
        [
            "Date,Time,v\n2026/03/13,14:05:00,1\n",
            "Time,v,Date\n2:05 PM,1,13.03.2026\n",
            "date,time,v\n2026-03-13 00:00:00,14:05,1\n",
            "date,time,v\n20260313,1405,1\n",
            "date,hour,minute,v\n2026-03-13,14,5,1\n",
            "day,month,year,hour,min,v\n13,3,2026,14,5,1\n",
            "Year,DOY,HHMM,v\n2026,72,1405,1\n",
            "date,timestamp,v\n2026-03-13,2026-03-13 14:05,1\n",
            "Date,Time,v\n2026-03-13,1899-12-30 14:05:00,1\n",
            "Date,Time,v\n3/13/2026 0:00,14:05 Uhr,1\n",
            "period,v\n13.03.2026 14:05 - 13.03.2026 15:05,1\n",
            "datetime,tz,v\n2026-03-13 15:05,CET,1\n",
        ]
        .map(|file| (file, "v: 03-13T14:05=1")),
    );
    assert_all_read([
        ("Year,Quarter,v\n2026,2,1\n", "v: 04-01T00:00=1"),
        (
            "Date,Time,ms,v\n2026/03/13,14:05:00,0,1\n2026/03/13,14:05:00,50,2\n",
            "v: 03-13T14:05=1 03-13T14:05:00.050=2",
        ),
        ("Date,Time,Time (Fract. Sec),v\n2026/03/13,14:05:00,0.5,1\n", "v: 03-13T14:05:00.500=1"),
        ("# v,YYYYMMDD\n1,20260313\n", "v: 03-13T00:00=1"),
    ]);
    assert_error(read_with("Year,Week,v\n2026,2,1\n", json!({"time": "1,2"})), &["line 2:"]);
    let unnamed = read_with("a,b,c,d,v\n2026,3,13,14:05,1\n", json!({"time": "1,2,3,4"}));
    assert_eq!(unnamed, "v: 03-13T14:05=1");
}

#[test]
fn columns_that_only_look_like_part_of_the_time_are_not() {
    assert_all_read([
        ("date,sunrise,v\n2026-03-13,06:42,1\n", "v: 03-13T00:00=1"),
        ("date,v,Time of max\n2026-03-13,1,14:30\n", "v: 03-13T00:00=1"),
        ("valid_date,date,stage\n2026-04-01,2026-03-13,1.5\n2026-04-02,2026-03-14,2.5\n", PLAIN),
        ("year,month,day,min,mm\n2026,3,13,4,7\n", "min: 03-13T00:00=4; mm: 03-13T00:00=7"),
        ("fetched,date,stage\n2026-04-01,2026-03-13,1.5\n2026-04-01,2026-03-14,2.5\n", PLAIN),
    ]);
    assert_error(read("depth,flow\n2001,1\n2002,2\n"), &["--time"]);
}

#[test]
fn a_period_counts_as_its_start_and_its_end_is_no_series() {
    assert_all_read([
        ("start,end,stage\n20260313,20260314,1.5\n20260314,99991231,2.5\n", PLAIN),
        ("id,EndDate,StartDate,stage\na,20260314,20260313,1.5\na,20260315,20260314,2.5\n", PLAIN),
        ("start,end_date,stage\n2026-03-13,2026-03-14,1.5\n2026-03-14,2026-03-15,2.5\n", PLAIN),
        ("time,stage,updated_at\n2026-03-13,1.5,1773410700\n2026-03-14,2.5,\n", PLAIN),
        ("Date,End Time,Start Time,v\n2026-03-13,14:20,14:05,1\n", "v: 03-13T14:05=1"),
        ("Datum;von;bis;v\n13.03.2026;14:05;14:20;1\n", "v: 03-13T14:05=1"),
        ("Date,Start,Time,v\n2026-03-13,06:00,14:05,1\n", "v: 03-13T14:05=1"),
        ("date,end\n2026-03-13,2010\n", "end: 03-13T00:00=2010"),
        ("date,end\n2026-03-13,150210\n", "end: 03-13T00:00=150210"),
        ("date,uptime\n2026-03-13,1773410700\n", "uptime: 03-13T00:00=1773410700"),
    ]);
}

#[test]
fn a_blank_part_of_a_time_is_an_error_on_its_own_line() {
    for (rows, column) in [
        ("2026-03-13,10:00,1\n,11:00,2\n,12:00,3\n", "\"date\" is blank"),
        ("2026-03-13,10:00,1\n,11:00,2\n2026-03-13,12:00,3\n", "\"date\" is blank"),
        ("20260313,10:00,1\n,11:00,2\n,12:00,3\n", "\"date\" is blank"),
        ("2026-03-13,10:00,1\n2026-03-14,,2\n2026-03-15,,3\n", "\"time\" is blank"),
    ] {
        assert_error(read(format!("date,time,v\n{rows}")), &["line 3:", column]);
    }
}

#[test]
fn a_month_so_named_is_part_of_the_time_however_far_from_the_year() {
    assert_eq!(read("Year,a,b,Month,v\n2026,x,y,3,1\n"), "v: 03-01T00:00=1");
}

#[test]
fn each_frequency_in_a_column_has_its_own_series() {
    let file = "period,v\n2026,1\n2026:Q1,2\n2026 Q2,3\n2026 JAN,4\n2026-S2,5\n";
    let source = Source::new();
    assert_eq!(
        summary(&source.ingest(file, json!({}))),
        "annual/v: 01-01T00:00=1; quarterly/v: 01-01T00:00=2 04-01T00:00=3; \
         monthly/v: 01-01T00:00=4; semiannual/v: 07-01T00:00=5"
    );
    assert_eq!(source.read("period,V\n202602,6\n"), "monthly/v: 02-01T00:00=6");
    let monthly = Source::after("period,v\n2026-01,1\n", json!({}));
    assert_error(monthly.read("period,v\n2026-02,1\n2026,2\n"), &["line 3:", "annual", "--source"]);
    assert_eq!(
        read_with("period,at,v\n2026,a,1\n2026-01,a,2\n", json!({"site": "at"})),
        "a/annual/v: 01-01T00:00=1; a/monthly/v: 01-01T00:00=2"
    );
}

#[test]
fn a_date_cut_to_its_month_or_year_stops_the_file() {
    for cells in [["20260313", "202603"], ["2026-03-13", "2026-03"], ["13/03/2026", "03/2026"]] {
        assert_error(times(&[cells[0], cells[1], cells[0]]), &["line 3:", "cut short"]);
    }
    assert_error(times(&["2026-03-13", "2026", "2026-03-15"]), &["line 3:", "cut short"]);
}

#[test]
fn only_a_peak_may_have_a_month_or_day_that_is_not_known() {
    let rows = "1901-00-00,1\n1902-05-00,2\n1903-05-06,3\n";
    assert_eq!(
        read(format!("peak date,v\n{rows}")),
        "v: 1901-01-01T00:00=1 1902-05-01T00:00=2 1903-05-06T00:00=3"
    );
    assert_error(read(format!("date,v\n{rows}")), &["line 2:"]);
}

#[test]
fn a_month_or_quarter_with_its_letter_completes_the_year() {
    assert_all_read([
        ("year,period,v\n2026,M01,40.5\n2026,M04,41\n", "v: 01-01T00:00=40.5 04-01T00:00=41"),
        ("year,quarter,v\n2026,Q1,40.5\n2026,Q2,41\n", "v: 01-01T00:00=40.5 04-01T00:00=41"),
        ("year,aggregate,v\n2026,M2,40.5\n", "v: 01-01T00:00=40.5"),
    ]);
}

#[test]
fn weeks_and_unnamed_dates_are_told_the_options_that_read_them() {
    let cases = [
        ("week,v\n2026-W02,1\n", "\"%G-W%V\"", json!({"time": "week", "time_format": "%G-W%V"})),
        ("year,week,v\n2026,2,1\n", "\"%G %V\"", json!({"time": "1,2", "time_format": "%G %V"})),
        ("stn,a,b,v\nX,20260105,0000,1\n", "--time \"a,b\"", json!({"time": "a,b"})),
    ];
    for (file, advice, with) in cases {
        assert_error(read(file), &["line 2", advice]);
        assert!(!read(file).contains("--skip-bad-rows"));
        assert_eq!(read_with(file, with), "v: 01-05T00:00=1");
    }
}

#[test]
fn a_year_and_a_number_is_no_month_where_it_may_be_another_period() {
    for (file, doubt) in [
        (
            "year_week,v\n2020-01,1\n2020-02,2\n",
            "a week; if it is ISO's, give --time-format \"%G-%V\"",
        ),
        ("Meldewoche,v\n01/2020,1\n02/2020,2\n", "--time-format \"%V/%G\""),
        ("Quarter,v\n2020-1,1\n2020-2,2\n", "a quarter"),
        ("Year,v\n2005-06,1\n2006-07,2\n", "a year that ends in the next"),
        ("Season,v\n2005/06,1\n", "For a month, give --time-format \"%Y/%m\""),
    ] {
        assert_error(read(file), &["line 2", doubt]);
    }
    let file = "week,v\n2026-02,1\n";
    assert_eq!(read_with(file, json!({"time_format": "%G-%V"})), "v: 01-05T00:00=1");
    assert_eq!(read_with(file, json!({"time_format": "%Y-%m"})), "v: 02-01T00:00=1");
    assert_all_read([
        ("Quarter,v\n2026-04,1\n2026-07,2\n", "v: 04-01T00:00=1 07-01T00:00=2"),
        ("month,v\n2005-06,1\n", "v: 2005-06-01T00:00=1"),
    ]);
}

#[test]
fn years_that_another_calendar_would_give_stop_until_a_pattern_is_given() {
    let thai = "date,v\n13/01/2567,1\n";
    assert_error(read(thai), &["line 2", "2567", "Buddhist", "--time-format"]);
    assert_error(read("date,v\n1402/01/13,1\n"), &["Iranian"]);
    let insisted = parse(thai, json!({"time_format": "%d/%m/%Y"})).unwrap();
    assert_eq!(summary(&insisted), "v: 2567-01-13T00:00=1");
    assert!(insisted.warnings[0].contains("read as Gregorian"));
    assert_eq!(
        read_with("year,v\n1402,1\n", json!({"time_format": "%Y"})),
        "v: 1402-01-01T00:00=1"
    );
    assert!(warnings("date,v\n1402/01/13,1\n1999/01/13,1\n").is_empty());
}

#[test]
fn digits_before_utc_are_a_time_of_day() {
    let file = "Data;Hora UTC;T\n2026/01/13;0000 UTC;21,5\n2026/01/13;0130 UTC;22,5\n";
    assert_eq!(read(file), "T: 01-13T00:00=21.5 01-13T01:30=22.5");
}

#[test]
fn an_offset_that_changes_in_summer_needs_a_zone() {
    let file = |caption| format!("time ({caption}),v\n2026-07-01 12:00,1\n");
    for caption in ["UTC+1/+2", "GMT+01:00 / GMT+02:00", "UTC+1 with DST"] {
        assert_error(read(file(caption)), &[caption, "give --zone"]);
        assert_eq!(read_with(file(caption), json!({"zone": "Europe/Berlin"})), "v: 07-01T10:00=1");
    }
    assert_eq!(read(file("UTC+1 without DST")), "v: 07-01T11:00=1");
}

#[test]
fn standard_time_is_not_read_in_a_zone_with_summer_time() {
    let file = |caption| format!("time ({caption}),v\n2026-07-01 12:00,1\n");
    let read_in = |caption, zone| read_with(file(caption), json!({"zone": zone}));
    for caption in ["LST", "Local Standard Time", "svensk normaltid", "winter time", "no DST"] {
        assert_error(read_in(caption, "America/Halifax"), &["standard time", "--zone=-04:00"]);
        assert_error(read_in(caption, "Australia/Sydney"), &["--zone=+10:00"]);
        assert_eq!(read_in(caption, "-04:00"), "v: 07-01T16:00=1");
        assert_eq!(read_in(caption, "Asia/Tokyo"), "v: 07-01T03:00=1");
        // It had summer time until 2016, and has been on that offset since.
        assert_eq!(read_in(caption, "Europe/Istanbul"), "v: 07-01T09:00=1");
    }
    let default = Reader::new("s", Options::default()).default_zone("Europe/Oslo".parse().ok());
    assert_error(outcome(default.read(file("normaltid").as_bytes())), &["--zone=+01:00"]);

    // Windows names a whole zone so, summer and all.
    let windows =
        parse(file("Atlantic Standard Time"), json!({"zone": "America/Halifax"})).unwrap();
    assert_eq!(summary(&windows), "v: 07-01T15:00=1");
    assert!(windows.warnings[0].contains("standard time"));
}
