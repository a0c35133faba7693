//! Gathering what qualifies a value, from its own cell and from others in its row.

use std::sync::Arc;

use thalweg_wire::check_name;

use super::Extraction;
use crate::{
    Error,
    annotated::Annotated,
    error::Result,
    number,
    readings::{cell::Cell, choose::Value},
    table::Row,
};

impl Extraction<'_> {
    #[inline]
    pub(super) fn qualifier(
        &mut self,
        row: &Row,
        value: &Value,
        cell: Cell,
    ) -> Result<Option<Arc<str>>> {
        if !value.flags.is_empty() || matches!(cell, Cell::Annotated(_)) {
            return self.joined(row, value, cell);
        }
        match (value.qualifier, self.flagging) {
            (None, None) => Ok(None),
            (Some(column), _) => {
                self.shared(self.selection.form.unguarded(row.get(column)), row.line)
            }
            (None, Some(vendor)) => self.shared(&vendor.flags_of(row, value.column), row.line),
        }
    }

    /// The value's own signs and flags, then its columns', with a space between them.
    fn joined(&mut self, row: &Row, value: &Value, cell: Cell) -> Result<Option<Arc<str>>> {
        let own = match cell {
            Cell::Annotated(_) => Annotated::of(row.get(value.column)),
            _ => None,
        };
        let own = own.into_iter().flat_map(|own| [own.before, own.after]);
        // Where a column has `<` for a limit, it may have `=` for an ordinary value.
        let flags = value.flags.iter().map(|&column| row.get(column));
        let flags = flags.filter(|flag| *flag != "=" && !is_no_flag(flag));
        let named = value.qualifier.map(|column| row.get(column));

        let mut text = std::mem::take(&mut self.spare_text);
        text.clear();
        for part in own.chain(flags).chain(named) {
            if part.is_empty() || text == part {
                continue;
            } else if !text.is_empty() {
                text.push(' ');
            }
            text.extend(part.chars().map(|c| if c.is_control() { ' ' } else { c }));
        }
        let shared = self.shared(&text, row.line);
        self.spare_text = text;
        shared
    }

    /// The one copy of a qualifier that all its readings share.
    #[inline]
    fn shared(&mut self, text: &str, line: u64) -> Result<Option<Arc<str>>> {
        if text.is_empty() {
            return Ok(None);
        }
        if !self.qualifiers.contains(text) {
            check_name("qualifier", text).map_err(|error| Error::at(line, error.to_string()))?;
            self.kept_bytes.add("the list of qualifiers", text.len() + size_of::<String>())?;
            self.qualifiers.insert(text.into());
        }
        Ok(self.qualifiers.get(text).cloned())
    }
}

/// In place of a value a star is none, but in a column of flags it is one.
fn is_no_flag(cell: &str) -> bool {
    number::is_missing(cell) && !cell.starts_with('*')
}
