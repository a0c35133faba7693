//! What one cell of a series says.

use super::{choose::Value, marks::ColumnMarks, oddities::Flaw};
use crate::{
    Decimal,
    annotated::{self, Annotated},
    number,
    quantity::Quantity,
    table::{CellKind, Row, Typed},
};

#[derive(Clone, Copy)]
pub(super) enum Cell {
    Value(f64),
    /// A value whose cell holds a qualifier too.
    Annotated(f64),
    Missing,
    /// A word such as `Ice`, which says why there is no value.
    Code,
    Dropped(Flaw),
}

impl Cell {
    #[inline]
    pub(super) fn value(self) -> Option<f64> {
        match self {
            Self::Value(number) | Self::Annotated(number) => Some(number),
            _ => None,
        }
    }
}

#[inline]
pub(super) fn read_cell(row: &Row, value: &Value, marks: &ColumnMarks) -> Cell {
    match row.typed(value.column).and_then(Typed::number) {
        Some((number, _)) if marks.has_value(number) => return Cell::Missing,
        Some((number, true)) => return Cell::Value(number),
        Some((_, false)) => return Cell::Dropped(Flaw::Inexact),
        None => {}
    }
    let (text, kind) = (row.get(value.column), row.kind(value.column));
    if kind == CellKind::Lacking {
        return Cell::Dropped(Flaw::ShortRow);
    } else if marks.has_text(text) {
        return Cell::Missing;
    }
    let decimal = if kind == CellKind::Number { Decimal::Point } else { value.decimal };
    let cell = match number::parse(text, decimal) {
        Some(number) if marks.has_value(number) => return Cell::Missing,
        Some(number) => Cell::Value(number),
        None => read_text(text, row.open_cell == Some(value.column), value, marks),
    };
    // A row that was cut off before its qualifier does not say that there is none.
    let lacks_qualifier =
        value.qualifier.is_some_and(|column| row.kind(column) == CellKind::Lacking);
    if lacks_qualifier && cell.value().is_some() { Cell::Dropped(Flaw::ShortRow) } else { cell }
}

/// A cell that is more than a number, or less. The file may stop in it, if it `is_open`.
#[cold]
fn read_text(text: &str, is_open: bool, value: &Value, marks: &ColumnMarks) -> Cell {
    if let Some(number) = number::of_boolean(text).filter(|_| value.is_boolean) {
        return Cell::Value(number);
    }
    let with_unit = |text| {
        let unit = value.unit.as_ref()?;
        Quantity::of(text).filter(|quantity| quantity.unit == unit)?.value(value.decimal)
    };
    let unflagged = marks.unflagged(text);
    if unflagged.is_some_and(|bare| marks.has_text(bare)) {
        return Cell::Missing;
    }
    let plain = match unflagged {
        Some(bare) => number::parse(bare, value.decimal),
        None => with_unit(text),
    };
    if let Some(number) = plain {
        return if marks.has_value(number) { Cell::Missing } else { Cell::Value(number) };
    }
    // `1.5e` may be all that is left of `1.5e-3`.
    let is_cut_exponent =
        is_open && text.strip_suffix(['e', 'E']).is_some_and(|t| !t.ends_with(' '));
    if let Some(Annotated { before, bare, .. }) = Annotated::of(text).filter(|_| !is_cut_exponent)
        && let Some(number) = number::parse(bare, value.decimal).or_else(|| with_unit(bare))
    {
        let is_mark = marks.has_value(number) && !annotated::is_bound(before);
        return if is_mark { Cell::Missing } else { Cell::Annotated(number) };
    }
    if annotated::is_code(text) { Cell::Code } else { Cell::Dropped(Flaw::NotANumber) }
}
