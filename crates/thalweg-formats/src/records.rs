//! A small table that a person has typed, whose columns have names that are known beforehand.

use std::{collections::BTreeMap, io::Read};

use thalweg_wire::limits;

use crate::{
    DateOrder, Decimal, Error, Options,
    bytes::{self, Content},
    error::{Quoted, Result, listed},
    layout::words,
    notes::Notes,
    number::{self, Spelling},
    table::{CellKind, Delimited, Head, Row, Separator, Table, Workbook},
    text::Text,
    time::{Moment, Scheme, Stamp},
};

/// One row of such a table.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Record {
    /// Its line.
    pub line: u64,
    /// Its cells that are not blank, each with the decimal mark that it is known to have.
    cells: BTreeMap<&'static str, (String, Option<Decimal>)>,
}

impl Record {
    /// The cell in this column, unless it is blank.
    pub fn get(&self, column: &str) -> Option<&str> {
        self.cells.get(column).map(|(text, _)| text.as_str())
    }

    /// The number that `text` spells, which is all or part of the cell in this column.
    pub fn number(&self, column: &str, text: &str) -> Result<f64> {
        let known = self.cells.get(column).and_then(|(_, decimal)| *decimal);
        let problem =
            |problem: &str| Error::at(self.line, format!("{column} {} {problem}", Quoted(text)));
        let decimal = match (number::spelling(text), known) {
            (Some(Spelling::Only(decimal)), _) => decimal,
            (Some(Spelling::Either(mark)), Some(known)) if mark == known => mark,
            (Some(Spelling::Either(_)), _) => {
                return Err(problem(
                    "may have a decimal mark or group thousands; add a 0, or leave out the mark",
                ));
            }
            _ => Decimal::Point,
        };
        number::parse(text, decimal).ok_or_else(|| problem("is not a number"))
    }
}

/// Reads up to `most` rows of delimited text, or of a workbook's first sheet. Its header is the first line
/// with the first of `columns`, and may have any of the others, in any order and letter case.
#[doc(hidden)]
pub fn read_records(file: impl Read, columns: &[&'static str], most: usize) -> Result<Vec<Record>> {
    let key = columns.first().copied().unwrap_or_default();
    let is_header = |row: &Row| row.len() > 1 && row.cells().any(|cell| words::folded(cell) == key);
    let no_header =
        || Error::File(format!("no line is a header with the columns {}", listed(columns)));
    let notes = &mut Notes::default();
    let (mut table, header, separator): (Box<dyn Table>, _, _) =
        match bytes::open(file, &mut None, notes)? {
            Content::Workbook(file) => {
                let mut book = Workbook::open(file)?;
                book.sheet = book
                    .sheets()
                    .into_iter()
                    .find(|(_, is_visible)| *is_visible)
                    .ok_or_else(no_header)?
                    .0;
                let header = book.sample(1)?.into_iter().find(is_header).ok_or_else(no_header)?;
                (Box::new(book), header, None)
            }
            #[cfg(feature = "parquet")]
            Content::Parquet(_) => {
                return Err(Error::File("the file is Parquet; save it as CSV".into()));
            }
            Content::Text(bytes) => {
                let mut text = Text::decode(bytes, &Options::default(), &[], notes)?;
                let head = Head::of(&mut text, 1)?;
                let with = |&byte: &u8| {
                    Some((head.rows(Separator::Byte(byte)).into_iter().find(is_header)?, byte))
                };
                let (header, byte) = b",;\t|".iter().find_map(with).ok_or_else(no_header)?;
                let table =
                    Delimited { text, separator: Separator::Byte(byte), width: header.len() };
                (Box::new(table), header, Some(byte))
            }
        };
    let names = names_in(&header, columns)?;

    let mut records = Vec::new();
    table.scan(header.line + 1, &mut |row| {
        let mut record = Record { line: row.line, cells: BTreeMap::new() };
        for (index, cell) in
            row.cells().enumerate().filter(|(_, cell)| !cell.is_empty() && !row.has_hash)
        {
            let nameless =
                || Error::at(row.line, format!("{} is in a column with no name", Quoted(cell)));
            let name = names.get(index).copied().flatten().ok_or_else(nameless)?;
            let is_point = row.kind(index) == CellKind::Number || separator == Some(b',');
            record.cells.insert(name, (cell.to_owned(), is_point.then_some(Decimal::Point)));
        }
        records.extend(Some(record).filter(|record| !record.cells.is_empty()));
        limits::check("the file", records.len(), most, "rows")?;
        Ok(true)
    })?;

    // One number that can be read in only one way shows how the others are meant.
    let cells = records.iter().flat_map(|record| record.cells.values());
    let mut marks = cells.filter_map(|(text, _)| match number::spelling(text) {
        Some(Spelling::Only(decimal)) => Some(decimal),
        _ => None,
    });
    if let Some(mark) = marks.next().filter(|first| marks.all(|other| other == *first)) {
        let cells = records.iter_mut().flat_map(|record| record.cells.values_mut());
        cells.for_each(|(_, decimal)| _ = decimal.get_or_insert(mark));
    }
    Ok(records)
}

/// Writes the dates in these columns with their years first, as [`parse_period`](crate::parse_period) needs
/// them, if together they show whether the day or the month comes first.
#[doc(hidden)]
pub fn settle_dates(records: &mut [Record], columns: &[&str]) -> Result<()> {
    let mut cells = Vec::new();
    for Record { line, cells: own } in records {
        for (_, (text, _)) in own.iter_mut().filter(|(name, _)| columns.contains(name)) {
            let is_open = |stamp: &Stamp| {
                matches!(stamp, Stamp::Calendar { .. }) && Scheme::Evident.resolve(*stamp).is_none()
            };
            cells.extend(Stamp::parse(text, &[]).filter(is_open).map(|stamp| (*line, text, stamp)));
        }
    }
    let in_order = |order| -> Option<Vec<_>> {
        let written = |(.., stamp): &(_, _, Stamp)| {
            Some(match Scheme::Order(order).resolve(*stamp)? {
                Moment::Instant(time) => format!("{time:?}"),
                Moment::Local(time) => format!("{time:?}"),
                Moment::Day(midnight) => midnight.date().to_string(),
            })
        };
        cells.iter().map(written).collect()
    };
    let mut readings: Vec<_> =
        [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].into_iter().filter_map(in_order).collect();
    readings.dedup();
    match (&readings[..], cells.first()) {
        ([only], _) => {
            cells.into_iter().zip(only).for_each(|((_, text, _), iso)| text.clone_from(iso))
        }
        (_, Some((line, text, _))) => {
            let problem =
                "may have its day or its month first, and the other dates do not settle that";
            return Err(Error::at(
                *line,
                format!("{} {problem}; write the year first", Quoted(text)),
            ));
        }
        (_, None) => {}
    }
    Ok(())
}

/// Which of `columns` each cell of the header is. A mistyped one must not be passed over.
fn names_in(header: &Row, columns: &[&'static str]) -> Result<Vec<Option<&'static str>>> {
    let mut names = Vec::new();
    for cell in header.cells() {
        let name = columns.iter().copied().find(|name| *name == words::folded(cell));
        if name.is_none() && !cell.is_empty() {
            let problem = format!("column {} is not one of: {}", Quoted(cell), columns.join(", "));
            return Err(Error::at(header.line, problem));
        } else if name.is_some() && names.contains(&name) {
            return Err(Error::at(header.line, format!("column {} is there twice", Quoted(cell))));
        }
        names.push(name);
    }
    Ok(names)
}
