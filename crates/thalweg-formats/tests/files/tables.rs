use crate::*;

#[test]
fn delimiters_padding_and_quotes_make_no_difference() {
    assert_all_read(
        [
            "time,stage\n2026-03-13,1.5\n2026-03-14,2.5\n",
            "time;stage;\n2026-03-13;1,5;\n2026-03-14;2,5;\n",
            "time\tstage\n2026-03-13 00:00\t1.5\n2026-03-14 00:00\t2.5\t\n",
            "| time | stage |\n|---|---|\n| 2026-03-13 | 1.5 |\n| 2026-03-14 | 2.5 |\n",
            "time        stage\n2026-03-13    1,5\n2026-03-14    2,5\n",
            "time   stage\n2026-03-13T00:00Z   +1,5\n2026-03-14T00:00Z   +2,5\n",
            "time stage\n2026-03-13 00:00 1.5\n2026-03-14 12:00 AM 2.5\n",
            "date time stage\n2026-03-13 00:00 1.5\n2026-03-14 00:00 2.5\n",
            "sep=;\ntime;stage\n2026-03-13;1.5\n2026-03-14;2.5\n",
            " time , stage \n 2026-03-13 , \"1,5\" \n\"2026-03-14\",\t\"2,5\"\n",
            "time,note,stage\n2026-03-13,\"a \"\"b\"\",\nc\",1.5\n2026-03-14,\"5\" of snow,2.5\n",
            ",time,stage\n0,2026-03-14,2.5\n1,2026-03-13,1.5\n",
        ]
        .map(|file| (file, PLAIN)),
    );
    let aligned = "time              water level\n2026-03-13 00:00          1.5\n";
    assert_eq!(read(aligned), "water level: 03-13T00:00=1.5");
}

#[test]
fn the_table_is_found_among_titles_comments_units_and_footers() {
    let rows = "2026-03-13,1.5\n\n,\n# checked\n2026-03-14,2.5\n";
    let files = [
        "Weir gauge\n\"Unfinished title\nStation,Weir\ntime,stage\nROWS",
        "Start,2026-03-13\nEnd,2026-03-14\nSerial,1234\n\ntime,stage\nROWS",
        "2026-03-20,4711\ntime,stage\nROWS",
        "Mean,2.0\nDeviation,0.5\ntime,stage\nROWS",
        "time,stage\nUTC,m\nROWS",
        "time,stage\nyyyy-mm-dd,[m]\n,Avg\nMean,2.0\nROWS",
        "moment,stage\n,cubits\nROWS",
        ",Upstream\ntime,stage\nROWS",
        "# a \"remark\n# time,stage\nROWS",
        "time,stage\nROWSTotal,4.0\nSource: the weir keeper, 2026\n(2 rows)\n",
        "time,stage\nROWS\nSerial,1234\n",
    ];
    let files = files.map(|file| file.replace("ROWS", rows));
    assert_all_read(files.iter().map(|file| (&**file, PLAIN)));
}

#[test]
fn a_row_that_may_be_data_is_never_passed_over() {
    let (first, second) = ("2026-03-13,1.5\n", "2026-03-14,2.5\n");
    for bad in [
        "2026-03-3?,9\n",
        "oops,9\n",
        "#VALUE!,9\n",
        "########,9\n",
        ",9\n",
        "2026-02-30,9\n",
        "2026-03-3?,\n",
    ] {
        assert_error(read(format!("time,stage\n{bad}{first}{second}")), &["line 2:"]);
        assert_error(read(format!("time,stage\n{first}{bad}{second}")), &["line 3:"]);
        assert_error(read(format!("time,stage\n{first}{second}{bad}")), &["line 4:"]);
    }
    assert_error(read(format!("time,stage\n{first}logger restarted\n{second}")), &["line 3:"]);
    assert_error(read(format!("time,stage\n{first}{second}2026-03-")), &["line 4:"]);
    assert_error(read("time,stage\nweek 1,1.5\n"), &["line 2:", "--time-format"]);
    assert_error(read("time,stage\nweek 1,1.5 m\n"), &["line 2:"]);
}

#[test]
fn a_last_row_cut_inside_its_time_is_not_taken_for_an_earlier_one() {
    for cut in ["2026-03", "2026-03-1", "2026-03-14", "2026-03-14 1", "2026"] {
        let outcome =
            read(format!("time,stage\n2026-03-13 06:00,1.5\n2026-03-14 06:00,2.5\n{cut}"));
        assert_error(outcome, &["line 4:"]);
    }
    assert_error(
        read("stage,time\n1.5,2026-03-13\n2.5,2026-03-1"),
        &["line 3:", "inside its time"],
    );
}

#[test]
fn more_values_than_names_and_unclosed_quotes_are_errors() {
    assert_error(
        read("time,stage\n2026-03-13,1,5\n2026-03-14,2,5\n"),
        &["line 2: 3 values under 2 names"],
    );
    assert_error(read("time,stage,\n2026-03-13,1.5,\n2026-03-14,2,5\n"), &["line 3: 3 values"]);
    let stray = "time,stage,note\n2026-03-13,1.5,\"ice\n2026-03-14,2.5,\n";
    assert_error(read(stray), &["line 2:", "quote"]);
    assert_error(read(format!("{stray}2026-03-15,3.5,\"thaw\"\n")), &["line 2:", "quote"]);
}

#[test]
fn what_a_short_row_lacks_is_dropped_and_a_blank_is_no_reading() {
    let file = "time,a,b\n2026-03-13,1,2\n2026-03-14,3,\n2026-03-15,5";
    assert_eq!(
        read(file),
        "a: 03-13T00:00=1 03-14T00:00=3 03-15T00:00=5; b: 03-13T00:00=2 03-15T00:00=?"
    );
    assert_eq!(
        warnings(file),
        ["line 4, column \"b\": the row is cut short; any stored reading is kept"]
    );
}

