//! Tables with their times across the columns.

use rust_xlsxwriter::Worksheet;

use crate::{sheets::book, *};

fn by_site(file: impl AsRef<[u8]>, site: &str) -> String {
    read_with(file, json!({"site": site}))
}

#[test]
fn whole_times_across_make_a_series_of_each_row() {
    let expected =
        "N/value: 2024-01-01T00:00=1.5 2025-01-01T00:00=2.5; S/value: 2025-01-01T00:00=4";
    for names in ["2024,2025", "2024 [YR2024],2025 [YR2025]", "Y2024,Y2025", "2024M01,2025M01"] {
        let file = format!(
            "Saved,2026-03-13\n\nbank,lat,{names},\nN,51.5,1.5,2.5,\nS,50.1,,4,\n\nSource: us\n"
        );
        assert_eq!(by_site(&file, "bank"), expected, "{file}");
        assert_error(read(&file), &["line 4:", "give --site \"bank\" to"]);
    }
    assert_eq!(
        read("gauge;13.03.2026;14.03.2026\nWeir;1,5;2,5\n"),
        PLAIN.replace("stage", "value")
    );
    let renamed =
        read_with("gauge,2026-03-14,2026-03-13\nWeir,2.5,1.5\n", json!({"value": ["value=stage"]}));
    assert_eq!(renamed, PLAIN);
}

#[test]
fn the_advice_names_every_column_that_parts_the_rows_and_prefers_codes() {
    let file = "Name,Code,Item,2024,2025\nNorth,1,rain,1,2\nNorth,1,snow,3,4\nSouth,2,rain,5,6\n";
    assert_error(read(file), &["give --site \"Code\" --site \"Item\" to"]);
    assert_eq!(parse(file, json!({"site": "Code,Item"})).unwrap().series.len(), 3);
}

#[test]
fn years_across_a_sheet_are_found() {
    let mut sheet = Worksheet::new();
    sheet.write(0, 0, "Weir").unwrap().write_row(1, 1, [2024, 2025]).unwrap();
    sheet.write(2, 0, "flow").unwrap().write_row(2, 1, [1.5, 2.5]).unwrap();
    let file = book([Worksheet::new(), sheet]);
    assert_eq!(read(file), "value: 2024-01-01T00:00=1.5 2025-01-01T00:00=2.5");
}

#[test]
fn months_quarters_and_days_take_the_rest_of_the_date_from_their_row() {
    let months = "value: 2025-01-01T00:00=1 2025-02-01T00:00=2 2025-03-01T00:00=3 01-01T00:00=4";
    assert_all_read([
        ("Index\nYear,Jan,Feb,Mar,J-M\n2025,1,2,3,6\n2026,4,,,4\nMean,2.5,2,3,5\n", months),
        ("Jahr;Januar;Februar;März\n2026;4;;\nJahr;Januar;Februar;März\n2025;1;2;3\n", months),
        ("      JAN  FEB  MAR\n2025    1    2    3\n2026    4   NA   NA\n", months),
        ("Year,Jan,Feb,Mar\n2025,1,2,3\n2026**,4,,\n", months),
        (",ene,feb,mar\n2025,1,2,3\n2026,4,-,-\n", months),
        ("year,Q1,Q2,Q3\n2026,1,2,3\n", "value: 01-01T00:00=1 04-01T00:00=2 07-01T00:00=3"),
        ("Year,Day,Jan,Feb,Mar\n2026,30,1,-99.9,3\n", "value: 01-30T00:00=1 03-30T00:00=3"),
        ("Year,Month,Day 27,Day 28,Day 29\n2026,Feb,1,2,\n", "value: 02-27T00:00=1 02-28T00:00=2"),
    ]);
    assert_error(read("Year,Day,Jan,Feb,Mar\n2026,30,1,2,3\n"), &["line 2:", "2026-02-30"]);
    assert_error(read("Year,Jan,Feb,Mar\n2024,1,2,3\n225,1,2,3\n2026,1,2,3\n"), &["line 3:"]);
    assert_error(read("Year,Jan,Feb,Mar\n2025,1,2,3\n2026,1,5,2,3\n"), &["line 3: 5 values"]);
}

#[test]
fn times_of_day_take_the_date_from_their_row() {
    let hours = "value: 03-13T01:00=1 03-13T02:00=2 03-13T03:00=3";
    assert_all_read([
        ("Date,01:00,02:00,03:00,Total\n2026-03-13,1,2,3,6\n", hours),
        ("Date,1:00 AM,2:00 AM,3:00 AM\n3/13/2026,1,2,3\n", hours),
        ("Datum;01:00-02:00;02:00-03:00;03:00-04:00\n13.03.2026;1;2;3\n", hours),
        ("Year,Month,Day,Hour 1,Hour 2,Hour 3\n2026,3,13,1,2,3\n", hours),
        (",1時,,2時,,3時,\n2026/03/13,1, ,2, ,3, \n", hours),
        (
            "day,23:30,23:45,00:00\n2026-03-13,1,2,3\n",
            "value: 03-13T23:30=1 03-13T23:45=2 03-14T00:00=3",
        ),
    ]);
}

