//! Times of day: in columns of their own, in intervals, and around the changes of the clocks.

use proptest::prelude::*;

use crate::*;

const AT_FIVE_PAST_TWO: &str = "v: 03-13T14:05=1";

#[test]
fn a_time_of_day_is_read_under_any_name_and_in_any_spelling() {
    assert_all_read(
        [
            "meetdatum;meettijd;v\n13-03-2026;14:05:00;1\n",
            "date,v,Kellonaika\n2026-03-13,1,14:05\n",
            "date,wanneer,v\n2026-03-13,14:05,1\n",
            "Date,Time,v\n2026-03-13,2:05p,1\n",
            "when,v\n3/13/2026 2:05 P,1\n",
            "Date;Heure;v\n13/03/2026;14h05;1\n",
            "Dato;Tid;v\n13.03.2026;14.05;1\n",
            "Datum,Tijd,v\n2026-03-13,1405,1\n",
            "date,hour_utc,minute,v\n2026-03-13,14,5,1\n",
            "Year,m,d,Time,v\n2026,3,13,14:05,1\n",
            "Y,M,D,H,M,S,v\n2026,3,13,14,5,0,1\n",
            "jaar,maand,dag,uur,minuut,v\n2026,3,13,14,5,1\n",
        ]
        .map(|file| (file, AT_FIVE_PAST_TWO)),
    );
    assert_eq!(read("Date,Time,v\n2026-03-13,12:05a,1\n"), "v: 03-13T00:05=1");
    let under_zone = "Year,DOY,CET,v\n2026,72,959,1\n2026,72,1000,2\n";
    assert_eq!(read(under_zone), "v: 03-13T08:59=1 03-13T09:00=2");
    assert_eq!(read("YYYYMMDD,HH,v\n20260313,24,1\n"), "v: 03-14T00:00=1");
}

#[test]
fn a_time_of_day_is_never_left_out_without_a_word() {
    let file = "date,v,op,onder\n2026-03-13,1,14:05,18:00\n";
    assert_error(read(file), &["line 2:", "--time \"date,op\"", "--time \"date\""]);
    assert_eq!(read_with(file, json!({"time": "date,op"})), AT_FIVE_PAST_TWO);
    assert_eq!(read_with(file, json!({"time": "date"})), "v: 03-13T00:00=1");
    assert!(warnings("date,sunrise,v\n2026-03-13,06:42,1\n")[0].contains("sunrise"));
    assert!(warnings("date,op,v\n2026-03-13,06:42,1\n")[0].contains("--time \"date\""));
}

#[test]
fn advice_names_all_the_columns_of_the_time() {
    for (header, columns) in [("a,b,c,d", "a,b,c,d"), ("Year,b,c,Time", "Year,b,c,Time")] {
        let file = format!("{header},v\n2026,3,13,14:05,1\n2026,3,13,15:05,2\n");
        assert_error(read(&file), &[&format!("--time \"{columns}\"")]);
        assert_eq!(read_with(&file, json!({"time": columns})), "v: 03-13T14:05=1 03-13T15:05=2");
    }
}

#[test]
fn an_interval_counts_as_its_start_and_a_zone_after_it_holds_for_both_ends() {
    for cell in [
        "2026-03-13 14:05 to 2026-03-13 15:05",
        "2026-03-13 14:05 TO 15:05",
        "13.03.2026 14:05 bis 15:05",
        "13.03.2026 14:05–15:05",
        "2026-03-13 14:05-15:05",
        "2026-03-13T14:05Z/2026-03-13T15:05Z",
        "13.03.2026 15:05 - 13.03.2026 16:05 (CET/CEST)",
        "13.03.2026 15:05 - 13.03.2026 16:05 CET",
        "13.03.2026 15:05 (CET) - 13.03.2026 16:05 (CET)",
        "2026-03-13 23:05 Asia/Tokyo",
    ] {
        assert_eq!(read(format!("time,v\n{cell},1\n")), AT_FIVE_PAST_TWO, "{cell}");
    }
    assert_eq!(read("date,time,v\n2026-03-13,14:05 - 14:20,1\n"), AT_FIVE_PAST_TWO);
    assert_error(read("time,v\n2026-03-13 2:05 - 3:05 PM,1\n"), &["line 2:"]);
}

