//! Bounding what a file makes us keep in memory besides its readings.

use thalweg_wire::limits::{self, MAX_FILE_HELD_BYTES};

use crate::error::Result;

/// A count of the bytes that are kept for one purpose.
#[derive(Clone, Default)]
pub(crate) struct KeptBytes(usize);

impl KeptBytes {
    pub(crate) fn add(&mut self, what: &'static str, bytes: usize) -> Result<()> {
        self.0 += bytes;
        Ok(limits::check(what, self.0, MAX_FILE_HELD_BYTES, "bytes")?)
    }
}

/// As much of the start of `text` as is needed to tell it from others, and to show it.
pub(crate) fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(limits::MAX_NAME_BYTES)]
}
