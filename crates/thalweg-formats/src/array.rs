//! Parting a JSON array into its objects as its text comes in, since all may be on one line.

use std::io::Write;

use crate::{Error, error::Result, text::check_length};

/// Writes each object on a line of its own, after the number of the line that it starts on and a
/// space. Whether the object is sound is left to whoever parses it.
pub(crate) struct Array {
    line: u64,
    place: Place,
    object: Vec<u8>,
    object_line: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// Before the array or after it, where another may follow.
    Outside,
    BeforeObject,
    AfterObject,
    /// Within this many braces.
    Object(usize),
    String(usize),
    Escape(usize),
}

impl Array {
    /// One for a text that starts with `head`, if that starts an array of objects.
    pub(crate) fn starting(head: &[u8]) -> Option<Self> {
        let inside = without_bom(head).trim_ascii_start().strip_prefix(b"[")?;
        let array = Self { line: 1, place: Place::Outside, object: Vec::new(), object_line: 1 };
        matches!(inside.trim_ascii_start().first(), Some(b'{' | b']')).then_some(array)
    }

    /// The lines of the objects that `text` completes.
    pub(crate) fn push(&mut self, text: &[u8]) -> Result<Vec<u8>> {
        use Place::{AfterObject, BeforeObject, Escape, Object, Outside, String};
        let mut lines = Vec::new();
        for &byte in if self.place == Outside { without_bom(text) } else { text } {
            let before = self.place;
            self.place = match (before, byte) {
                (String(_) | Escape(_), b'\n' | b'\r') => {
                    return Err(Error::at(self.line, "a quote opens here and is not closed"));
                }
                (String(depth), b'"') => Object(depth),
                (String(depth), b'\\') => Escape(depth),
                (String(depth) | Escape(depth), _) | (Object(depth), b'"') => String(depth),
                (Object(1), b'}') => AfterObject,
                (Object(depth), b'}') => Object(depth - 1),
                (Object(depth), b'{') => Object(depth + 1),
                (Object(_), _) | (_, b' ' | b'\t' | b'\n' | b'\r') => before,
                (Outside, b'[') | (AfterObject, b',') => BeforeObject,
                (BeforeObject | AfterObject, b']') => Outside,
                (BeforeObject, b'{') => {
                    self.object_line = self.line;
                    Object(1)
                }
                _ => return Err(Error::at(self.line, "the JSON is not an array of objects alone")),
            };
            if matches!(self.place, Object(_) | String(_) | Escape(_)) {
                self.object.push(if matches!(byte, b'\n' | b'\r') { b' ' } else { byte });
            } else if before == Object(1) {
                check_length(self.object_line, self.object.len())?;
                write!(lines, "{} ", self.object_line)?;
                lines.append(&mut self.object);
                lines.extend(b"}\n");
            }
            self.line += u64::from(byte == b'\n');
        }
        check_length(self.object_line, self.object.len())?;
        Ok(lines)
    }

    /// Refuses an array that has not been closed.
    pub(crate) fn finish(&self) -> Result<()> {
        match self.place {
            Place::Outside => Ok(()),
            _ => Err(Error::at(
                self.object_line,
                "the JSON array is cut short in or after the object here",
            )),
        }
    }
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(text)
}