#[test]
fn the_column_shows_whether_a_dash_starts_an_offset() {
    let file = |first, second| format!("time,v\n2026-03-13 {first},1\n2026-03-14 {second},2\n");
    assert_eq!(read(file("08:00-09:00", "09:00-10:00")), "v: 03-13T08:00=1 03-14T09:00=2");
    assert_eq!(read(file("07:00-09:00", "08:00-09:00")), "v: 03-13T16:00=1 03-14T17:00=2");
    let open = file("08:00-09:00", "08:00-09:00");
    assert_error(read(&open), &["line 2:", "--time-format interval", "--time-format offset"]);
    let by = |format| read_with(&open, json!({"time_format": format}));
    assert_eq!(by("interval"), "v: 03-13T08:00=1 03-14T08:00=2");
    assert_eq!(by("offset"), "v: 03-13T17:00=1 03-14T17:00=2");
    assert_eq!(read("time,v\n2026-03-13T08:00-09:00,1\n"), "v: 03-13T17:00=1");
}

/// Rows of one day in Berlin, each with its place in the file as its value.
fn berlin(header: &str, day: &str, clocks: &[&str]) -> String {
    let rows: String = (1..).zip(clocks).map(|(n, at)| format!("2026-{day},{at},{n}\n")).collect();
    let read = read_with(format!("date,{header},v\n{rows}"), json!({"zone": "Europe/Berlin"}));
    read.replace(&format!("{day}T"), "")
}

#[test]
fn hours_ending_count_as_their_starts_over_both_changes() {
    let autumn = "v: 10-24T23:00=1 00:00=2 01:00=3 02:00=4 22:00=5";
    assert_eq!(
        berlin("HourEnding", "10-25", &["02:00", "03:00", "03:00", "04:00", "24:00"]),
        autumn
    );
    assert_eq!(berlin("HE", "10-25", &["2", "3", "03X", "4", "24"]), autumn);
    let spring = "v: 03-28T23:00=1 00:00=2 01:00=3";
    assert_eq!(berlin("Hour Ending", "03-29", &["1", "2", "4"]), spring);
    assert_eq!(berlin("Hour Ending", "03-29", &["1", "3", "4"]), spring);
}

#[test]
fn rows_in_the_skipped_hour_are_placed_only_where_they_leave_the_rows_even() {
    let spring = |clocks: &[&str]| berlin("time", "03-29", clocks);
    assert_eq!(spring(&["01:00", "02:00", "04:00"]), "v: 00:00=1 01:00=2 02:00=3");
    assert_eq!(spring(&["04:00", "02:30", "02:00", "01:30"]), "v: 00:30=4 01:00=3 01:30=2 02:00=1");
    for logger in [["01:00", "02:00", "03:00"], ["00:00", "02:00", "04:00"]] {
        assert_error(spring(&logger), &["line 3:", "skipped", "--zone=+01:00"]);
    }
    let blank = "time,v\n2026-03-29 01:00,1\n2026-03-29 02:00,\n2026-03-29 03:00,2\n";
    assert_eq!(
        read_with(blank, json!({"zone": "Europe/Berlin"})),
        "v: 03-29T00:00=1 03-29T01:00=2"
    );
}

/// The instants of a sheet whose times are so many milliseconds after a midnight.
fn sheet_times(millis: impl Iterator<Item = u32>) -> Vec<i64> {
    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet();
    let format = rust_xlsxwriter::Format::new().set_num_format("yyyy-mm-dd hh:mm");
    sheet.write_row(0, 0, ["time", "v"]).unwrap();
    for (row, millis) in (1..).zip(millis) {
        let days = 46_094.0 + f64::from(millis) / 86_400_000.0;
        sheet.write_with_format(row, 0, days, &format).unwrap().write(row, 1, row).unwrap();
    }
    let parsed = parse(book.save_to_buffer().unwrap(), json!({})).unwrap();
    let times = parsed.series[0].readings.iter().map(|reading| reading.time.timestamp_millis());
    times.map(|millis| millis - 1_773_360_000_000).collect()
}

#[test]
fn a_fill_downs_drift_is_taken_out_however_far_it_grows() {
    let meant: Vec<_> = (0..500).map(|row| row * 900_000).collect();
    assert_eq!(sheet_times((0..500).map(|row| row * 899_995)), meant);
    assert_eq!(sheet_times((1..5).map(|row| row * 10)), [10, 20, 30, 40]);
    assert_eq!(sheet_times([250, 60_250].into_iter()), [250, 60_250]);
}

