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
    let expected =
        "00100/1_00060: 11-01T06:30=12(A:e) 11-01T07:30=14(P); 00200/2_00065: 11-01T09:00=1.5(1)";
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

#[test]
fn usgs_peaks_with_their_codes_and_a_time_of_day_where_it_is_known() {
    let file = "agency_cd,site_no,peak_dt,peak_tm,peak_va,peak_cd,year_last_pk,ag_dt,ag_tm,ag_gage_ht\n\
                5s,15s,10d,6s,8s,33s,4s,10d,6s,8s\n\
                USGS,001,2024-04-02,,510,7,1911,2024-01-20,03:00,4.5\n\
                USGS,001,2025-04-09,,340,,,,,\n\
                USGS,001,2026-03-13,14:05,420,6,,,,\n";
    let expected = "001/peak_va: 2024-04-02T00:00=510(7) 2025-04-09T00:00=340 03-13T14:05=420(6)";
    assert_reads(&file.replace(',', "\t"), "USGS RDB", expected);
}

const STATION: &str = "Millbrook
Location 100000E 200000N, Lat 50.100 Lon -3.200, 12 metres amsl
A * marks an estimate, --- a gap, and # the automatic sensor.
   yyyy  mm   tmax    tmin      af     sun
              degC    degC    days   hours
";

#[test]
fn met_office_whose_flags_and_remarks_are_qualifiers() {
    let rows = [
        "   2026   1    7.5*    ---     ---    50.5#\n",
        "   2026   2    8.5     ---*    ---    60.5#  Moved 20 m\n",
        "   2026   3    9.5    -1.5*      2*   70.5#  Provisional\n",
    ];
    let expected = "tmax: 01-01T00:00=7.5(*) 02-01T00:00=8.5 03-01T00:00=9.5(Provisional); \
                    sun: 01-01T00:00=50.5(#) 02-01T00:00=60.5(#) 03-01T00:00=70.5(# Provisional); \
                    tmin: 03-01T00:00=-1.5(* Provisional); af: 03-01T00:00=2(* Provisional)";
    let whole = format!("{STATION}{}Site closed\n", rows.concat());
    assert_reads(&whole, "Met Office station", expected);
    let joined = format!("{STATION}{}{}{STATION}{}", rows[0], rows[1], rows[2]);
    assert_reads(&joined, "Met Office station", expected);
    let too_many = format!("{STATION}{}   2026   2    8.5     1.5       0    60.5  3\n", rows[0]);
    assert_error(read(too_many), &["line 7:", "7 values under 6 names"]);
}

#[test]
fn influxdb_whose_types_are_not_its_names() {
    let file = "#datatype,dateTime:RFC3339,dateTime:RFC3339,double\n,_start,_time,stage\n\
                ,2026-03-01T00:00:00Z,2026-03-13T00:00:00Z,1.5\n\
                ,2026-03-01T00:00:00Z,2026-03-14T00:00:00Z,2.5\n";
    assert_reads(file, "plain table", PLAIN);
}

#[test]
fn usgs_samples_with_their_remarks() {
    let wide = "agency_cd,site_no,sample_dt,r00010,p00010,r00618,p00618\n5s,15s,10d,1s,12s,1s,12s\n\
                USGS,001,2026-03-13,E,4,<,0.5\n";
    let expected = "001/p00010: 03-13T00:00=4(E); 001/p00618: 03-13T00:00=0.5(<)";
    assert_reads(&wide.replace(',', "\t"), "USGS RDB", expected);
    let long = "agency_cd,site_no,sample_dt,remark_cd,result_va\n5s,15s,10d,1s,12s\nUSGS,001,2026-03-13,<,2\n";
    assert_reads(&long.replace(',', "\t"), "USGS RDB", "001/result_va: 03-13T00:00=2(<)");
}
