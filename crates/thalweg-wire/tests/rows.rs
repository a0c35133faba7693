//! Each form of a reading's row gives the others exactly.
#![cfg(test)]

use chrono::DateTime;
use proptest::{collection::vec, option, prelude::*};
use thalweg_wire::{
    Checksum, ReadingVec,
    rows::{Packed, ReadingRow, ReadingRows, parse_key, write_key},
    series::{Reading, Span},
};

fn any_micros() -> std::ops::Range<i64> {
    Span::ALL.from.timestamp_micros()..Span::ALL.to.timestamp_micros()
}

fn key(id: (i64, u32)) -> String {
    let mut key = String::new();
    write_key(&mut key, id);
    key
}

fn any_rows() -> impl Strategy<Value = Vec<ReadingRow>> {
    let finite =
        proptest::num::f64::NORMAL | proptest::num::f64::SUBNORMAL | proptest::num::f64::ZERO;
    let decimal = (-99_999..99_999, 0..6).prop_map(|(n, scale)| f64::from(n) / 10_f64.powi(scale));
    let rows = |micros: BoxedStrategy<i64>, value: BoxedStrategy<f64>| {
        let id = (micros, prop_oneof![9 => Just(0), 1 => any::<u32>()]);
        let row = (id, value, option::weighted(0.2, r#"[Aé,"\]\\]{1,3}"#), 0..3_u64);
        let row = row.prop_map(|(id, value, qualifier, pass)| ReadingRow {
            id,
            value,
            qualifier: qualifier.map(Into::into),
            pass: pass.pow(30),
        });
        vec(row, 1..40)
    };
    let all = prop_oneof![
        rows(any_micros().boxed(), finite.boxed()),
        rows((-30..30_i64).prop_map(|minute| minute * 60_000_000).boxed(), decimal.boxed()),
    ];
    all.prop_map(|mut rows| {
        rows.sort_by_key(|row| row.id);
        rows.dedup_by_key(|row| row.id);
        rows
    })
}

fn columns(rows: &[ReadingRow]) -> ReadingRows {
    let mut columns = ReadingRows::default();
    rows.iter().for_each(|row| columns.push(row.clone()));
    columns
}

#[test]
fn each_day_of_four_centuries_and_the_ends_of_time_have_the_keys_that_chrono_gives() {
    let days = (0..146_097).map(|day| day * 86_400_000_000 - 1);
    for micros in days.chain([any_micros().start, any_micros().end - 1]) {
        let time = DateTime::from_timestamp_micros(micros).unwrap();
        let spelt = time.to_rfc3339_opts(chrono::SecondsFormat::Micros, true);
        assert_eq!((key((micros, 0)), parse_key(&spelt)), (spelt.clone(), Some(((micros, 0), ""))));
    }
}

#[test]
fn a_row_that_would_be_spelt_otherwise_is_not_exact() {
    let is_exact =
        |key: &str, json| ReadingRow::parse_exact(key, json, &mut String::new()).is_some();
    let noon = "2024-02-29T12:00:00.000000Z";
    assert!(is_exact(noon, r#"[1.5,7,"P"]"#) && is_exact(&format!("{noon}#0000000002"), "[1.0,0]"));
    for json in [
        "[1.50,7]",
        "[1,7]",
        "[-0.0,7]",
        "[1.5,7,null]",
        r#"[1.5,7,""]"#,
        r#"[1.5,7,"\u0050"]"#,
        "[1.5]",
    ] {
        assert!(!is_exact(noon, json), "{json}");
    }
    for (good, bad) in [
        ("2024", "2023"),
        ("2024", "0000"),
        ("02-29", "13-01"),
        ("29", "00"),
        ("12:", "24:"),
        ("00.", "60."),
    ] {
        assert!(!is_exact(&noon.replace(good, bad), "[1.5,7]"), "{bad}");
    }
    for suffix in ["#0000000000", "#+000000001", "#2", " 1"] {
        assert!(!is_exact(&format!("{noon}{suffix}"), "[1.5,7]"), "{suffix}");
    }
}

#[test]
fn the_stored_bytes_and_checksum_do_not_change() {
    let row = |minute: i64, value, qualifier: Option<&str>| ReadingRow {
        id: (minute * 60_000_000, 0),
        value,
        qualifier: qualifier.map(Into::into),
        pass: 7,
    };
    let rows = columns(&[row(1, 1.5, None), row(2, -0.25, Some("P")), row(5, 12.0, None)]);
    let packed = Packed::new(&rows, 0..3);
    assert_eq!(packed.shape, [3, 60_000_000, 60_000_000, 0, 1, 0, 0, -25, 2, -2, 0, 7, 0, 0, 1]);
    assert_eq!(packed.qualifiers, r#"["P"]"#);
    assert_eq!(packed.digits, [0, 0, 2, 0x01, 0x75, 0, 0, 0x12, 0x25, 0, 1, 0]);
    assert_eq!(String::from(rows.checksum(0..3)), "2ef8458cb88845a3");
}

#[test]
fn readings_that_no_row_can_hold_are_refused() {
    let reading =
        |second, value| Reading::new(DateTime::from_timestamp_secs(second).unwrap(), value);
    let is_taken = |readings: Vec<Reading>| {
        ReadingRows::of_pass(&readings.clone().into(), 0..readings.len(), 1).is_ok()
    };
    assert!(is_taken(vec![reading(0, 1.0), reading(0, 2.0).with_replicate(1)]));
    assert!(!is_taken(vec![reading(1, 1.0), reading(0, 2.0)]));
    assert!(!is_taken(vec![reading(0, f64::NAN)]));
    assert!(!is_taken(vec![reading(1 << 40, 1.0)]));
    assert!(!is_taken(vec![reading(0, 1.0).with_qualifier("\n")]));
}

proptest! {
    #[test]
    fn packed_rows_unpack_exactly(rows in any_rows()) {
        let mut unpacked = ReadingRows::default();
        for piece in Packed::pieces(&columns(&rows)) {
            let stored = Packed::from_parts(piece.shape, &piece.qualifiers, &piece.digits).unwrap();
            stored.unpack_into(&mut unpacked).unwrap();
            prop_assert_eq!(stored.last_id(), rows[unpacked.len() - 1].id);
        }
        prop_assert_eq!(Vec::from_iter((0..unpacked.len()).map(|index| unpacked.at(index))), rows);
    }

    #[test]
    fn spelt_rows_are_json_in_order_and_read_back_with_one_checksum(rows in any_rows()) {
        let (columns, mut spelt) = (columns(&rows), Vec::new());
        columns.spell(0..rows.len(), |key, json| {
            spelt.push((key.to_owned(), json.to_owned()));
            true
        });
        prop_assert!(spelt.is_sorted());
        for ((key, json), row) in spelt.iter().zip(&rows) {
            prop_assert_eq!(ReadingRow::parse_exact(key, json, &mut String::new()), Some(row.clone()));
            let by_serde = serde_json::to_string(&(row.value + 0.0, row.pass, &row.qualifier)).unwrap();
            prop_assert_eq!(json, &by_serde.replace(",null]", "]"));
        }
        let of_text = Checksum::of_rows(spelt.iter().map(|(key, json)| (&**key, &**json)));
        prop_assert_eq!(of_text, columns.checksum(0..rows.len()));
    }

    #[test]
    fn any_shape_is_refused_or_unpacks_without_a_panic(
        mut shape in proptest::array::uniform15(prop_oneof![0..3_i64, any::<i64>()]),
        widths in proptest::array::uniform6(0..10_i64),
        digits in vec(any::<u8>(), 120),
    ) {
        shape[0] = 2;
        (0..6).for_each(|column| shape[4 + 2 * column] = widths[column]);
        let length = 2 * widths.iter().sum::<i64>() as usize;
        prop_assert!(Packed::from_parts(shape, "", &digits[..=length]).is_none());
        let packed = Packed::from_parts(shape, r#"["P"]"#, &digits[..length]).unwrap();
        packed.last_id();
        prop_assert!(packed.unpack().is_none_or(|rows| rows.spell(0..2, |key, _| key.is_ascii())));
    }

    #[test]
    fn columns_hold_what_a_list_does(rows in any_rows(), cut: prop::sample::Index) {
        let all = columns(&rows).into_readings();
        let (list, cut) = (all.to_vec(), cut.index(rows.len()));
        let mut joined = ReadingVec::from(list[..cut].to_vec());
        prop_assert_eq!(joined.as_slice(), &list[..cut]);
        joined.extend_from(&all, cut..all.len());
        prop_assert_eq!(joined.as_slice(), &list[..]);
        prop_assert_eq!(serde_json::to_string(&joined).unwrap(), serde_json::to_string(&list).unwrap());
        prop_assert_eq!(serde_json::from_value::<ReadingVec>(serde_json::json!(list)).unwrap(), all);
    }
}
