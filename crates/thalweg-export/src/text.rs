//! Rows as CSV or JSON Lines, written as they come.

use std::{
    fmt::{self, Write as _},
    io::{self, BufWriter, Write},
};

use crate::Field;

const BUFFER_BYTES: usize = 64 << 10;

/// Writes rows of fields as text.
#[doc(hidden)]
pub struct TextWriter<W: Write>(Kind<W>);

enum Kind<W: Write> {
    Csv { out: Box<csv::Writer<W>>, cell: String },
    Json { out: BufWriter<W>, columns: Vec<String> },
}

impl<W: Write> TextWriter<W> {
    /// CSV with a header. Text that a spreadsheet would run as a formula gets a leading apostrophe.
    pub fn csv(out: W, columns: &[String]) -> io::Result<Self> {
        let out =
            Box::new(csv::WriterBuilder::new().buffer_capacity(BUFFER_BYTES).from_writer(out));
        let mut writer = Self(Kind::Csv { out, cell: String::new() });
        writer.row(&columns.iter().map(Field::from).collect::<Vec<_>>())?;
        Ok(writer)
    }

    /// One object a line.
    pub fn json(out: W, columns: &[String]) -> Self {
        Self(Kind::Json {
            out: BufWriter::with_capacity(BUFFER_BYTES, out),
            columns: columns.to_vec(),
        })
    }

    /// Writes a field for each column.
    pub fn row(&mut self, fields: &[Field<'_>]) -> io::Result<()> {
        match &mut self.0 {
            Kind::Csv { out, cell } => {
                write_csv(out, cell, fields).map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(error) => error,
                    other => io::Error::other(format!("{other:?}")),
                })
            }
            Kind::Json { out, columns } => write_json(out, columns, fields),
        }
    }

    /// Writes out what is buffered.
    pub fn flush(&mut self) -> io::Result<()> {
        match &mut self.0 {
            Kind::Csv { out, .. } => out.flush(),
            Kind::Json { out, .. } => out.flush(),
        }
    }
}

impl<W: Write> fmt::Debug for TextWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextWriter").finish_non_exhaustive()
    }
}

fn write_csv(
    out: &mut csv::Writer<impl Write>,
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

fn write_json(out: &mut impl Write, columns: &[String], fields: &[Field<'_>]) -> io::Result<()> {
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
            Field::Time(_) | Field::Local(_) => write!(out, ":\"{field}\""),
            _ => write!(out, ":{field}"),
        }?;
    }
    out.write_all(b"}\n")
}
