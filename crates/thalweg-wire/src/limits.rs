//! The most that Thalweg accepts of each thing.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};

use crate::Error;

const MIB: usize = 1 << 20;

/// Bytes of UTF-8 in a name or a key.
pub const MAX_NAME_BYTES: usize = 512;

/// Bytes in an event's payload or a unit's body.
pub const MAX_PAYLOAD_BYTES: usize = MIB;

/// Bytes in a row's value.
pub const MAX_ROW_VALUE_BYTES: usize = MIB / 2;

/// Arrays and objects open at once in a payload or a row's value.
pub const MAX_JSON_DEPTH: usize = 100;

/// Bytes of payloads, keys and stream names in one append. A store's commit has no such limit.
pub const MAX_APPEND_BYTES: usize = 64 * MIB;

/// Readings in one pass.
pub const MAX_PASS_READINGS: usize = 50_000_000;

/// Series in one pass.
pub const MAX_PASS_SERIES: usize = 100_000;

/// Bytes of JSON that are kept of a refused pass. A larger one is not kept, and is approved by sending
/// it again.
pub const MAX_KEPT_REFUSAL_BYTES: usize = 64 * MIB;

/// The same, of all a source's standing refusals. The oldest content gives way.
pub const MAX_KEPT_REFUSALS_BYTES: usize = 256 * MIB;

/// A source's standing refusals, and its records of refusals since its last applied pass. Each further
/// refusal takes the place of the last.
pub const MAX_REFUSAL_RECORDS: usize = 100;

/// Corrections that are made, kept or dropped at once.
pub const MAX_CORRECTIONS_AT_ONCE: usize = 10_000;

/// Corrections of one source, the dropped ones too.
pub const MAX_CORRECTIONS: usize = 100_000;

/// Bytes in a correction's reason, a series' description, or a formula.
pub const MAX_REMARK_BYTES: usize = 2000;

/// Passes that one pass replaces.
pub const MAX_REPLACED: usize = 10_000;

/// Tags of a series, patterns in one decision on a refusal, and named passes of a source.
pub const MAX_LISTED: usize = 1000;

/// Bytes in a file to ingest, before and after decompression.
pub const MAX_FILE_BYTES: u64 = 4 << 30;

/// Pages in one download.
pub const MAX_PAGES: usize = 10_000;

/// Redirects on the way to one page.
pub const MAX_REDIRECTS: usize = 5;

/// Bytes in one line of a file to ingest.
pub const MAX_LINE_BYTES: usize = MIB;

/// Bytes of a file that are kept in memory for any one purpose besides its readings, such as a
/// workbook's shared text or the names of its columns.
pub const MAX_FILE_HELD_BYTES: usize = 128 * MIB;

/// Bytes of XML in a workbook's styles, in its list of sheets, or in one cell.
pub const MAX_WORKBOOK_PART_BYTES: usize = 16 * MIB;

/// Subscriptions of one replica to one table.
pub const MAX_SUBSCRIPTIONS: usize = 256;

/// Patterns in one subscription.
pub const MAX_SUBSCRIPTION_SCOPES: usize = 1024;

/// Rows in one write of a replica.
pub const MAX_WRITE_ROWS: usize = 100_000;

/// Bytes of keys, old values and new values in one write of a replica.
pub const MAX_WRITE_BYTES: usize = 16 * MIB;

/// Writes that a replica sends, or asks about, in one request.
pub const MAX_WRITES_AT_ONCE: usize = 256;

/// Taps that are live on one hook.
pub const MAX_TAPS: usize = 256;

/// Messages in one tap's ring.
pub const MAX_TAP_CAPACITY: usize = 65_536;

/// Bytes in the HTTP body of a pass or a file.
pub const MAX_INGEST_BODY_BYTES: usize = 256 * MIB;

/// Bytes in the HTTP body of an append or a push: the largest of those, and room to spell it.
pub const MAX_BATCH_BODY_BYTES: usize = 2 * MAX_APPEND_BYTES;

/// Bytes in any other HTTP body.
pub const MAX_BODY_BYTES: usize = 64 * MIB;

/// Events, expectations, units, verdicts or dead letters in one HTTP body.
pub const MAX_BATCH_ITEMS: usize = 1_000_000;

/// Readings in a pass that is sent over HTTP as JSON. Written as usual, fewer fill the largest body.
pub const MAX_JSON_PASS_READINGS: usize = 6_500_000;

/// Rules in the HTTP body that adds a route.
pub const MAX_ROUTE_RULES: usize = 10_000;

/// Grants in one token.
pub const MAX_GRANTS: usize = 256;

/// The years, in UTC, that a reading may fall in.
pub const YEARS: std::ops::RangeInclusive<i32> = 1..=9999;

/// Refuses an `amount` above `limit`, with an error that states the limit.
pub fn check(
    what: &'static str,
    amount: usize,
    limit: usize,
    unit: &'static str,
) -> Result<(), Error> {
    if amount > limit {
        return Err(Error::OverLimit { what, limit: limit as u64, unit });
    }
    Ok(())
}

/// For `#[serde(deserialize_with)]`: reads a list, and refuses it at its first item past `LIMIT`.
///
/// An item can take many times the memory of its JSON, so a list that is counted only once it has
/// been read is counted too late.
#[doc(hidden)]
pub fn at_most<'de, const LIMIT: usize, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    struct Bounded<const LIMIT: usize, T>(PhantomData<T>);

    impl<'de, const LIMIT: usize, T: Deserialize<'de>> Visitor<'de> for Bounded<LIMIT, T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a sequence")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = list.next_element()? {
                check("the list", items.len() + 1, LIMIT, "items").map_err(de::Error::custom)?;
                items.push(item);
            }
            Ok(items)
        }
    }

    from.deserialize_seq(Bounded::<LIMIT, T>(PhantomData))
}
