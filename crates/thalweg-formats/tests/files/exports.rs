//! Tables whose header says what each column is for.

use proptest::prelude::*;

use crate::*;

const LONG: &str = "series,time,value,replicate,qualifier\n";

#[test]
fn a_long_export_reads_back_with_its_names_qualifiers_and_replicates() {
    let csv = format!(
        "{LONG}'=w/v,2026-03-13T00:00:00Z,-1e-9,,\"'@SUM(1,2)\"\ns/a/v,2026-03-13T00:00:00Z,1,,NA\n\
         s/a/v,2026-03-13T00:00:00Z,-9999,2,'-\ns/value,2026-03-14T00:00:00Z,1.234,1,'x\n"
    );
    let json = r#"{"series":"=w/v","time":"2026-03-13T00:00:00Z","value":-1e-9,"qualifier":"@SUM(1,2)"}
        {"series":"s/a/v","time":"2026-03-13T00:00:00Z","value":1.0,"qualifier":"NA"}
        {"series":"s/a/v","time":"2026-03-13T00:00:00Z","value":-9999.0,"replicate":2,"qualifier":"-"}
        {"series":"s/value","time":"2026-03-14T00:00:00Z","value":1.234,"replicate":1,"qualifier":"'x"}
    "#;
    let expected = "=w/v: 03-13T00:00=-0.000000001(@SUM(1,2)); \
                    a/v: 03-13T00:00=1(NA) 03-13T00:00#2=-9999(-); value: 03-14T00:00#1=1.234('x)";
    assert_all_read([(&*csv, expected), (json, expected)]);
    assert_eq!(Source::after(&csv, json!({})).read(json), expected);
}

#[test]
fn a_wide_export_reads_back_with_its_replicates() {
    let csv = "time,s/id,'=w/v_qc\n2026-03-13T00:00:00Z,1,\n2026-03-13T00:00:00Z,1,2\n\
               2026-03-14T00:00:00Z,-9999,\n";
    let expected = "id: 03-13T00:00=1 03-13T00:00#1=1 03-14T00:00=-9999; =w/v_qc: 03-13T00:00#1=2";
    assert_eq!(read(csv), expected);
    assert!(warnings(csv)[0].contains("is read as an export"));
}

#[test]
fn a_slash_in_a_unit_does_not_make_an_export() {
    for name in ["speed_m/s", "NO3 mg/L", "flow (l/day)"] {
        let file = format!("time,{name}\n2026-03-13T00:00:00Z,1\n2026-03-14T00:00:00Z,-9999\n");
        assert_eq!(read(file), format!("{name}: 03-13T00:00=1"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_long_export_reads_back(
        readings in prop::collection::btree_map(
            ("[a-c#][a-c0-9,%/]{0,3}", 1..4_u32, 0..3_u32),
            (prop::sample::select(vec![0.0, -999.0, 1.234, 2026.0, 1e30]), "([A-Z<=+:,*-]{1,3})?"),
            1..12,
        ),
    ) {
        let mut file = LONG.to_owned();
        for ((name, day, replicate), (value, qualifier)) in &readings {
            let guard = if qualifier.starts_with(['=', '+', '-']) { "'" } else { "" };
            let replicate = if *replicate > 0 { replicate.to_string() } else { String::new() };
            let time = format!("2026-03-0{day}T00:00:00Z");
            file += &format!("\"s/{name}\",{time},{value},{replicate},\"{guard}{qualifier}\"\n");
        }
        let mut back = std::collections::BTreeMap::new();
        for series in parse(&file, json!({})).unwrap().series {
            for one in series.readings {
                let key = (series.name[2..].to_owned(), chrono::Datelike::day(&one.time), one.replicate);
                back.insert(key, (one.value, one.qualifier.as_deref().unwrap_or("").to_owned()));
            }
        }
        prop_assert_eq!(back, readings);
    }
}

#[test]
fn the_dimensions_of_sdmx_name_its_series() {
    let expected =
        "A/XA/OBS_VALUE: 2025-01-01T00:00=1.5 01-01T00:00=2.5(p); A/XB/OBS_VALUE: 01-01T00:00=7";
    let first = "DATAFLOW,LAST UPDATE,freq,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n\
                 X:Y(1.0),13/03/26 23:00:00,A,XA,2025,1.5,\nX:Y(1.0),13/03/26 23:00:00,A,XA,2026,2.5,p\n\
                 X:Y(1.0),13/03/26 23:00:00,A,XB,2026,7,\n";
    let labelled = "STRUCTURE,STRUCTURE_ID,STRUCTURE_NAME,ACTION,FREQ,Frequency,REF_AREA,Area,\
                    TIME_PERIOD,Time period,OBS_VALUE,Observation value,OBS_STATUS,DECIMALS\n\
                    DATAFLOW,X:Y,Yields,I,A,Annual,XA,Aland,2025,,1.5,,,1\n\
                    DATAFLOW,X:Y,Yields,I,A,Annual,XA,Aland,2026,,2.5,,p,1\n\
                    DATAFLOW,X:Y,Yields,I,A,Annual,XB,Bland,2026,,7,,,1\n";
    assert_all_read([(first, expected), (labelled, expected)]);
    assert_eq!(Source::after(first, json!({})).read(labelled), expected);
    let keyed = "KEY,FREQ,AREA,TIME_PERIOD,OBS_VALUE,DECIMALS\nY.M.XA,M,XA,2026-03,1.5,4\n";
    assert_eq!(read(keyed), "Y.M.XA/OBS_VALUE: 03-01T00:00=1.5");
}
