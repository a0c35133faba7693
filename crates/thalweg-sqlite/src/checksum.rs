//! SQLite checks the structure of its pages, and not what they hold. A flipped bit in a payload or a
//! value would be served as the truth, so each chunk, block and body is stored with its CRC-32.

pub(crate) fn of(bytes: impl AsRef<[u8]>) -> i64 {
    crc32fast::hash(bytes.as_ref()).into()
}
