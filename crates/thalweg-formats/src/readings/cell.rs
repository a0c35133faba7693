//! What one cell of a series says.

use super::{choose::Value, marks::ColumnMarks, oddities::Flaw};
use crate::{
    Decimal, number,
    quantity::Quantity,
    table::{CellKind, Row},
};

#[derive(Clone, Copy)]
pub(super) enum Cell {
    Value(f64),
    Missing,
    Dropped(Flaw),
}

#[inline]
pub(super) fn read_cell(row: &Row, value: &Value, marks: &ColumnMarks) -> Cell {
    let (text, kind) = (row.get(value.column), row.kind(value.column));
    if kind == CellKind::Lacking {
        return Cell::Dropped(Flaw::ShortRow);
    } else if marks.has_text(text) {
        return Cell::Missing;
    }
    let decimal = if kind == CellKind::Number { Decimal::Point } else { value.decimal };
    match number::parse(text, decimal).or_else(|| read_text(text, value, marks)) {
        Some(number) if marks.has_value(number) => Cell::Missing,
        // A row that was cut off before its qualifier does not say that there is none.
        Some(_) if value.qualifier.is_some_and(|column| row.kind(column) == CellKind::Lacking) => {
            Cell::Dropped(Flaw::ShortRow)
        }
        Some(number) => Cell::Value(number),
        None if marks.unflagged(text).is_some_and(|bare| marks.has_text(bare)) => Cell::Missing,
        None => Cell::Dropped(Flaw::NotANumber),
    }
}

/// The value of a cell that is more than a number.
#[cold]
fn read_text(text: &str, value: &Value, marks: &ColumnMarks) -> Option<f64> {
    if let Some(bare) = marks.unflagged(text) {
        return number::parse(bare, value.decimal);
    }
    let unit = value.unit.as_ref()?;
    Quantity::of(text).filter(|quantity| quantity.unit == unit)?.value(value.decimal)
}