#[test]
fn bare_numbers_are_hours_only_if_they_fill_the_day_and_then_with_a_warning() {
    let file = |prefix: &str, count| {
        let names: String = (1..=count).map(|n| format!(",{prefix}{n}")).collect();
        format!("date{names}\n2026-03-13{}\n", ",0.5".repeat(count))
    };
    assert!(read(file("", 24)).starts_with("value: 03-13T01:00=0.5 "));
    assert!(warnings(&file("", 24))[0].contains("--time"));
    assert!(read(file("HE", 24)).starts_with("value: 03-13T00:00=0.5 "));
    assert_eq!(parse(file("", 12), json!({})).unwrap().series.len(), 12);
    assert_eq!(parse(file("H", 3), json!({})).unwrap().series.len(), 3);
}

#[test]
fn times_whose_year_or_day_is_in_doubt_stop_the_file() {
    assert_error(read("Year,Nov,Dec,Jan\n2026,1,2,3\n"), &["line 1:", "\"Jan\"", "out of order"]);
    assert_error(read("Date,22:00,23:00,00:00,01:00\n2026-03-13,1,2,3,4\n"), &["out of order"]);
    assert_error(read("Year,Gen,Feb,Mar,Apr\n2026,1,2,3,4\n"), &["\"Gen\"", "month"]);
    let blocks = "site,2022,2023\nA,1,2\nsite,2024,2025\nB,3,4\n";
    assert_error(by_site(blocks, "site"), &["line 3:", "second header"]);
    assert_error(read("site,2004-05,2005-06\nA,1,2\n"), &["unknown month"]);
    assert!(warnings("site,2023,2024*,2025e\nA,1,2,3\n")[0].contains("\"2025e\" is left out"));
    assert_error(read("site,2024,2025,2024,2025\nA,1,2,3,4\n"), &["comes twice"]);
    assert_error(read("Year,Jan,n,Feb,n,Mar,n\n2026,1,9,2,9,3,9\n"), &["second column of numbers"]);
}

#[test]
fn values_that_look_like_years_are_not_a_header() {
    assert_eq!(
        read("site,year,flow\nA,2024,2025\nA,2025,2026\n"),
        "flow: 2024-01-01T00:00=2025 2025-01-01T00:00=2026"
    );
}

#[test]
fn a_source_that_has_such_columns_as_series_keeps_them() {
    let source = Source::after("Year,Jan\n2024,7\n", json!({}));
    let file = "Year,Jan,Feb,Mar\n2026,1,2,3\n";
    assert_eq!(source.read(file), "Jan: 01-01T00:00=1; Feb: 01-01T00:00=2; Mar: 01-01T00:00=3");
    assert_eq!(Source::after(file, json!({})).read(file), read(file));
}

#[test]
fn a_value_that_could_be_a_year_does_not_make_its_row_the_header() {
    for times in
        [["2001", "2002", "2003", "2004"], ["20200114", "20200115", "20200116", "20200117"]]
    {
        for (head, name) in [("date,tonnes\n", "tonnes"), ("", "column 2")] {
            for odd in 0..times.len() {
                let value = |at| if at == odd { 1750.0 } else { 812.0 };
                let rows =
                    times.iter().enumerate().map(|(at, time)| format!("{time},{}\n", value(at)));
                let file = head.to_owned() + &rows.collect::<String>();
                // Years alone, with no name, are not known for times.
                let is_known = !head.is_empty() || times[0].len() > 4;
                assert!(is_known || read(&file).contains("--time"), "{file}");
                let with = if is_known { json!({}) } else { json!({"time": "1"}) };
                let parsed = parse(&file, with).unwrap_or_else(|error| panic!("{file}{error}"));
                let [series] = &parsed.series[..] else { panic!("{file}{}", summary(&parsed)) };
                assert_eq!(series.name, format!("s/{name}"), "{file}");
                assert_eq!(series.readings.values(), [0, 1, 2, 3].map(value), "{file}");
            }
        }
    }
    for file in
        ["2001.0,812.0\n2003.0,1750.0\n2004.0,700.0\n", "2001,812\n1950,5\n2003,1750\n1900,700\n"]
    {
        let read = read(format!("year,tonnes\n{file}"));
        assert!(read.starts_with("tonnes: ") && read.contains("2003-01-01T00:00=1750"), "{read}");
    }
    let wider = "2003,1750,1820\n2004,1700,1900\n";
    assert!(
        read_with(wider, json!({"time": "1"}))
            .starts_with("column 2: 2003-01-01T00:00=1750 2004-01-01T00:00=1700;")
    );
    let of_one_year = read_with("A,2019,1987\nB,2019,950\n", json!({"site": "1", "time": "2"}));
    assert_eq!(of_one_year, "A/column 3: 2019-01-01T00:00=1987; B/column 3: 2019-01-01T00:00=950");
    assert!(
        read("place,1950,1975,2000\nweir,1955,2400,3000\n")
            .starts_with("value: 1950-01-01T00:00=1955")
    );
    // Years do go across, even over values that could be years.
    assert_eq!(
        read("place,2001,2002\nweir,2003,1850\n"),
        "value: 2001-01-01T00:00=2003 2002-01-01T00:00=1850"
    );
}
