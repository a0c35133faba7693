//! Invented readings, laid out as each maker does.

use crate::*;

#[track_caller]
fn assert_reads(file: &str, convention: &str, expected: &str) {
    let parsed = parse(file, json!({})).unwrap();
    assert_eq!(summary(&parsed), expected);
    assert!(
        parsed.findings.iter().any(|finding| finding.choice == convention),
        "{:?}",
        parsed.findings
    );
}

#[test]
fn campbell_toa5_even_when_two_downloads_are_joined() {
    let head = "\"TOA5\",\"Sluice\",\"CR300\",\"77\",\"CR300.Std.10\",\"CPU:sluice.CR300\",\"905\",\"Daily\"\n\
                \"TIMESTAMP\",\"RECORD\",\"Flow_Tot\",\"Flow_TMx\"\n\"TS\",\"RN\",\"m3/s\",\"\"\n\"\",\"\",\"Tot\",\"TMx\"\n";
    let file = format!(
        "{head}\"2026-05-01 24:00:00\",0,8.5,\"2026-05-01 04:10:00\"\n\"2026-05-02 24:00:00\",1,\"NAN\",\"NAN\"\n\
         {head}\"2026-05-03 24:00:00\",2,9,\"2026-05-03 16:00:00\"\n"
    );
    assert_reads(&file, "Campbell TOA5", "Flow_Tot: 05-02T00:00=8.5 05-04T00:00=9");
}

#[test]
fn onset_hobo_with_its_offset_and_its_events() {
    let file = "\"Plot Title: Millpond\"\n\"#\",\"Date Time, GMT+02:00\",\"Temp, °C\",\"Stopped\"\n\
                1,05/06/26 11:30:00 PM,11.25,\n2,05/07/26 12:00:00 AM,11.125,\n3,05/07/26 12:03:10 AM,,Logged\n";
    assert_reads(file, "Onset HOBO", "Temp, °C: 05-06T21:30=11.25 05-06T22:00=11.125");
}

#[test]
fn usgs_rdb_with_sites_qualifiers_and_zones() {
    let site = |number: &str, column: &str, rows: &[&str]| {
        let head = format!(
            "# Data for site {number}\nagency_cd\tsite_no\tdatetime\ttz_cd\t{column}\t{column}_cd\n5s\t15s\t20d\t6s\t14n\t10s\n"
        );
        rows.iter().fold(head, |file, row| format!("{file}USGS\t{number}\t{row}\n"))
    };
    let file = site(
        "00100",
        "1_00060",
        &["2026-11-01 01:30\tCDT\t12\tA:e", "2026-11-01 01:30\tCST\t14\tP"],
    ) + &site(
        "00200",
        "2_00065",
        &["2026-11-01 03:00\tEST\tIce\tP", "2026-11-01 04:00\tEST\t1.5\t1"],
    );
    let expected = "00100/1_00060: 11-01T06:30=12(A:e) 11-01T07:30=14(P); 00200/2_00065: 11-01T09:00=1.5(1) 11-01T08:00=?";
    assert_reads(&file, "USGS RDB", expected);
}

#[test]
fn noaa_ndbc_whose_markers_differ_by_column() {
    let file = "#YY  MM DD hh mm WDIR WSPD   PRES  ATMP\n#yr  mo dy hr mn degT m/s     hPa  degC\n\
                2026 05 02 06 10  99 99.0  999.0    MM\n2026 05 02 06 00 999  4.5 9999.0 999.0\n";
    assert_reads(
        file,
        "NOAA NDBC",
        "WDIR: 05-02T06:10=99; PRES: 05-02T06:10=999; WSPD: 05-02T06:00=4.5",
    );
    assert_reads(
        "YY MM DD hh WD   BAR\n96 05 02 06 120 1001.5\n",
        "NOAA NDBC",
        "WD: 1996-05-02T06:00=120; BAR: 1996-05-02T06:00=1001.5",
    );
}

#[test]
fn a_sonde_with_statistics_above_its_header_needs_no_description() {
    let file = "sep=,\nSONDE EXPORT\n\nFILE CREATED:,5/9/2026 1:00:00 PM\n\n,,MEAN VALUE:,7.1,12.0\n,,STANDARD DEVIATION:,0.1,0.5\n\n\
                ,,SENSOR SERIAL NUMBER:,11A1,11E2\nDate (MM/DD/YYYY),Time (HH:mm:ss),Site Name,pH,Temp\n5/8/2026,9:15:00,Lock,7.0,11.5\n";
    assert_reads(file, "plain table", "pH: 05-08T09:15=7; Temp: 05-08T09:15=11.5");
}

#[test]
fn padded_cells_with_the_time_as_digits_need_none_either() {
    let file =
        "STATION;MESS_DATUM;  RR;eor\n     12;2026050223;  0.4;eor\n     12;2026050300; -999;eor\n";
    let given = json!({"site": "station", "missing": ["-999"]});
    assert_eq!(read_with(file, given), "12/RR: 05-02T23:00=0.4");
}
