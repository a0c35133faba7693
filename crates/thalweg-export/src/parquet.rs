//! Parquet, a group of rows at a time. Units are in the file's metadata, as a JSON object by series.

use std::{
    io::{self, Write},
    sync::Arc,
};

use parquet::{
    basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical},
    data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type},
    errors::ParquetError,
    file::{metadata::KeyValue, properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::Type,
};

use crate::{
    Error, Field,
    sink::{Column, Kind, Sink, Table},
};

const UNITS_KEY: &str = "thalweg.units";
/// A group holds about this many cells. The file's footer grows with the count of groups times that of
/// columns, so a very wide one still gets some rows.
const GROUP_CELLS: usize = 1 << 20;
const FEWEST_GROUP_ROWS: usize = 256;

pub(crate) struct Writer<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Cells>,
    rows: usize,
}

/// A column's cells in the present group. Only the list of its kind is used.
struct Cells {
    kind: Kind,
    /// For each row, 1 if it has a value.
    present: Vec<i16>,
    wholes: Vec<i64>,
    values: Vec<f64>,
    texts: Vec<ByteArray>,
}

fn failed(error: ParquetError) -> Error {
    Error::Write(match error {
        ParquetError::External(cause) => {
            cause.downcast().map_or_else(io::Error::other, |cause| *cause)
        }
        error => io::Error::other(error),
    })
}

fn type_of(Column { name, kind }: &Column) -> Result<Arc<Type>, ParquetError> {
    let (physical, logical) = match kind {
        Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Kind::Whole => (Physical::INT64, None),
        Kind::Value => (Physical::DOUBLE, None),
        Kind::Time => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
    };
    let column = Type::primitive_type_builder(name, physical).with_logical_type(logical);
    column.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
}

impl<W: Write + Send> Writer<W> {
    pub(crate) fn new(out: W, table: &Table) -> Result<Self, Error> {
        let types = table.columns.iter().map(type_of).collect::<Result<_, _>>().map_err(failed)?;
        let schema =
            Type::group_type_builder("readings").with_fields(types).build().map_err(failed)?;
        let units = serde_json::Value::from_iter(table.units.iter().cloned()).to_string();
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_key_value_metadata(Some(vec![KeyValue::new(UNITS_KEY.to_owned(), units)]));
        let file = SerializedFileWriter::new(out, schema.into(), properties.build().into())
            .map_err(failed)?;
        let cells = |column: &Column| Cells {
            kind: column.kind,
            present: Vec::new(),
            wholes: Vec::new(),
            values: Vec::new(),
            texts: Vec::new(),
        };
        Ok(Self { file, columns: table.columns.iter().map(cells).collect(), rows: 0 })
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for Cells { kind, present, wholes, values, texts } in &mut self.columns {
            let Some(mut column) = group.next_column()? else { break };
            let levels = Some(&present[..]);
            match kind {
                Kind::Text => column.typed::<ByteArrayType>().write_batch(texts, levels, None),
                Kind::Value => column.typed::<DoubleType>().write_batch(values, levels, None),
                Kind::Whole | Kind::Time => {
                    column.typed::<Int64Type>().write_batch(wholes, levels, None)
                }
            }?;
            column.close()?;
            present.clear();
            wholes.clear();
            values.clear();
            texts.clear();
        }
        self.rows = 0;
        group.close().map(drop)
    }
}

impl Cells {
    fn push(&mut self, field: Field<'_>) {
        self.present.push((!matches!(field, Field::Absent)).into());
        match field {
            Field::Absent => {}
            Field::Whole(number) => self.wholes.push(number),
            Field::Value(value) => self.values.push(value),
            Field::Time(time) => self.wholes.push(time.timestamp_micros()),
            Field::Local(time) => self.wholes.push(time.timestamp_micros()),
            Field::Text(text) => self.push_text(text),
            Field::List(_) | Field::Flag(_) => self.push_text(&field.to_string()),
        }
    }

    /// Most texts repeat the one above, and then share its bytes.
    fn push_text(&mut self, text: &str) {
        let same = self.texts.last().filter(|last| last.data() == text.as_bytes());
        self.texts.push(same.cloned().unwrap_or_else(|| text.into()));
    }
}

impl<W: Write + Send> Sink for Writer<W> {
    fn row(&mut self, fields: &[Field<'_>]) -> Result<(), Error> {
        self.columns.iter_mut().zip(fields).for_each(|(cells, field)| cells.push(*field));
        self.rows += 1;
        if self.rows >= (GROUP_CELLS / self.columns.len()).max(FEWEST_GROUP_ROWS) {
            self.write_group().map_err(failed)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<(), Error> {
        if self.rows > 0 {
            self.write_group().map_err(failed)?;
        }
        Ok(self.file.into_inner().map_err(failed)?.flush()?)
    }
}
