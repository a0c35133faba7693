//! Headers that are more than one row, or lie among other rows.

use crate::*;

const ROWS: &str = "2026-03-13,1,2\n";

fn names(head: &str) -> Vec<String> {
    let parsed = parse(format!("{head}{ROWS}"), json!({})).unwrap();
    parsed.series.iter().map(|series| series.name[2..].to_owned()).collect()
}

#[test]
fn a_row_of_units_is_never_the_header() {
    for head in [
        ",Level,Oxygen\nDate,m,mg/L\n",
        "Sampled,Level,Oxygen\nDate,Meters,% \n",
        "Date,Level,Oxygen\nDate,mbar,µmol/kg\n",
        "TIMESTAMP,Level,Oxygen\nTS,Deg C,W/m^2\n",
    ] {
        assert_eq!(names(head), ["Level", "Oxygen"], "{head}");
    }
    assert_eq!(read("Station,Weir\ntime,mm\n2026-03-13,1\n"), "mm: 03-13T00:00=1");
}

#[test]
fn names_that_run_over_two_lines_are_one_name() {
    assert_eq!(names(",Air,Dew\nDate,Temp,Pt.\n"), ["Air Temp", "Dew Pt."]);
    assert_eq!(names("Date,Temp,Temp\n,Air,Soil\n"), ["Temp Air", "Temp Soil"]);
    assert_eq!(names(",Weir,\nDate,high,low\n"), ["high", "low"]);
    assert_eq!(
        read(",Weir,,Lock,\nDate,h,q,h,q\n2026-03-13,1,,,4\n2026-03-14,,2,3,\n"),
        "Weir h: 03-13T00:00=1; Lock q: 03-13T00:00=4; Weir q: 03-14T00:00=2; Lock h: 03-14T00:00=3"
    );
    let head =
        "              Hi   Low\nDate        Temp  Temp  Rain\n----------------------------\n";
    assert_eq!(
        read(format!("{head}2026-03-13   9.5   1.5   0.2\n{head}2026-03-14   8.5    NA    NA\n")),
        "Hi Temp: 03-13T00:00=9.5 03-14T00:00=8.5; Low Temp: 03-13T00:00=1.5; Rain: 03-13T00:00=0.2"
    );
    assert_eq!(read("Weir gauge\ntime        stage\n2026-03-13  1.5\n2026-03-14  2.5\n"), PLAIN);
}

#[test]
fn a_source_keeps_the_names_that_it_has() {
    let source = Source::after(&format!("Date,Temp,Pt.\n{ROWS}"), json!({}));
    let file = format!(",Air,Dew\nDate,Temp,Pt.\n{ROWS}");
    assert_eq!(source.read(&file), "Temp: 03-13T00:00=1; Pt.: 03-13T00:00=2");
    assert_eq!(Source::after(&file, json!({})).read(&file), read(&file));
}

#[test]
fn rows_that_annotate_the_series_name_them_by_their_codes() {
    assert_all_read([
        (
            "Title,Flow at the weir\nCDID,W1\nPreUnit,\nUnit,m3/s\nRelease date,17-01-2026\n\
             Next release,To be announced\nImportant notes,\n2024,1\n2025,2\n",
            "W1: 2024-01-01T00:00=1 2025-01-01T00:00=2",
        ),
        ("Title,Stage\nFrequency,Daily\nSeries ID,stage\n2026-03-13,1.5\n2026-03-14,2.5\n", PLAIN),
        (
            "#group,false,false,false\n#datatype,string,dateTime:RFC3339,double\n#default,_result,,\n\
             ,result,_time,stage\n,,2026-03-13T00:00:00Z,1.5\n,,2026-03-14T00:00:00Z,2.5\n",
            PLAIN,
        ),
    ]);
}

#[test]
fn a_legend_with_numbers_between_its_commas_is_not_data() {
    let file = "W = Weather (0=dry, 1,2,3=rain, 4=snow)\nS = State (1=dry, 2,3=wet and soft, 4=icy, 5,6=white)\n\n\
                # K,YYYYMMDD,   a,    b, stage\n\n x,20260313,,,1.5\n x,20260314,,,2.5\n";
    assert_eq!(read(file), PLAIN);
}

#[test]
fn a_line_that_counts_the_rows_is_not_one_of_them() {
    let rows = "2026-03-13,1.5\n2026-03-14,2.5\n";
    assert_eq!(read(format!("time,stage\n2\n{rows}")), PLAIN);
    assert_eq!(read(format!("time,stage\nUTC,m\n2\n{rows}")), PLAIN);
    let settings = "[Logger]\n Place  =weir\n[Data]\n2\n";
    let file = format!("{settings}{}END\n", rows.replace(',', "   "));
    assert_eq!(read(file), PLAIN.replace("stage", "column 2"));
}

#[test]
fn a_loggers_file_without_rows_says_just_that() {
    for file in [
        "TOA5,Weir,CR300,4711,OS 9,CPU:a.CR300,815,Hourly\nTIMESTAMP,RECORD,Sun\nTS,RN,W/m^2\n,,Avg\n",
        "Serial,4711,2\nDate Time,stage,flow\n,m,m3/s\n",
        "Started,2026-03-13\nDate,Time,stage\n",
        "Plot Title: 4711\n\"#\",\"Date Time, GMT-04:00\",\"Temp, °C (LGR S/N: 4711)\"\n",
    ] {
        assert_eq!(warnings(file), ["the file has no rows of data"], "{file}");
    }
}

#[test]
fn between_spaces_an_indent_stands_for_the_name_of_the_years() {
    assert_eq!(
        read("       DJF   MAM   JJA\n2026   1.5   2.5   3.5\n"),
        "DJF: 01-01T00:00=1.5; MAM: 01-01T00:00=2.5; JJA: 01-01T00:00=3.5"
    );
}

#[test]
fn numbers_that_fill_their_width_are_parted_at_their_signs() {
    assert_eq!(
        read("year     a     b\n2024   1.5   2.5\n2025   1.5   2.5\n2026-100.5-200.5\n"),
        "a: 2024-01-01T00:00=1.5 2025-01-01T00:00=1.5 01-01T00:00=-100.5; \
         b: 2024-01-01T00:00=2.5 2025-01-01T00:00=2.5 01-01T00:00=-200.5"
    );
}
