//! The formats, behind one way of writing rows.

use std::{io::Write, str::FromStr};

use chrono::{DateTime, Utc};
use thalweg_formats::Zone;

use crate::{Error, Field, TextWriter, error::invalid};

/// A format to export in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// CSV with a header.
    Csv,
    /// One JSON object a line.
    Json,
    /// Parquet, with timestamps in UTC.
    #[cfg(feature = "parquet")]
    Parquet,
    /// A workbook, with real dates on the clocks of the export's zone.
    #[cfg(feature = "xlsx")]
    Xlsx,
}

impl FromStr for Format {
    type Err = Error;

    /// Reads its name, which is also how the names of its files end.
    fn from_str(text: &str) -> Result<Self, Error> {
        match text.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "json" | "jsonl" => Ok(Self::Json),
            #[cfg(feature = "parquet")]
            "parquet" => Ok(Self::Parquet),
            #[cfg(feature = "xlsx")]
            "xlsx" => Ok(Self::Xlsx),
            _ => Err(invalid(format!("{text:?} is not csv, json, parquet or xlsx"))),
        }
    }
}

impl Format {
    /// Whether it is for people and terminals too.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Json)
    }

    /// Its name in HTTP.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Json => "application/jsonl",
            #[cfg(feature = "parquet")]
            Self::Parquet => "application/vnd.apache.parquet",
            #[cfg(feature = "xlsx")]
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }

    pub(crate) fn open<'a>(
        self,
        out: impl Write + Send + 'a,
        table: &Table,
    ) -> Result<Box<dyn Sink + 'a>, Error> {
        let names: Vec<_> = table.columns.iter().map(|column| column.name.clone()).collect();
        Ok(match self {
            Self::Csv => Box::new(TextWriter::csv(out, &names)?),
            Self::Json => Box::new(TextWriter::json(out, &names)),
            #[cfg(feature = "parquet")]
            Self::Parquet => Box::new(crate::parquet::Writer::new(out, table)?),
            #[cfg(feature = "xlsx")]
            Self::Xlsx => Box::new(crate::xlsx::Writer::new(out, table)?),
        })
    }
}

/// What is known of the rows before the first.
#[cfg_attr(
    not(all(feature = "parquet", feature = "xlsx")),
    allow(dead_code, reason = "text needs only names")
)]
pub(crate) struct Table {
    pub(crate) columns: Vec<Column>,
    /// Each series that has a unit, with it.
    pub(crate) units: Vec<(String, String)>,
    pub(crate) zone: Zone,
}

pub(crate) struct Column {
    pub(crate) name: String,
    #[cfg_attr(
        not(any(feature = "arrow", feature = "parquet", feature = "xlsx")),
        expect(dead_code, reason = "text has no types")
    )]
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Whole,
    Value,
    Time,
}

/// What one column has in some rows.
#[derive(Clone, Copy)]
pub(crate) enum Cells<'a> {
    Same(Field<'a>),
    /// Microseconds since 1970, to be shown on the clocks of a zone if there is one.
    Times(&'a [i64], Option<Zone>),
    Values(&'a [f64]),
}

impl<'a> Cells<'a> {
    fn at(self, row: usize) -> Field<'a> {
        match self {
            Self::Same(field) => field,
            Self::Times(micros, zone) => {
                time_in(DateTime::from_timestamp_micros(micros[row]).unwrap_or_default(), zone)
            }
            Self::Values(values) => Field::Value(values[row]),
        }
    }
}

pub(crate) fn time_in(time: DateTime<Utc>, zone: Option<Zone>) -> Field<'static> {
    zone.map_or(Field::Time(time), |zone| Field::Local(zone.local(time)))
}

pub(crate) trait Sink: Send {
    fn row(&mut self, fields: &[Field<'_>]) -> Result<(), Error>;

    fn rows(&mut self, count: usize, columns: &[Cells<'_>]) -> Result<(), Error> {
        let mut fields = Vec::new();
        (0..count).try_for_each(|row| {
            fields.clear();
            fields.extend(columns.iter().map(|cells| cells.at(row)));
            self.row(&fields)
        })
    }

    fn finish(self: Box<Self>) -> Result<(), Error>;
}

impl<W: Write + Send> Sink for TextWriter<W> {
    fn row(&mut self, fields: &[Field<'_>]) -> Result<(), Error> {
        Ok(Self::row(self, fields)?)
    }

    fn finish(mut self: Box<Self>) -> Result<(), Error> {
        Ok(self.flush()?)
    }
}
