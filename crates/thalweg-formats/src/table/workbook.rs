use std::io::{self, BufReader, Seek};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use chrono::NaiveTime;
use thalweg_wire::limits::MAX_FILE_BYTES;

use super::{CellKind, Row, Table};
use crate::{
    Error,
    bytes::{Spool, too_large},
    error::Result,
};

/// The most columns that a sheet can have.
const MAX_COLUMNS: u32 = 16_384;

/// An xlsx file. As a table it is one of its sheets, read a cell at a time.
pub(crate) struct Workbook {
    book: Xlsx<BufReader<Spool>>,
    pub(crate) sheet: String,
    rows: u64,
}

impl Workbook {
    pub(crate) fn open(mut file: Spool) -> Result<Self> {
        check_archive(&mut file)?;
        file.rewind()?;
        let book = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
        Ok(Self { book, sheet: String::new(), rows: 0 })
    }

    /// The name of each sheet of cells, and whether it is visible.
    pub(crate) fn sheets(&self) -> Vec<(String, bool)> {
        let sheets = self.book.sheets_metadata().iter().filter(|s| s.typ == SheetType::WorkSheet);
        sheets.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
    }
}

/// Refuses an archive that is no workbook, or that unpacks to more than a file may be.
fn check_archive(file: &mut Spool) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    if archive.index_for_name("[Content_Types].xml").is_none() {
        return Err(Error::File("the file is a zip archive but not xlsx; unpack it first".into()));
    }
    if archive.decompressed_size().is_some_and(|size| size > MAX_FILE_BYTES.into()) {
        return Err(too_large().into());
    }
    // The sizes that an archive states may be false. Unpacking also checks every checksum.
    let mut left = MAX_FILE_BYTES;
    for index in 0..archive.len() {
        let mut part = io::Read::take(archive.by_index(index).map_err(damaged)?, left + 1);
        let size = io::copy(&mut part, &mut io::sink()).map_err(damaged)?;
        left = left.checked_sub(size).ok_or_else(too_large)?;
    }
    Ok(())
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::File(format!("the workbook is damaged or cut short: {error}"))
}

impl Table for Workbook {
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()> {
        let mut cells = self.book.worksheet_cells_reader(&self.sheet).map_err(damaged)?;
        self.rows = u64::from(cells.dimensions().end.0) + 1;
        let mut row = Row::default();
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let (line, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1);
            if line < first_line || *cell.get_value() == DataRef::Empty {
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
            let (text, kind) = text_of(cell.get_value());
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
        DataRef::Empty => (String::new(), CellKind::Text),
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
