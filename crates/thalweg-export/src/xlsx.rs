//! A workbook of one sheet. Its rows wait in a temporary file until it is packed.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use chrono::{Datelike, NaiveDateTime};
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use crate::{
    Error, Field,
    error::invalid,
    sink::{Column, Kind, Sink, Table},
};

pub(crate) struct Writer<W> {
    out: W,
    book: Workbook,
    date: Format,
    row: u32,
}

fn failed(error: XlsxError) -> Error {
    match error {
        XlsxError::RowColumnLimitError => invalid(
            "a sheet holds 1,048,576 rows and 16,384 columns; select less, sum up with --every, or \
             choose another format",
        ),
        XlsxError::IoError(error) => error.into(),
        error => io::Error::other(error).into(),
    }
}

impl<W: Write + Send> Writer<W> {
    pub(crate) fn new(out: W, table: &Table) -> Result<Self, Error> {
        let mut book = Workbook::new();
        let sheet = book.add_worksheet_with_constant_memory().map_err(failed)?;
        sheet.set_freeze_panes(1, 0).map_err(failed)?;
        let units: HashMap<_, _> =
            table.units.iter().map(|(series, unit)| (series, unit)).collect();
        for (index, Column { name, kind }) in table.columns.iter().enumerate() {
            // A cell's date has no zone, so its header says which is meant.
            let title = match units.get(name) {
                _ if *kind == Kind::Time => format!("{name} ({})", table.zone),
                Some(unit) if !name.contains(&format!("({unit})")) => format!("{name} ({unit})"),
                _ => name.clone(),
            };
            let column = index.try_into().unwrap_or(u16::MAX);
            let width = if *kind == Kind::Time || name == "series" { 24 } else { 12 };
            sheet.set_column_width(column, title.len().clamp(width, 60) as f64).map_err(failed)?;
            sheet
                .write_string_with_format(0, column, title, &Format::new().set_bold())
                .map_err(failed)?;
        }
        Ok(Self { out, book, date: Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"), row: 0 })
    }
}

impl<W: Write + Send> Sink for Writer<W> {
    fn row(&mut self, fields: &[Field<'_>]) -> Result<(), Error> {
        self.row += 1;
        let sheet = self.book.worksheet_from_index(0).map_err(failed)?;
        for (column, field) in (0..).zip(fields) {
            let clock: Option<NaiveDateTime> = match field {
                Field::Time(time) => Some(time.naive_utc()),
                Field::Local(time) => Some(time.naive_local()),
                _ => None,
            };
            match (*field, clock) {
                (Field::Absent, _) => continue,
                (Field::Whole(number), _) => sheet.write_number(self.row, column, number as f64),
                (Field::Value(value), _) => sheet.write_number(self.row, column, value),
                // Spreadsheets have no dates before 1900, and disagree about its first months.
                (_, Some(clock)) if (1901..=9999).contains(&clock.year()) => {
                    sheet.write_datetime_with_format(self.row, column, clock, &self.date)
                }
                (_, Some(clock)) => sheet.write_string(self.row, column, clock.to_string()),
                (text, None) => sheet.write_string(self.row, column, text.to_string()),
            }
            .map_err(failed)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<(), Error> {
        self.book.save_to_writer(&mut self.out).map_err(failed)?;
        Ok(self.out.flush()?)
    }
}
