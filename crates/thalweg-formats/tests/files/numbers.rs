use crate::*;

fn column(delimiter: char, cells: &[&str], with: Value) -> String {
    let rows =
        (1..).zip(cells).map(|(day, cell)| format!("2026-03-{day:02}{delimiter}\"{cell}\"\n"));
    let outcome = read_with(format!("time{delimiter}v\n{}", rows.collect::<String>()), with);
    if outcome.starts_with("error") {
        return outcome;
    }
    outcome
        .split(' ')
        .filter_map(|word| Some(word.split_once('=')?.1))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn the_decimal_mark_is_decided_from_the_whole_column() {
    for (delimiter, cells, values) in [
        (';', &["1.234", "11.677,50"][..], "1234 11677.5"),
        (';', &["1.234", "0.5"], "1.234 0.5"),
        (',', &["1,234", "1,234.5"], "1234 1234.5"),
        (',', &["1,234", "987"], "1234 987"),
        (',', &["1.234", "2.345"], "1.234 2.345"),
        (';', &["1,234", "2,345"], "1.234 2.345"),
        (';', &["1 234,5", "−2", "+3e2"], "1234.5 -2 300"),
        (',', &["1.5", "2.5", "3,5"], "1.5 2.5 ?"),
    ] {
        assert_eq!(column(delimiter, cells, json!({})), values, "{cells:?}");
    }
    let late = format!("time;v\n{}2026-03-02;0,5\n", "2026-03-01;1.234\n".repeat(3000));
    assert_eq!(read(late), "v: 03-01T00:00=1234 03-02T00:00=0.5");
    assert_eq!(read("time;a;b\n2026-03-01;1.234;0,5\n"), "a: 03-01T00:00=1234; b: 03-01T00:00=0.5");
}

#[test]
fn a_mark_that_no_row_explains_is_asked_about() {
    for (delimiter, cells) in
        [(';', ["1.234", "987"]), (',', ["1,234", "2,345"]), (';', ["1.5", "2,5"])]
    {
        assert_error(column(delimiter, &cells, json!({})), &["line ", "--decimal"]);
    }
    assert_eq!(column(';', &["1.234", "987"], json!({"decimal": "comma"})), "1234 987");
}

#[test]
fn missing_cells_are_no_reading_and_other_text_is_dropped() {
    let cells = ["1", "", "NA", "nan", "NULL", "-", "--", "—", "ERR", "ERR", "ERR", "2", "inf"];
    assert_eq!(column(',', &cells, json!({})), "1 2 ? ? ? ?");
    assert_eq!(column(',', &["1", "-999.0", "x"], json!({"missing": ["-999", "v=X"]})), "1");
    let file = "time,a,b\n2026-03-01,99,99\n";
    assert_eq!(read_with(file, json!({"missing": ["2=99"]})), "b: 03-01T00:00=99");
    let dropped = warnings("time,v\n2026-03-01,1\n2026-03-02,0.1?\n");
    assert_eq!(
        dropped,
        ["line 3, column \"v\": \"0.1?\" is not a number; any stored reading is kept"]
    );
}

#[test]
fn counters_dates_and_remarks_are_not_series() {
    let file = "#,RECORD,time,until,NO,remark\n1,7,2026-03-01,2026-03-02,5,dry\n2,8,2026-03-02,2026-03-03,6,wet\n3,9,2026-03-03,2026-03-04,7,3\n";
    assert_eq!(read(file), "NO: 03-01T00:00=5 03-02T00:00=6 03-03T00:00=7");
    assert!(warnings(file)[0].starts_with("column \"remark\" is not taken"));
    assert_error(read("time,stage\n2026-03-01,1.5 cubits\n"), &["no column holds numbers"]);
}

#[test]
fn a_unit_that_every_number_of_a_column_has_is_read_past() {
    for (delimiter, cells, values) in [
        (',', &["12.5 m", "-3m", "", "ERR"][..], "12.5 -3 ?"),
        (',', &["45%", "-0.5 %"], "45 -0.5"),
        (';', &["3,2°C", "−1,234\u{A0}°C"], "3.2 -1.234"),
        ('\t', &["1.5 m3/s", "2 m3/s"], "1.5 2"),
        (';', &["1.234,50 €", "(4,50 €)"], "1234.5 -4.5"),
        (',', &["$1,234.50", "-$2", "$-3", "($4)", "$ (5)"], "1234.5 -2 -3 -4 -5"),
    ] {
        assert_eq!(column(delimiter, cells, json!({})), values, "{cells:?}");
    }
    assert_eq!(column(',', &["1 m", "-999 m", "-999"], json!({"missing": ["-999"]})), "1");
    assert_all_read([
        ("Weir\ntime;stage\n2026-03-13;1,5 m\n2026-03-14;2,5 m\n", PLAIN),
        ("time\tstage\n2026-03-13 00:00\t1.5 m\n2026-03-14 00:00\t2.5 m\n", PLAIN),
        ("time        stage\n2026-03-13  1.5 m\n2026-03-14  2.5 m\n", PLAIN),
        ("time,stage\n,10 m\n2026-03-13,1.5\n2026-03-14,2.5\n", PLAIN),
    ]);
    assert_error(read("time,v\n2026-03-13,1 m\n2026-03-14,2 m\noops,3 m\n"), &["line 4:"]);
    assert_error(read("time,v\noops,3 m\n2026-03-13,1 m\n2026-03-14,2 m\n"), &["line 2:"]);
}

#[test]
fn mixed_units_and_letters_that_may_be_flags_or_factors_are_not_read() {
    for cells in
        [["1 m", "20 cm"], ["1.2K", "3K"], ["4 E", "5 E"], ["$1m", "$2m"], ["-$-1", "(-$1)"]]
    {
        assert_error(column(',', &cells, json!({})), &["no column holds numbers"]);
    }
    assert_eq!(column(',', &["1", "2", "3 m"], json!({})), "1 2 ?");
}

#[test]
fn brackets_are_a_minus_only_around_money() {
    let file = |name| format!("time,{name}\n2026-03-13,1\n2026-03-14,(4.5)\n");
    assert_eq!(read(file("net (EUR)")), "net (EUR): 03-13T00:00=1 03-14T00:00=-4.5");
    assert_eq!(read(file("flow")), "flow: 03-13T00:00=1 03-14T00:00=?");
    assert_eq!(column(',', &["1 m", "(2 m)"], json!({})), "1 ?");
}

#[test]
fn true_and_false_are_a_series_only_when_asked_for() {
    let csv = "time,stage,pump\n2026-03-13,1.5,TRUE\n2026-03-14,2.5,false\n";
    let json = r#"[{"time": "2026-03-13", "stage": 1.5, "pump": true},
                   {"time": "2026-03-14", "stage": 2.5, "pump": false}]"#;
    for file in [csv, json] {
        assert_eq!(read(file), PLAIN);
        assert!(warnings(file)[0].contains("true and false are no series: \"pump\""));
        assert_eq!(
            read_with(file, json!({"value": ["pump"]})),
            "pump: 03-13T00:00=1 03-14T00:00=0"
        );
    }
    assert_error(read("time,pump\n2026-03-13,true\n"), &["--value COL"]);
    let failing = "time,pump\n2026-03-13,true\n2026-03-14,error\n2026-03-15,false\n";
    let read_in_part = "pump: 03-13T00:00=1 03-15T00:00=0 03-14T00:00=?";
    assert_eq!(read_with(failing, json!({"value": ["pump"]})), read_in_part);
    let stray = "time,stage\n2026-03-13,1.5\n2026-03-14,TRUE\n";
    assert_eq!(read(stray), "stage: 03-13T00:00=1.5 03-14T00:00=?");
}
