//! The most that Thalweg accepts of each thing.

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

/// Bytes in a file to ingest, before and after decompression.
pub const MAX_FILE_BYTES: u64 = 4 << 30;

/// Bytes in one line of a file to ingest.
pub const MAX_LINE_BYTES: usize = MIB;

/// Subscriptions of one replica to one table.
pub const MAX_SUBSCRIPTIONS: usize = 256;

/// Patterns in one subscription.
pub const MAX_SUBSCRIPTION_SCOPES: usize = 1024;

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
