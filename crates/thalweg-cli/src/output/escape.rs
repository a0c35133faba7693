//! Keeps the control characters in names, payloads and errors from commanding a terminal.
//!
//! Each is written as JSON would escape it. JSON can hold one only inside a string, so escaped JSON means
//! what it did, and it is escaped wherever it goes: a pipe often ends in a terminal too.

use std::io::{self, Write};

use thalweg::wire::printable;

/// In UTF-8, the C1 controls are this byte and then their own number.
const C1_LEAD: u8 = 0xC2;

/// Writes UTF-8 with every control character escaped but the line feed.
pub(crate) struct Escaped<W> {
    out: W,
    /// Whether the last write ended in [`C1_LEAD`], which is held back until the next byte tells what it
    /// begins.
    holds_lead: bool,
}

impl<W: Write> Escaped<W> {
    pub(crate) fn new(out: W) -> Self {
        Self { out, holds_lead: false }
    }
}

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = bytes;
        while let Some(&byte) = rest.first() {
            let mut taken = 1;
            if std::mem::take(&mut self.holds_lead) {
                match byte {
                    0x80..=0x9F => self.out.write_all(escape(byte.into()).as_bytes())?,
                    _ => self.out.write_all(&[C1_LEAD, byte])?,
                }
            } else if byte == C1_LEAD {
                self.holds_lead = true;
            } else if is_plain(byte) {
                taken = rest.iter().position(|&byte| !is_plain(byte)).unwrap_or(rest.len());
                self.out.write_all(&rest[..taken])?;
            } else {
                self.out.write_all(escape(byte.into()).as_bytes())?;
            }
            rest = &rest[taken..];
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn is_plain(byte: u8) -> bool {
    byte == b'\n' || !(byte.is_ascii_control() || byte == C1_LEAD)
}

fn escape(control: char) -> String {
    printable(&control.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_control_is_escaped_as_json_reads_it_wherever_the_writes_are_cut() {
        let text: String = ('\0'..='\u{17f}').filter(|c| !"\n\"\\".contains(*c)).collect();
        for piece in [1, 2, 3, 1000] {
            let mut out = Escaped::new(Vec::new());
            text.as_bytes().chunks(piece).for_each(|bytes| out.write_all(bytes).unwrap());
            let written = String::from_utf8(out.out).unwrap();
            assert!(!written.contains(char::is_control) && written == printable(&text));
            assert_eq!(serde_json::from_str::<String>(&format!("\"{written}\"")).unwrap(), text);
        }
    }
}
