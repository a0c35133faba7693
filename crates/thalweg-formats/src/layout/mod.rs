//! The fourth stage: where in a file the table is, and what its columns are called.

mod body;
mod columns;
mod header;
mod names;
mod open;
mod shape;
mod titles;
pub(crate) mod words;

#[cfg(feature = "arrow")]
pub(crate) use self::open::open_frame;
pub(crate) use self::{
    body::{Body, unreadable_time},
    columns::Columns,
    names::improve as improve_names,
    open::{Opened, open, open_text},
};
use crate::{
    number,
    quantity::Quantity,
    table::{CellKind, Row, Separator},
    time,
};

/// How many rows of data are kept for finding the time's columns.
pub(crate) const SAMPLE_ROWS: usize = 200;

#[derive(Default)]
pub(crate) struct Layout {
    pub(crate) columns: Columns,
    /// The line of the header, unless the file has none.
    pub(crate) header_line: Option<u64>,
    /// The header as it is written, until the names are settled.
    header: Option<Row>,
    /// Whether `--header` gave it.
    pub(crate) is_header_given: bool,
    /// The rows above the header.
    pub(crate) titles: Vec<Row>,
    /// The rows between the header and the data.
    pub(crate) unit_rows: Vec<Row>,
    /// A line above the data that only counts its rows.
    count_line: Option<u64>,
    /// The line that the data starts on.
    pub(crate) first_line: u64,
    /// The first rows of data. There are none only if the file has none.
    pub(crate) sample: Vec<Row>,
    /// What parts the cells, if the file is delimited text.
    pub(crate) separator: Option<Separator>,
    /// If the file is a workbook, the name of the sheet, and those of the others.
    pub(crate) sheet: Option<String>,
    pub(crate) other_sheets: Vec<String>,
    /// Whether it is a workbook that counts days from 1904.
    pub(crate) counts_from_1904: bool,
}

impl Layout {
    /// The unit that the row under the header gives `column`, as a logger's file has.
    pub(crate) fn unit_under(&self, column: usize) -> Option<&str> {
        // Between spaces, nothing shows which columns have no unit.
        if !matches!(self.separator, None | Some(Separator::Byte(_))) {
            return None;
        }
        let row = self.unit_rows.iter().find(|row| !row.has_hash)?;
        let cell = row.get(column).trim_matches([' ', '(', ')', '[', ']']);
        let is_unit = words::is_unit(cell) && !words::is_width_and_type(cell) && cell != "-";
        is_unit.then_some(cell)
    }

    /// Whether the first columns' names start with these, in any case.
    pub(crate) fn starts_with(&self, names: &[&str]) -> bool {
        let own = self.columns.names();
        own.len() >= names.len()
            && own.iter().zip(names).all(|(own, name)| words::folded(own).starts_with(name))
    }
}

/// What a cell looks like, before anything is known of its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Look {
    Blank,
    Number,
    /// A number with its unit, which may as well be a column's depth or height.
    Quantity,
    Date,
    Clock,
    Text,
}

impl Look {
    pub(crate) fn of(row: &Row, column: usize) -> Self {
        let cell = row.get(column);
        if number::is_missing(cell) {
            Self::Blank
        } else if !cell.contains(char::is_numeric) {
            Self::Text
        } else if row.kind(column) == CellKind::Number || number::spelling(cell).is_some() {
            Self::Number
        } else if time::is_date(cell) {
            Self::Date
        } else if time::is_clock(cell) {
            Self::Clock
        } else if row.kind(column) == CellKind::Time {
            Self::Date
        } else if Quantity::of(cell).is_some_and(|quantity| !quantity.unit.is_empty()) {
            Self::Quantity
        } else {
            Self::Text
        }
    }

    pub(crate) fn is_amount(self) -> bool {
        matches!(self, Self::Number | Self::Quantity)
    }

    pub(crate) fn is_data(self) -> bool {
        matches!(self, Self::Number | Self::Date | Self::Clock)
    }
}
