//! A [reading as a row](thalweg_store::ReadingRow), and its earlier versions.
//!
//! In the history table the key goes on with a space and the superseding pass in twelve digits.
//! A space sorts before `#`, so both tables are in the order of time and replicate.
//!
//! In the table of what the source said, the value is a list with an item such as `[1.31,7,"P",9]` for each
//! version. The last two are its qualifier and the superseding pass, or `null`.

use std::{fmt::Write, sync::Arc};

use chrono::{DateTime, Utc};
use thalweg_store::{Changes, Error, ReadingRow, ReadingRows, Scan};
use thalweg_wire::rows;

use crate::{Id, Reading, Span, Version};

/// Replaces `key` with the key of a reading.
#[inline]
pub(super) fn write_key(key: &mut String, time: DateTime<Utc>, replicate: u32) {
    key.clear();
    rows::write_key(key, (time.timestamp_micros(), replicate));
}

pub(super) fn key_of(time: DateTime<Utc>, replicate: u32) -> String {
    let mut key = String::new();
    write_key(&mut key, time, replicate);
    key
}

/// Turns the key of a reading into its key in the history table.
pub(super) fn mark_superseded(key: &mut String, by: u64) {
    _ = write!(key, " {by:012}");
}

/// Limits a scan of any of the tables to `span`, which is in whole microseconds.
pub(super) fn within(scan: Scan, span: Span) -> Scan {
    // "~" sorts after every key, as the year 10000 would not.
    let bound = |time: DateTime<Utc>| match time < Span::ALL.to {
        true => key_of(time.max(Span::ALL.from), 0),
        false => "~".to_owned(),
    };
    scan.from(bound(span.from)).before(bound(span.to))
}

#[inline]
pub(super) fn put(
    rows: &mut Changes,
    key: &str,
    reading: &Reading,
    pass: u64,
) -> Result<(), Error> {
    // Adding zero turns -0.0 into 0.0.
    let value = reading.value + 0.0;
    match &reading.qualifier {
        Some(qualifier) => rows.put(key, &(value, pass, &**qualifier)).map(drop),
        None => rows.put(key, &(value, pass)).map(drop),
    }
}

/// The key of a version, in the table that it belongs in.
pub(super) fn key_of_version(version: &Version) -> String {
    let mut key = key_of(version.reading.time, version.reading.replicate);
    version.superseded_by.into_iter().for_each(|by| mark_superseded(&mut key, by));
    key
}

pub(super) fn put_raw(rows: &mut Changes, key: &str, versions: &[Version]) -> Result<(), Error> {
    let items = versions.iter().map(|Version { reading, pass, superseded_by }| {
        (reading.value + 0.0, pass, reading.qualifier.as_deref(), superseded_by)
    });
    rows.put(key, &items.collect::<Vec<_>>()).map(drop)
}

/// Reads a row of what the source said.
pub(super) fn parse_raw(key: &str, value: &str) -> Option<(Id, Vec<Version>)> {
    type Item = (f64, u64, Option<Arc<str>>, Option<u64>);
    let ((time, replicate), _) = parse_id(key)?;
    let items: Vec<Item> = serde_json::from_str(value).ok()?;
    let versions = items.into_iter().map(|(value, pass, qualifier, superseded_by)| {
        let mut reading = Reading::new(time, value).with_replicate(replicate);
        reading.qualifier = qualifier;
        Version { reading, pass, superseded_by }
    });
    Some(((time, replicate), versions.collect()))
}

/// The time and replicate in a key, and the rest of it.
#[inline]
pub(super) fn parse_id(key: &str) -> Option<(Id, &str)> {
    let ((micros, replicate), rest) = rows::parse_key(key)?;
    Some(((DateTime::from_timestamp_micros(micros)?, replicate), rest))
}

/// Reads a row of the current readings or of their history.
#[inline]
pub(super) fn parse(key: &str, json: &str) -> Option<Version> {
    let (id, rest) = rows::parse_key(key)?;
    let superseded_by = match rest {
        "" => None,
        _ => Some(rest.strip_prefix(' ')?.parse().ok()?),
    };
    let ReadingRow { value, qualifier, pass, .. } = ReadingRow::parse_value(id, json)?;
    let mut reading =
        Reading::new(DateTime::from_timestamp_micros(id.0)?, value).with_replicate(id.1);
    reading.qualifier = qualifier;
    Some(Version { reading, pass, superseded_by })
}

pub(super) fn parse_with_id(key: &str, json: &str) -> Option<(Id, Version)> {
    parse(key, json).map(|version| (version.reading.id(), version))
}

/// One of the current readings.
#[inline]
pub(super) fn version_at(rows: &ReadingRows, index: usize) -> Version {
    Version { reading: rows.readings().at(index), pass: rows.pass(index), superseded_by: None }
}

#[cfg(test)]
mod tests {
    use proptest::{option, prelude::*};

    use super::*;

    fn row(reading: &Reading, superseded_by: Option<u64>) -> (String, String) {
        let mut key = key_of(reading.time, reading.replicate);
        superseded_by.into_iter().for_each(|pass| mark_superseded(&mut key, pass));
        let mut rows = Changes::new("t", "s").unwrap();
        put(&mut rows, &key, reading, 7).unwrap();
        let value = rows.iter().next().unwrap().1.unwrap().to_owned();
        (key, value)
    }

    #[test]
    fn rows_are_those_of_format_1() {
        let reading = Reading::new("0987-03-01T12:04:05.000006Z".parse().unwrap(), -0.0);
        assert_eq!(row(&reading, None), ("0987-03-01T12:04:05.000006Z".into(), "[0.0,7]".into()));
        let (key, value) = row(&reading.with_replicate(2).with_qualifier("P"), Some(9));
        assert_eq!(key, "0987-03-01T12:04:05.000006Z#0000000002 000000000009");
        assert_eq!(value, r#"[0.0,7,"P"]"#);
    }

    fn any_reading() -> impl Strategy<Value = Reading> {
        let micros = Span::ALL.from.timestamp_micros()..Span::ALL.to.timestamp_micros();
        let (time, replicate) =
            (prop_oneof![micros, 0..2_i64], prop_oneof![0..2_u32, any::<u32>()]);
        let value = any::<f64>().prop_filter("finite", |value| value.is_finite());
        (time, replicate, value, option::of(r#"[A,"\]\\]{1,3}"#)).prop_map(
            |(t, replicate, value, q)| {
                let time = DateTime::from_timestamp_micros(t).unwrap();
                q.into_iter().fold(
                    Reading::new(time, value).with_replicate(replicate),
                    Reading::with_qualifier,
                )
            },
        )
    }

    proptest! {
        #[test]
        fn rows_read_back_exactly_and_sort_by_time(
            a in any_reading(),
            b in any_reading(),
            superseded_by in option::of(1..99_u64),
        ) {
            let (key, value) = row(&a, superseded_by);
            prop_assert_eq!(key.cmp(&row(&b, superseded_by).0), a.id().cmp(&b.id()));
            prop_assert_eq!(parse(&key, &value), Some(Version { reading: a, pass: 7, superseded_by }));
        }
    }
}