#[test]
fn a_gap_between_spaces_does_not_shift_values() {
    let head = "time          a     b\n2026-03-13  1.5  10.5\n";
    let expected = "a: 03-13T00:00=1.5; b: 03-13T00:00=10.5 03-14T00:00=20.5";
    assert_eq!(read(format!("{head}2026-03-14       20.5\n")), expected);
    assert_error(read(format!("{head}2026-03-14    20.55\n")), &["line 3:", "which are blank"]);
}

#[test]
fn a_repeated_header_may_bring_other_columns() {
    let file = "Weir\ntime,a,b\nUTC,m,m\n2026-03-13,1,2\nWeir\nb,time,c\nm,UTC,m\n3,2026-03-14,4\n";
    assert_eq!(read(file), "a: 03-13T00:00=1; b: 03-13T00:00=2 03-14T00:00=3; c: 03-14T00:00=4");
}

#[test]
fn the_header_can_be_given_or_be_absent() {
    let bare = "# year month level\n# as measured\n 2026  3  1.5\n 2026  4  2.5\n";
    let given = json!({"header": "none", "time": "1,2", "value": ["3=stage"]});
    assert_eq!(read_with(bare, given), "stage: 03-01T00:00=1.5 04-01T00:00=2.5");
    assert_eq!(read(bare), "level: 03-01T00:00=1.5 04-01T00:00=2.5");
    assert_eq!(read("2026-03-13,1.5\n"), "column 2: 03-13T00:00=1.5");
    let two = "time,old\n\ntime,stage\n2026-03-13,1.5\n";
    assert_eq!(read_with(two, json!({"header": "1"})), "old: 03-13T00:00=1.5");
    assert_error(read_with(two, json!({"header": "2"})), &["nothing on line 2"]);
    assert_eq!(read("Probe,0.5,1.0\n2026-03-13,7,6\n"), "0.5: 03-13T00:00=7; 1.0: 03-13T00:00=6");
}

#[test]
fn a_file_without_rows_is_empty_and_not_an_error() {
    for file in ["", "\n\n", "time,stage\n", "# nothing today\n", "Weir\ntime;stage\nUTC;m\n"] {
        assert_eq!(warnings(file), ["the file has no rows of data"], "{file:?}");
    }
}

#[test]
fn sites_keep_their_zeros_and_cannot_reach_a_neighbour() {
    let file = "site,time,q\n007,2026-03-13,1\n7,2026-03-13,2\n a/b ,2026-03-13,3\n#3,2026-03-13,4\nE\u{301},2026-03-13,5\nÉ,2026-03-14,6\n";
    assert_eq!(
        read_with(file, json!({"site": "SITE"})),
        "007/q: 03-13T00:00=1; 7/q: 03-13T00:00=2; a%2Fb/q: 03-13T00:00=3; #3/q: 03-13T00:00=4; É/q: 03-13T00:00=5 03-14T00:00=6"
    );
    assert_error(read(file), &["line 3:", "--site \"site\""]);
    assert_error(
        read_with("site,time,q\n,2026-03-13,1\n", json!({"site": "1"})),
        &["line 2:", "site"],
    );
}

#[test]
fn duplicates_follow_the_rule_given() {
    let file = "time,a\n2026-03-13,\n2026-03-13,2\n2026-03-13,2.0\n2026-03-13,1\n";
    assert_error(read(file), &["line 5:", "from line 3", "--duplicates"]);
    let by = |rule| read_with(file, json!({"duplicates": rule}));
    assert_eq!(by("first"), "a: 03-13T00:00=2");
    assert_eq!(by("last"), "a: 03-13T00:00=1");
    assert_eq!(by("replicate"), "a: 03-13T00:00#1=2 03-13T00:00#2=2 03-13T00:00#3=1");
}

#[test]
fn columns_are_chosen_by_name_or_position() {
    let file = "time,T,t,a=b,code\n2026-03-13,1,2,3,P\n";
    let given = json!({"value": ["t", "2=air", "a=b"], "qualifier": " CODE"});
    assert_eq!(
        read_with(file, given),
        "t: 03-13T00:00=2(P); air: 03-13T00:00=1(P); a=b: 03-13T00:00=3(P)"
    );
    assert_error(read_with(file, json!({"value": ["flow"]})), &["--value", "\"flow\"", "\"code\""]);
    assert_error(read_with(file, json!({"value": ["2=x", "3=x"]})), &["two series"]);
    assert_eq!(read("time,a,a\n2026-03-13,1,2\n"), "a: 03-13T00:00=1; a (2): 03-13T00:00=2");
}

#[test]
fn no_series_is_left_without_a_name() {
    assert_eq!(read("time,\u{5}\n2026-03-13,1.5\n"), "column 2: 03-13T00:00=1.5");
    let unnamed = read_with("time,v\n2026-03-13,1.5\n", json!({ "value": ["v= "] }));
    assert_error(unnamed, &["gives the series no name"]);
}

#[test]
fn times_across_the_columns_are_series_only_when_asked() {
    for names in ["Jan,Feb,Mar", "00:00,00:30,01:00", "2019,2020,2021"] {
        let file = format!("Year,{names}\n2025,1,2,3\n2026,4,5,6\n");
        if !names.starts_with("Jan") {
            assert_error(read(&file), &["times across", "--time"]);
        }
        assert_eq!(parse(&file, json!({"time": "Year"})).unwrap().series.len(), 3, "{file}");
    }
    assert!(parse("date,1900,1950,2000\n2026-03-13,1,2,3\n", json!({})).is_ok());
}
