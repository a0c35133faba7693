//! Rows of fields as a table, CSV or JSON Lines, written as they come.

use std::{
    fmt::{self, Write as _},
    io::{self, BufWriter, IsTerminal, Write},
};

use chrono::{DateTime, SecondsFormat, Utc};
use clap::{Args, ValueEnum};
use comfy_table::{CellAlignment, Table, presets};

/// A table is lined up this many rows at a time, so that a long one needs no more memory.
const TABLE_ROWS: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    #[value(alias = "jsonl")]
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

#[derive(Clone, Copy)]
pub(crate) enum Field<'a> {
    /// Blank, and left out of JSON.
    Absent,
    Text(&'a str),
    /// An array in JSON.
    List(&'a [String]),
    Whole(i64),
    Value(f64),
    Time(DateTime<Utc>),
    Flag(bool),
}

macro_rules! field_from {
    ($($type:ty => $make:expr,)*) => {$(
        impl<'a> From<$type> for Field<'a> {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

field_from! {
    &'a str => Field::Text,
    &'a String => |text: &'a String| Field::Text(text),
    &'a [String] => |items: &'a [String]| if items.is_empty() { Field::Absent } else { Field::List(items) },
    i64 => Field::Whole,
    u64 => |count| Field::Whole(count as i64),
    f64 => Field::Value,
    DateTime<Utc> => Field::Time,
    bool => Field::Flag,
}

impl<'a, T: Into<Field<'a>>> From<Option<T>> for Field<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, T::into)
    }
}

impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Absent => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::List(items) => f.write_str(&items.join("; ")),
            Self::Whole(number) => number.fmt(f),
            Self::Value(value) if value != 0.0 && !(1e-6..1e16).contains(&value.abs()) => {
                write!(f, "{value:e}")
            }
            Self::Value(value) => value.fmt(f),
            Self::Time(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Self::Flag(flag) => flag.fmt(f),
        }
    }
}

type Out = BufWriter<Box<dyn Write>>;

fn open(format: Format) -> Out {
    // CSV has no escapes, so a file or a program gets its cells as they are.
    let out: Box<dyn Write> = if format == Format::Csv && !io::stdout().is_terminal() {
        Box::new(io::stdout().lock())
    } else {
        Box::new(super::stdout())
    };
    BufWriter::with_capacity(64 << 10, out)
}

pub(crate) struct Listing {
    columns: Vec<String>,
    sink: Sink,
}

enum Sink {
    Table { rows: Vec<Vec<String>>, is_numeric: Vec<bool>, is_continued: bool },
    Csv { out: Box<csv::Writer<Out>>, cell: String },
    Json(Out),
}

impl Listing {
    pub(crate) fn new<S: AsRef<str>>(format: Format, columns: &[S]) -> io::Result<Self> {
        let out = || open(format);
        let sink = match format {
            Format::Table => Sink::Table {
                rows: Vec::new(),
                is_numeric: vec![false; columns.len()],
                is_continued: false,
            },
            Format::Csv => {
                Sink::Csv { out: Box::new(csv::Writer::from_writer(out())), cell: String::new() }
            }
            Format::Json => Sink::Json(out()),
        };
        let mut listing =
            Self { columns: columns.iter().map(|name| name.as_ref().to_owned()).collect(), sink };
        if format == Format::Csv {
            listing.row(&columns.iter().map(|name| name.as_ref().into()).collect::<Vec<_>>())?;
        }
        Ok(listing)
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
            Sink::Csv { out, cell } => {
                write_csv(out, cell, fields).map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(error) => error,
                    other => io::Error::other(format!("{other:?}")),
                })
            }
            Sink::Json(out) => write_json(out, &self.columns, fields),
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
            Sink::Csv { out, .. } => out.flush(),
            Sink::Json(out) => out.flush(),
        }
    }
}

fn write_csv(
    out: &mut csv::Writer<Out>,
    cell: &mut String,
    fields: &[Field<'_>],
) -> csv::Result<()> {
    for field in fields {
        cell.clear();
        _ = write!(cell, "{field}");
        // A spreadsheet would run such text as a formula. After an apostrophe it stays text.
        if matches!(field, Field::Text(_) | Field::List(_))
            && cell.trim_start().starts_with(['=', '+', '-', '@'])
        {
            cell.insert(0, '\'');
        }
        out.write_field(&cell)?;
    }
    out.write_record(None::<&[u8]>)
}

fn write_json(out: &mut Out, columns: &[String], fields: &[Field<'_>]) -> io::Result<()> {
    let present = columns.iter().zip(fields).filter(|(_, field)| !matches!(field, Field::Absent));
    for (index, (name, field)) in present.enumerate() {
        out.write_all(if index == 0 { b"{" } else { b"," })?;
        serde_json::to_writer(&mut *out, name)?;
        match field {
            Field::Text(text) => {
                out.write_all(b":").and_then(|()| Ok(serde_json::to_writer(&mut *out, text)?))
            }
            Field::List(items) => write!(out, ":{}", serde_json::json!(items)),
            Field::Value(value) => write!(out, ":{value:?}"),
            Field::Time(_) => write!(out, ":\"{field}\""),
            _ => write!(out, ":{field}"),
        }?;
    }
    out.write_all(b"}\n")
}
