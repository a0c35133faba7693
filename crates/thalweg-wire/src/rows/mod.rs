//! What engines and replicas agree on about rows: their checksum, and the forms of those that are readings.
//!
//! A row is a text key and a JSON value. Nearly all are readings, so such rows also have a form as columns,
//! [`ReadingRows`], and a [`Packed`] one. Each form gives the others exactly.

mod checksum;
mod columns;
mod decimal;
mod packed;
mod reading_row;

pub use self::{
    checksum::Checksum,
    columns::ReadingRows,
    packed::Packed,
    reading_row::{ReadingRow, parse_key, write_key},
};
