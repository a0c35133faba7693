use std::io::{self, BufRead, BufReader, Read, Stdin};

use anyhow::{Context, Result, ensure};
use thalweg::wire::limits::MAX_PAYLOAD_BYTES;

/// Whitespace does not count towards a payload's limit, so a line may be longer than that.
const MAX_LINE_BYTES: usize = 4 * MAX_PAYLOAD_BYTES;

/// Standard input in groups of lines: as many as have arrived, so that a file goes in large batches
/// and a slow pipe without delay.
pub(crate) struct InputLines {
    input: BufReader<Stdin>,
    lines_read: u64,
    group_start: u64,
}

impl InputLines {
    pub(crate) fn new() -> Self {
        Self {
            input: BufReader::with_capacity(256 << 10, io::stdin()),
            lines_read: 0,
            group_start: 1,
        }
    }

    /// Says where the input stands when the last group could not be stored.
    pub(crate) fn failed_to_store(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        error.into().context(format!("from line {}", self.group_start))
    }

    /// Gives `take` each line of the next group that is not blank, with its number. Returns whether
    /// more may follow.
    /// The caller must store what was taken even after an error, which says that it has.
    pub(crate) fn read_group(
        &mut self,
        mut take: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<bool> {
        self.group_start = self.lines_read + 1;
        let mut line = Vec::new();
        loop {
            line.clear();
            if self.input.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)?
                == 0
            {
                return Ok(false);
            }
            self.lines_read += 1;
            let mut attempt = || {
                ensure!(
                    line.len() <= MAX_LINE_BYTES,
                    "it is over the limit of {MAX_PAYLOAD_BYTES} bytes"
                );
                let text = line.strip_suffix(b"\n").unwrap_or(&line);
                let text = text.strip_suffix(b"\r").unwrap_or(text);
                let text = text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(text);
                if text.trim_ascii().is_empty() { Ok(()) } else { take(self.lines_read, text) }
            };
            attempt().with_context(|| match self.lines_read {
                1 => "line 1".to_owned(),
                number => format!("line {number} (those before it are stored)"),
            })?;
            if !self.input.buffer().contains(&b'\n') {
                return Ok(true);
            }
        }
    }
}
