use std::io::{BufReader, Seek};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use chrono::NaiveTime;
use thalweg_wire::limits::MAX_FILE_BYTES;

use super::{
    CellKind, Row, Table,
    archive::{self, damaged},
};
use crate::{
    bytes::{Spool, too_large},
    error::Result,
    text::check_length,
};

/// The most columns that a sheet can have.
const MAX_COLUMNS: u32 = 16_384;

/// What stands in the cell of a formula that was saved without its result, as libraries save them.
pub(crate) const NO_RESULT: &str = "=? (a formula with no stored result)";

/// An xlsx file. As a table it is one of its sheets, read a cell at a time.
pub(crate) struct Workbook {
    book: Xlsx<BufReader<Spool>>,
    pub(crate) sheet: String,
    rows: u64,
}

impl Workbook {
    pub(crate) fn open(mut file: Spool) -> Result<Self> {
        archive::check(&mut file)?;
        file.rewind()?;
        let book = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
        Ok(Self { book, sheet: String::new(), rows: 0 })
    }

    /// Whether it counts days from 1904, as old workbooks from a Mac do.
    pub(crate) fn counts_from_1904(&self) -> bool {
        self.book.has_1904_epoch()
    }

    /// The name of each sheet of cells, and whether it is visible.
    pub(crate) fn sheets(&self) -> Vec<(String, bool)> {
        let sheets = self.book.sheets_metadata().iter().filter(|s| s.typ == SheetType::WorkSheet);
        sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
    }
}

impl Table for Workbook {
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()> {
        let mut cells = self.book.worksheet_cells_reader(&self.sheet).map_err(damaged)?;
        self.rows = u64::from(cells.dimensions().end.0) + 1;
        let mut row = Row::default();
        let mut left = MAX_FILE_BYTES;
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            let (line, column) = (u64::from(cell.pos.0) + 1, cell.pos.1);
            if line < first_line || cell.value == DataRef::Empty && cell.formula.is_none() {
                continue;
            } else if column >= MAX_COLUMNS {
                return Err(damaged("a cell lies beyond the last column"));
            }
            if line != row.line {
                row.unmark_error_cell();
                if row.line != 0 && !visit(&row)? {
                    return Ok(());
                }
                row.start_sparse(line);
            }
            let (text, kind) = text_of(&cell.value);
            // A few bytes can name a shared string of any length, so the text is held to the limits
            // that it would meet if it were written out.
            check_length(line, row.text.len() + text.len())?;
            left = left.checked_sub(text.len() as u64).ok_or_else(too_large)?;
            row.has_hash |= column == 0 && text.starts_with('#');
            row.set(column as usize, &text, kind);
        }
        if row.line != 0 {
            row.unmark_error_cell();
            visit(&row)?;
        }
        Ok(())
    }

    fn lines(&self) -> u64 {
        self.rows
    }
}

fn text_of(value: &DataRef<'_>) -> (String, CellKind) {
    match value {
        DataRef::Int(number) => (number.to_string(), CellKind::Number),
        DataRef::Float(number) => (number.to_string(), CellKind::Number),
        DataRef::DateTime(time) => (time_text(time), CellKind::Time),
        DataRef::DateTimeIso(text) => (text.clone(), CellKind::Time),
        DataRef::String(text) | DataRef::DurationIso(text) => (text.clone(), CellKind::Text),
        DataRef::SharedString(text) => ((*text).to_owned(), CellKind::Text),
        DataRef::Bool(value) => (value.to_string(), CellKind::Text),
        DataRef::Error(error) => (error.to_string(), CellKind::Text),
        DataRef::Empty => (NO_RESULT.to_owned(), CellKind::Text),
    }
}

/// A date cell counts days. Up to one day it is a time of day alone.
fn time_text(cell: &ExcelDateTime) -> String {
    let days = cell.as_f64();
    let time = (0.0..3e6).contains(&days).then(|| cell.as_datetime()).flatten();
    match time {
        Some(time) if days > 0.5 && days <= 1.0 && time.time() == NaiveTime::MIN => "24:00".into(),
        Some(time) if days <= 1.0 => time.time().to_string(),
        Some(time) if time.time() == NaiveTime::MIN => time.date().to_string(),
        Some(time) => time.to_string(),
        None => format!("day {days}, outside the years that a date cell can hold"),
    }
}
