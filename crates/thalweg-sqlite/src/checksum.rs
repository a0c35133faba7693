//! SQLite checks the structure of its pages, and not what they hold. A flipped bit in a payload, a time or
//! a consumer's offset would be served as the truth, so such a row is stored with a checksum.

use std::fmt::Display;

use crate::error::{Fault, Result};

/// The CRC-32 of `numbers`, each as eight bytes with the lowest first, and then of `texts`.
pub(crate) fn of<const N: usize>(numbers: [i64; N], texts: &[&[u8]]) -> i64 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(numbers.map(i64::to_le_bytes).as_flattened());
    texts.iter().for_each(|text| hasher.update(text));
    hasher.finalize().into()
}

/// Fails unless the checksum that `what` has is the one that was stored with it.
pub(crate) fn verify(found: i64, stored: i64, what: impl Display) -> Result<()> {
    if found != stored {
        return Err(Fault::damaged(format_args!("{what} fails its checksum")));
    }
    Ok(())
}
