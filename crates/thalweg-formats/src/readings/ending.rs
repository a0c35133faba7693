//! Noticing a file that was cut inside its last number, which leaves a number all the same.

use crate::{error::Quoted, notes::Notes, table::Row};

/// Compares the last cell of a file that lacks its final line break with the cells above it.
#[derive(Default)]
pub(super) struct Ending {
    /// The fewest decimals, and the fewest characters, in any of those.
    least: Option<(usize, usize)>,
    cut: Option<(u64, String)>,
}

impl Ending {
    #[inline]
    pub(super) fn observe(&mut self, row: &Row) {
        let cell = row.get(row.len().saturating_sub(1));
        if !cell.ends_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
            return;
        }
        let decimals = cell.bytes().rev().position(|byte| matches!(byte, b'.' | b',')).unwrap_or(0);
        let (least_decimals, least_len) = self.least.unwrap_or((decimals, cell.len()));
        if row.is_unended && (decimals < least_decimals || decimals == 0 && cell.len() < least_len)
        {
            self.cut = Some((row.line, cell.to_owned()));
        }
        self.least = Some((least_decimals.min(decimals), least_len.min(cell.len())));
    }

    pub(super) fn report(self, notes: &mut Notes) {
        if let Some((line, cell)) = self.cut {
            notes.warn(format!(
                "line {line}: the file may be cut short; it ends without a line break in {}, which has fewer digits than any value above it",
                Quoted(&cell)
            ));
        }
    }
}
