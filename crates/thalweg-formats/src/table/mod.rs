//! The third stage: every kind of file as rows of cells.

mod archive;
mod delimited;
#[cfg(feature = "arrow")]
mod frame;
mod jsonl;
#[cfg(feature = "parquet")]
mod parquet;
mod row;
mod split;
mod typed;
mod workbook;

#[cfg(feature = "arrow")]
pub use self::frame::Frame;
#[cfg(feature = "parquet")]
pub(crate) use self::parquet::Parquet;
pub(crate) use self::{
    delimited::{Delimited, Head},
    jsonl::{JsonLines, Key, Members, without_nan},
    row::{CellKind, Row, trim},
    split::Separator,
    typed::Typed,
    workbook::{NO_RESULT, Workbook},
};
use crate::error::Result;

/// The layout is worked out from this many rows, comments aside.
const SAMPLE_ROWS: usize = 1000;
/// Or from this much text, if that comes first.
const SAMPLE_BYTES: usize = 4 << 20;

/// Whether a line is blank, a comment, or the fence around text that was pasted from a page.
fn is_remark(line: &str) -> bool {
    line.is_empty() || ["#", "//", "```"].iter().any(|start| line.starts_with(start))
}

/// Rows that can be read more than once.
pub(crate) trait Table {
    /// Shows `visit` each row from `first_line` on, until it returns `false`.
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()>;

    /// About how many lines there are, for showing progress.
    fn lines(&self) -> u64;

    /// The last line, if the file stops in it and nothing else shows that it is whole.
    fn unended_line(&self) -> Option<u64> {
        None
    }

    /// The same rows for another thread, if they can be read twice at once.
    fn twin(&self) -> Option<Box<dyn Table + Send>> {
        None
    }

    /// The first rows from `first_line` on.
    fn sample(&mut self, first_line: u64) -> Result<Vec<Row>> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        self.scan(first_line, &mut |row| {
            rows.push(row.clone());
            bytes += row.len() + row.cells().map(str::len).sum::<usize>();
            Ok(rows.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES)
        })?;
        Ok(rows)
    }
}

/// No more than so many rows of a table.
pub(crate) struct FirstRows<'a>(pub(crate) &'a mut dyn Table, pub(crate) usize);

impl Table for FirstRows<'_> {
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()> {
        let mut left = 0..self.1;
        self.0.scan(first_line, &mut |row| Ok(left.next().is_some() && visit(row)?))
    }

    fn lines(&self) -> u64 {
        self.0.lines()
    }
}
