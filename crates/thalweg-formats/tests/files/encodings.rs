use std::io::{self, Read, Write};

use crate::*;

const FILE: &str = "time,°C\n2026-03-13,1.5\n2026-03-14,2.5\n";
const READ: &str = "°C: 03-13T00:00=1.5 03-14T00:00=2.5";

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_encoding_and_line_ending_reads_the_same() {
    for ending in ["\n", "\r\n", "\r"] {
        for mark in ["", "\u{FEFF}"] {
            let text = format!("{mark}{}", FILE.replace('\n', ending));
            assert_eq!(read(&text), READ);
            assert_eq!(read(text.trim_end()), READ);
            assert_eq!(
                read(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
                READ
            );
            assert_eq!(
                read(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()),
                READ
            );
        }
    }
    assert_eq!(read(encoding_rs::WINDOWS_1252.encode(FILE).0), READ);
    assert_eq!(read(format!("{FILE}\x1A\0\0\0")), READ);
    let japanese = encoding_rs::SHIFT_JIS.encode("日付,水位\n2026年3月13日,1.5\n").0;
    assert_eq!(read_with(japanese, json!({"encoding": "shift_jis"})), "水位: 03-13T00:00=1.5");
}

#[test]
fn another_script_stops_until_its_encoding_is_named_and_western_text_never_does() {
    use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252, WINDOWS_1253};
    let file = |encoding: &'static encoding_rs::Encoding, name: &str| {
        encoding.encode(&format!("time,{name}\n2026-03-13,1.5\n")).0.into_owned()
    };
    for (encoding, name) in [
        (SHIFT_JIS, "降水量の合計"),
        (GBK, "温度"),
        (BIG5, "時間水位"),
        (EUC_KR, "시간수위"),
        (WINDOWS_1251, "Температура"),
        (WINDOWS_1253, "Θερμοκρασία"),
    ] {
        assert_error(read(file(encoding, name)), &["not UTF-8", "--encoding"]);
        let named = read_with(file(encoding, name), json!({"encoding": encoding.name()}));
        assert_eq!(named, format!("{name}: 03-13T00:00=1.5"));
    }
    assert_error(read(file(WINDOWS_1251, "Температура")), &["the text \"Температура\""]);
    for name in ["µS", "ºC", "m³", "Température", "Bière", "Þingvellir", "Größe", "Ø"] {
        assert_eq!(read(file(WINDOWS_1252, name)), format!("{name}: 03-13T00:00=1.5"));
    }
    let warnings = |file| parse(file, json!({})).unwrap().warnings.concat();
    assert!(warnings(file(encoding_rs::WINDOWS_1250, "Průtok Srážky")).contains("windows-1250"));
    assert_eq!(warnings(file(WINDOWS_1252, "Débit m³")), "");
}

#[test]
fn one_damaged_byte_does_not_garble_the_header() {
    let file = [FILE.as_bytes(), b"2026-03-15,3\xFF5\n"].concat();
    assert_eq!(read(file), format!("{READ} 03-15T00:00=?"));
}

#[test]
fn lines_are_counted_rightly_across_blocks() {
    let file = format!("time,stage\r\n{}2026-13-01,1\r\n", "2026-03-13,10.5\r\n".repeat(70_000));
    assert_error(read(file), &["line 70002:"]);
}

#[test]
fn gzip_is_read_to_its_last_member_and_never_in_part() {
    let (first, second) = FILE.as_bytes().split_at(20);
    assert_eq!(read([gzip(first), gzip(second)].concat()), READ);
    let whole = gzip(FILE.as_bytes());
    assert_error(read(&whole[..whole.len() - 4]), &["damaged or cut short"]);
}

#[test]
fn a_line_is_limited_to_a_mebibyte_even_if_it_never_ends() {
    let with_comment = |bytes| format!("{FILE}{}\n", "#".repeat(bytes));
    assert_eq!(read(with_comment(1 << 20)), READ);
    assert_error(read(with_comment((1 << 20) + 1)), &["line 4", "1048576"]);
    let endless =
        Reader::new("s", Options::default()).read(FILE.as_bytes().chain(io::repeat(b'1')));
    assert!(endless.unwrap_err().to_string().starts_with("line 4"));
}

#[test]
fn what_is_not_a_table_is_named() {
    assert_error(read(b"\xD0\xCF\x11\xE0\xA1\xB1"), &["save it as plain xlsx"]);
    assert_error(read("%PDF-1.7"), &["PDF"]);
    assert_error(read((0..=255).collect::<Vec<u8>>()), &["not text"]);
    assert_error(read("<html>\n<h1>Service unavailable</h1>\n</html>\n"), &["no table", "<html>"]);
    assert_error(read("<html><body>503, try again later</body></html>"), &["no table"]);
}

#[test]
fn json_lines_that_each_have_a_key_of_their_own_leave_nothing_in_the_next_row() {
    let line = |n| format!("{{\"time\":\"2026-03-13\",\"note\":\"\",\"k{n}\":{n}}}\n");
    let parsed = parse((0..5000).map(line).collect::<String>(), json!({})).unwrap();
    let read = parsed.series.iter().map(|series| (series.readings.len(), series.readings[0].value));
    assert!(read.eq((0..5000).map(|n| (1, f64::from(n)))));
}

#[test]
fn json_lines_are_a_table_of_their_keys() {
    let file = r#"{"at": "2026-03-13", "wind": {"speed": 1.234}, "note": "NaN here", "rain": null}

        {"rain": "0.5", "at": "2026-03-14", "wind": {"speed": NaN}, "ok": true}
        {"at": "2026-03-15", "rain": [1]}"#;
    assert_eq!(read(file), "wind.speed: 03-13T00:00=1.234; rain: 03-14T00:00=0.5 03-15T00:00=?");
    let first = "{\"time\": \"2026-03-13\", \"stage\": 1}\n";
    assert_error(read(format!("{first}{{\"time\": \"2026-03-14\", \"st")), &["line 2", "JSON"]);
    assert_eq!(read(format!("# exported\n```json\n{first}```\n")), "stage: 03-13T00:00=1");
    assert_error(read(format!("{first}{{\"note\": \"restarted\"}}")), &["line 2", "no time"]);
    assert_error(read(format!("{first}{{\"time\": 1, \"time\": 2}}")), &["line 2", "twice"]);
}
