//! What qualifies a value, in its cell or in a column of its own.

use crate::*;

/// What a cell gives between two plain ones.
fn cell(text: &str) -> String {
    let outcome = read(format!("time;v\n2026-03-01;1\n2026-03-02;{text}\n2026-03-03;3\n"));
    let second = outcome.split_once("03-02T00:00=").map_or("", |(_, rest)| rest);
    second.trim_end_matches(" 03-03T00:00=3").to_owned()
}

/// The readings of one row, without their time.
fn row_with(header: &str, cells: &str, with: Value) -> String {
    read_with(format!("time,{header}\n2026-03-13,{cells}\n"), with).replace(" 03-13T00:00", "")
}

#[test]
fn signs_and_flags_in_a_cell_qualify_its_number() {
    for (text, reading) in [
        ("<0.05", "0.05(<)"),
        ("< 0,05", "0.05(<)"),
        ("≤-2", "-2(≤)"),
        (">=10", "10(>=)"),
        (">9999", "9999(>)"),
        ("2310 p", "2310(p)"),
        ("2 310,5 bep", "2310.5(bep)"),
        ("4.5 (E)", "4.5(E)"),
        ("E4.5", "4.5(E)"),
        ("4.5*", "4.5(*)"),
        ("<0.5 U", "0.5(< U)"),
    ] {
        assert_eq!(cell(text), reading, "{text}");
    }
    assert_all_read([
        ("time,v\n2026-03-13,<1\n2026-03-14,ND\n", "v: 03-13T00:00=1(<)"),
        ("time,v\n2026-03-13,<1 mg/L\n2026-03-14,2 mg/L\n", "v: 03-13T00:00=1(<) 03-14T00:00=2"),
    ]);
}

#[test]
fn a_code_is_no_reading_and_other_text_is_unreadable() {
    for text in [":", ": c", "***", "..", "Ice", "EQP", "n.d.", "<LOD", "trocken"] {
        assert_eq!(cell(text), "", "{text}");
    }
    for text in ["ERR", "#REF!", "1.2K", "3 bn", "3 m", "12 W", "<", "1-2", "Icy"] {
        assert_eq!(cell(text), "?", "{text}");
    }
    assert_eq!(
        warnings("time,v\n2026-03-01,1\n2026-03-02,Ice\n2026-03-03,Ice\n"),
        ["line 3, column \"v\": \"Ice\" is taken as no reading, 2 times in all"]
    );
}

#[test]
fn classes_are_not_limits() {
    let file = "time,age,v\n2026-03-01,<5,1\n2026-03-02,5-9,2\n2026-03-03,10-14,3\n";
    assert_eq!(parse(file, json!({})).unwrap().columns, ["v"]);
}

#[test]
fn each_column_of_flags_qualifies_its_own_values() {
    for (header, cells, readings) in [
        ("Rain (mm),Rain Flag,Temp (°C),Temp Flag", "1,T,2,", "Rain (mm):=1(T); Temp (°C):=2"),
        ("a,b,b_qc,a_qc", "1,2,3,4", "a:=1(4); b:=2(3)"),
        ("TG,Q_TG,rainFlag,rain", "1,0,E,2", "TG:=1(0); rain:=2(E)"),
        ("a,Flag,b,Flag", "1,E,2,P", "a:=1(E); b:=2(P)"),
        ("flag,a,flag,b", "E,1,P,2", "a:=1(E); b:=2(P)"),
        ("a,Flag,b,Flag", ",M,2,", "b:=2"),
        ("a,b,Quality", "1,2,good", "a:=1(good); b:=2(good)"),
        ("depth,value,Quality Code", "1,2,200", "depth:=1; value:=2(200)"),
        ("a,note,flag,b", "1,,E,2", "a:=1(E); b:=2"),
        ("remark,a", "<,1", "a:=1(<)"),
        ("remark,a,remark,b", ",1,<,2", "a:=1; b:=2(<)"),
        ("op,a,a flag", ">,1,P", "a:=1(> P)"),
        ("a,a flag", "<1,P", "a:=1(< P)"),
        (
            "air quality,Temp,Temp F,status,flag",
            "1,2,3,4,0.5",
            "air quality:=1; Temp:=2; Temp F:=3; status:=4; flag:=0.5",
        ),
    ] {
        assert_eq!(row_with(header, cells, json!({})), readings, "{header}");
    }
    assert_eq!(row_with("a,flag,b,flag", "1,E,2,P", json!({"value": ["a"]})), "a:=1(E)");
    assert_eq!(row_with("a,a_qc", "1,2", json!({"qualifier": "none"})), "a:=1; a_qc:=2");
    assert_eq!(read("time,stage,flag\n2026-03-13,1.5\n2026-03-14,2.5,E\n"), format!("{PLAIN}(E)"));
}

#[test]
fn signs_between_two_columns_of_values_are_asked_about() {
    assert_error(row_with("a,x,b", "1,<,2", json!({})), &["line 2:", "--qualifier \"x=b\""]);
    assert_eq!(row_with("a,x,b", "1,<,2", json!({"qualifier": "x=b"})), "a:=1; b:=2(<)");
}

#[test]
fn identifiers_and_parts_of_the_date_are_not_series_unless_they_were() {
    let header = "Year,Month,Day,Meter Id,sampleID,v";
    assert_eq!(row_with(header, "2026,03,13,871,4,1", json!({})), "v:=1");
    assert_eq!(row_with("Day,Night,Year", "7,4,11", json!({})), "Day:=7; Night:=4; Year:=11");

    let file = "time,Year,id,v,v_qc\n2026-03-13,2026,7,1,0\n";
    let source = Source::after(file, json!({"value": ["Year", "id", "v", "v_qc"]}));
    let again = source.forgetful_reader().read(file.as_bytes()).unwrap();
    assert_eq!(again.columns, ["Year", "id", "v", "v_qc"]);
}
