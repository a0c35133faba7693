//! Rows that cannot be read: an error, or with `--skip-bad-rows` a warning.

use crate::{Error, error::Result, kept::KeptBytes, notes::Notes};

/// Rows beyond this many are counted, not listed.
const MAX_LISTED: usize = 10;

pub(crate) struct BadRows {
    pub(crate) are_skipped: bool,
    /// The first line of each run of rows that was skipped.
    pub(crate) lines: Vec<u64>,
    count: u64,
    listed: Vec<String>,
    listed_rows: u64,
    kept_bytes: KeptBytes,
}

impl BadRows {
    pub(crate) fn new(are_skipped: bool) -> Self {
        Self {
            are_skipped,
            lines: Vec::new(),
            count: 0,
            listed: Vec::new(),
            listed_rows: 0,
            kept_bytes: KeptBytes::default(),
        }
    }

    /// Skips so many `rows` without a time, from the line of `error` on, or refuses them.
    #[cold]
    pub(crate) fn without_time(&mut self, error: Error, rows: u64) -> Result<()> {
        self.skip(error, rows).map_err(advised)
    }

    /// The same without the advice, for a fault that is likelier the header's than the row's.
    #[cold]
    pub(crate) fn skip(&mut self, error: Error, rows: u64) -> Result<()> {
        let (&Error::Line { line, ref problem }, true) = (&error, self.are_skipped) else {
            return Err(error);
        };
        self.kept_bytes.add("the list of skipped rows", size_of::<u64>())?;
        self.lines.push(line);
        self.count += rows;
        if self.listed.len() < MAX_LISTED {
            let with =
                if rows > 1 { format!(", with {} after it", rows - 1) } else { String::new() };
            self.listed.push(format!("line {line} is skipped{with}: {problem}"));
            self.listed_rows += rows;
        }
        Ok(())
    }

    /// Reports what was skipped, unless that is all there was.
    pub(crate) fn report(&self, good_rows: u64, notes: &mut Notes) -> Result<()> {
        let Some(first) = self.listed.first() else { return Ok(()) };
        if good_rows == 0 {
            return Err(Error::File(format!("no row can be read; {first}")));
        }
        notes.found("skipped rows", self.count.to_string(), "--skip-bad-rows");
        notes.warnings.extend(self.listed.iter().cloned());
        if self.count > self.listed_rows {
            notes.warn(format!("and {} more rows are skipped", self.count - self.listed_rows));
        }
        Ok(())
    }
}

/// The error of a row, with the option that would skip it.
pub(crate) fn advised(mut error: Error) -> Error {
    if let Error::Line { problem, .. } = &mut error {
        *problem += "; if it is a note or a bad row, give --skip-bad-rows to leave it out";
    }
    error
}
