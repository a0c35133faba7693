//! Warnings about single lines, of which a file may have any number.

use crate::{error::Quoted, notes::Notes};

/// Warnings beyond this many are counted, not listed.
const MAX_LISTED: usize = 10;

#[derive(Default)]
pub(super) struct Oddities {
    listed: Vec<String>,
    unlisted: u64,
    codes: Vec<Code>,
}

/// A word that stands in place of values, with where it first does and how often.
struct Code {
    text: String,
    line: u64,
    column: String,
    count: u64,
}

/// Why a cell gives no reading, though it does not say that there is none.
#[derive(Clone, Copy)]
pub(crate) enum Flaw {
    NotANumber,
    ShortRow,
    /// It is an integer of a frame that no float is equal to. That stops the reading, since ids and counters have such.
    Inexact,
    /// It is the last of a file that does not end its last line, and seems incomplete.
    Cut,
}

impl Flaw {
    pub(super) fn warning(self, line: u64, column: &str, cell: &str) -> String {
        let problem = match self {
            Self::NotANumber => format!("{} is not a number", Quoted(cell)),
            Self::ShortRow => "the row is cut short".to_owned(),
            Self::Inexact => {
                let advice = "convert the column to floats, or leave it out with --value";
                return format!(
                    "{cell} in column {} is too large to be kept exactly; {advice}",
                    Quoted(column)
                );
            }
            Self::Cut => format!(
                "the file ends without a line break in {}, which seems cut short",
                Quoted(cell)
            ),
        };
        format!("line {line}, column {}: {problem}; any stored reading is kept", Quoted(column))
    }
}

impl Oddities {
    pub(super) fn note(&mut self, warning: impl FnOnce() -> String) {
        if self.listed.len() < MAX_LISTED {
            self.listed.push(warning());
        } else {
            self.unlisted += 1;
        }
    }

    #[cold]
    pub(super) fn note_code(&mut self, line: u64, column: &str, text: &str) {
        if let Some(code) = self.codes.iter_mut().find(|code| code.text == text) {
            code.count += 1;
        } else if self.codes.len() < MAX_LISTED {
            self.codes.push(Code { text: text.into(), line, column: column.into(), count: 1 });
        } else {
            self.unlisted += 1;
        }
    }

    pub(super) fn warn(self, notes: &mut Notes) {
        for Code { text, line, column, count } in self.codes {
            let times = if count > 1 { format!(", {count} times in all") } else { String::new() };
            notes.warn(format!(
                "line {line}, column {}: {} is taken as no reading{times}",
                Quoted(&column),
                Quoted(&text)
            ));
        }
        notes.warnings.extend(self.listed);
        if self.unlisted > 0 {
            notes.warn(format!("and {} more such warnings", self.unlisted));
        }
    }
}
