//! The row that a file stops in, whose last cell may be cut short.

use super::{Extraction, Instant};
use crate::{
    readings::{cell::Cell, ending::OpenCell, oddities::Flaw},
    table::{CellKind, Row},
};

impl Extraction<'_> {
    /// What a cell of the row that the file stops in is worth.
    #[cold]
    pub(super) fn at_the_end(
        &mut self,
        row: &Row,
        site: usize,
        index: usize,
        time: Instant,
        cell: Cell,
    ) -> Cell {
        let value = &self.selection.values[index];
        let is_own = |&column: &usize| {
            column == value.column
                || Some(column) == value.qualifier
                || value.flags.contains(&column)
        };
        let Some(column) = row.open_cell.filter(is_own) else { return cell };
        let is_qualifier = column != value.column;
        let text = row.get(column);
        let has_longer_above = self.ending.has_longer(column, text);
        let lacks_cells = (0..self.columns.names().len()).any(|c| row.kind(c) == CellKind::Lacking);
        let number = match cell.value() {
            Some(_) if is_qualifier && self.starts_a_qualifier(text) => {
                return Cell::Dropped(Flaw::ShortRow);
            }
            Some(number) if is_qualifier => Some(number),
            Some(_) if self.ending.is_far_shorter(value.column, text) => {
                return Cell::Dropped(Flaw::Cut);
            }
            Some(_) if lacks_cells && has_longer_above => return Cell::Dropped(Flaw::Cut),
            Some(number) => Some(number),
            None if matches!(cell, Cell::Missing) && !is_qualifier && ["", "-"].contains(&text) => {
                None
            }
            None => return cell,
        };
        if self.context.is_stored {
            self.open_cells.push(OpenCell {
                series: self.sites.series_name(self.context.source, site, &value.name),
                column: value.name.clone(),
                line: row.line,
                time,
                text: text.to_owned(),
                is_qualifier,
                decimal: value.decimal,
                value: number,
                has_longer_above,
                has_exponents_above: self.ending.has_exponents(value.column),
            });
        }
        cell
    }

    /// Whether `text` is the start of a qualifier that has been seen, and has not been one itself.
    fn starts_a_qualifier(&self, text: &str) -> bool {
        !text.is_empty()
            && !self.qualifiers.contains(text)
            && self.qualifiers.iter().any(|other| other.starts_with(text))
    }
}
