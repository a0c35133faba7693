//! Rows of fields as a table, CSV or JSON Lines, written as they come.

use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use comfy_table::{CellAlignment, Table, presets};
use thalweg::export::{Field, TextWriter};

/// A table is lined up this many rows at a time, so that a long one needs no more memory.
const TABLE_ROWS: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Json,
}

#[derive(Args)]
pub(crate) struct FormatArgs {
    /// How to print. JSON is one object a line
    #[arg(long, value_enum, default_value = "table")]
    format: Format,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl FormatArgs {
    pub(crate) fn get(&self) -> Format {
        if self.json { Format::Json } else { self.format }
    }
}

/// Standard output for text. CSV has no escapes, so a file or a program gets its cells as they are.
pub(crate) fn open(is_csv: bool) -> Box<dyn Write + Send> {
    match is_csv && !io::stdout().is_terminal() {
        true => Box::new(io::stdout()),
        false => Box::new(super::Escaped::new(io::stdout())),
    }
}

pub(crate) struct Listing {
    columns: Vec<String>,
    sink: Sink,
}

enum Sink {
    Table { rows: Vec<Vec<String>>, is_numeric: Vec<bool>, is_continued: bool },
    Text(TextWriter<Box<dyn Write + Send>>),
}

impl Listing {
    pub(crate) fn new<S: AsRef<str>>(format: Format, columns: &[S]) -> io::Result<Self> {
        let columns: Vec<_> = columns.iter().map(|name| name.as_ref().to_owned()).collect();
        let sink = match format {
            Format::Table => Sink::Table {
                rows: Vec::new(),
                is_numeric: vec![false; columns.len()],
                is_continued: false,
            },
            Format::Csv => Sink::Text(TextWriter::csv(open(true), &columns)?),
            Format::Json => Sink::Text(TextWriter::json(open(false), &columns)),
        };
        Ok(Self { columns, sink })
    }

    pub(crate) fn row(&mut self, fields: &[Field<'_>]) -> io::Result<()> {
        match &mut self.sink {
            Sink::Table { rows, is_numeric, .. } => {
                for (is_numeric, field) in is_numeric.iter_mut().zip(fields) {
                    *is_numeric |= matches!(field, Field::Whole(_) | Field::Value(_));
                }
                rows.push(
                    fields.iter().map(|field| super::printable(&field.to_string())).collect(),
                );
                if rows.len() == TABLE_ROWS { self.flush() } else { Ok(()) }
            }
            Sink::Text(out) => out.row(fields),
        }
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.sink {
            Sink::Table { rows, is_continued: true, .. } if rows.is_empty() => Ok(()),
            Sink::Table { rows, is_numeric, is_continued } => {
                // A column with nothing in it is left out.
                let is_used = |&column: &usize| {
                    rows.is_empty() || rows.iter().any(|row| !row[column].is_empty())
                };
                let used: Vec<_> = (0..self.columns.len()).filter(is_used).collect();
                let mut table = Table::new();
                table
                    .load_style(presets::NOTHING)
                    .set_header(used.iter().map(|&column| &self.columns[column]));
                table.add_rows(
                    rows.drain(..).map(|row| {
                        used.iter().map(|&column| row[column].clone()).collect::<Vec<_>>()
                    }),
                );
                for (column, &index) in table.column_iter_mut().zip(&used) {
                    let alignment =
                        if is_numeric[index] { CellAlignment::Right } else { CellAlignment::Left };
                    column.set_padding((0, 2)).set_cell_alignment(alignment);
                }
                *is_continued = true;
                super::say!("{}", table.trim_fmt())
            }
            Sink::Text(out) => out.flush(),
        }
    }
}