#[test]
fn times_that_an_earlier_version_stored_do_not_shift_unasked() {
    let source = Source::new();
    source.settings.replace(Some(json!({"options": {"zone": "UTC"}, "date_order": null})));
    for file in [
        "date,meettijd,v\n2026-03-13,14:05,1\n",
        "date,Hour Ending,v\n2026-03-13,14:00,1\n",
        "time,code,v\n2026-03-13 14:05,CET,1\n",
        "period,v\n2026,1\n2026-03,2\n",
    ] {
        assert_error(source.read(file), &["--forget-options"]);
        let afresh = source.forgetful_reader().default_zone(Some(Zone::UTC));
        assert_eq!(outcome(afresh.read(file.as_bytes())), read(file));
    }
    assert_eq!(source.read("date,time,v\n2026-03-13,14:05,1\n"), AT_FIVE_PAST_TWO);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn hours_around_a_change_of_the_clocks_read_back_however_they_are_written(
        zone in prop::sample::select(&["Europe/Lisbon", "America/Chicago", "Australia/Adelaide"][..]),
        change in 0..20_usize,
        form in 0..3,
        is_newest_first: bool,
    ) {
        let rules = jiff::tz::TimeZone::get(zone).unwrap();
        let from = jiff::Timestamp::from_second(1_300_000_000).unwrap();
        let change = rules.following(from).nth(change).unwrap().timestamp().as_second();
        let instants: Vec<_> = (-5..5).map(|hours| change + hours * 3600).collect();
        let row = |&second: &i64| {
            let local = rules.to_datetime(jiff::Timestamp::from_second(second).unwrap());
            let hour = local.hour();
            match form {
                0 => format!("{},{},{second}\n", local.date(), hour + 1),
                1 => format!("{},{hour:02}:00-{:02}:00,{second}\n", local.date(), hour + 1),
                _ => format!("{},{}:00{},{second}\n", local.date(), (hour + 11) % 12 + 1, if hour < 12 { 'a' } else { 'p' }),
            }
        };
        let mut rows: Vec<_> = instants.iter().map(row).collect();
        if is_newest_first {
            rows.reverse();
        }
        let header = if form == 0 { "Hour Ending" } else { "op" };
        let file = format!("# Time zone: {zone}\ndate,{header},v\n{}", rows.concat());
        let parsed = parse(&file, json!({})).unwrap();
        let read = parsed.series[0].readings.iter().map(|one| (one.time.timestamp(), one.value as i64));
        let meant = instants.iter().map(|&second| (second, second));
        prop_assert_eq!(read.collect::<Vec<_>>(), meant.collect::<Vec<_>>(), "{}", file);
    }
}

#[test]
fn six_digits_are_hours_minutes_and_seconds() {
    let after_midnight = "Date,Time,v\n20260313,000000,1\n20260313,001000,2\n";
    let unpadded = "Date,Time,v\n2026-03-13,500,1\n2026-03-13,140530,2\n";
    for with in [json!({}), json!({"time": "Date,Time"})] {
        assert_eq!(read_with(after_midnight, with.clone()), "v: 03-13T00:00=1 03-13T00:10=2");
        assert_eq!(read_with(unpadded, with), "v: 03-13T00:05=1 03-13T14:05:30=2");
    }
    assert_error(read("Date,Time,v\n2026-03-13,43200,1\n"), &["--time"]);
}

#[test]
fn hours_may_have_halves_and_quarters() {
    assert_all_read([
        ("Year,DoY,Hour,v\n2026,72,0.5,1\n2026,72,1,2\n", "v: 03-13T00:30=1 03-13T01:00=2"),
        ("date;hour;v\n2026-03-13;8,25;1\n2026-03-13;8,75;2\n", "v: 03-13T08:15=1 03-13T08:45=2"),
        ("date,time,v\n2026-03-13,8.25,1\n2026-03-13,8.30,2\n", "v: 03-13T08:25=1 03-13T08:30=2"),
    ]);
    let daily = "date,hr,v\n2026-03-13,8.5,1\n2026-03-14,9,2\n";
    assert_error(read(daily), &["line 2"]);
    assert_eq!(read_with(daily, json!({"time": "date,hr"})), "v: 03-13T08:30=1 03-14T09:00=2");
}

#[test]
fn padded_digits_under_a_name_to_do_with_time_are_asked_about() {
    let file = "date,slot,meettijd,v\n2026-03-13,1,0000,1\n2026-03-13,2,0030,2\n";
    assert_error(read(file), &["line 2", "--time \"date,meettijd\""]);
    let with = json!({"time": "date,meettijd", "value": ["v"]});
    assert_eq!(read_with(file, with), "v: 03-13T00:00=1 03-13T00:30=2");
    assert_error(read("date,UT,v\n2026-03-13,0830,1\n"), &["--time \"date,UT\""]);
    assert_eq!(read("date,wachttijd\n2026-03-13,1230\n"), "wachttijd: 03-13T00:00=1230");
}

#[test]
fn the_second_of_two_hours_ending_may_be_marked_dst() {
    let file = "Hour Ending,v\n2026-11-01 01:00,1\n2026-11-01 02:00,2\n2026-11-01 02:00 DST,3\n\
                2026-11-01 03:00,4\n";
    assert_eq!(
        read_with(file, json!({"zone": "America/Chicago"})),
        "v: 11-01T05:00=1 11-01T06:00=2 11-01T07:00=3 11-01T08:00=4"
    );
}
