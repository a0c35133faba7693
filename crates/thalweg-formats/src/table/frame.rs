//! Arrow's record batches as a table. Its first row is line 1.

use std::io::{self, Write};

use arrow_array::{
    Array, ArrowPrimitiveType, RecordBatch, RecordBatchReader, cast::AsArray,
    downcast_integer_array, types::*,
};
use arrow_schema::{DataType, Field, SchemaRef, TimeUnit};
use chrono::{DateTime, NaiveTime, Utc};

use super::{
    CellKind, Row, Table,
    typed::{Typed, UNNAMED_INDEX},
};
use crate::{
    Error, Options,
    error::{Result, listed},
    notes::Notes,
    text::check_length,
};

/// A data frame, which is read as a file with the same cells would be. It needs the feature `arrow`.
///
/// Nulls and NaN are blank cells. A timestamp with no zone needs one, unless it is a midnight, which is a date.
#[derive(Clone, Debug)]
pub struct Frame {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// The columns that are read.
    columns: Vec<usize>,
}

enum Cell<'a> {
    Text(&'a str),
    Typed(Typed),
    Spelt(String, CellKind),
}

const BLANK: Cell<'_> = Cell::Text("");

/// Gives the cells of a column by their rows.
type Cells<'a> = Box<dyn Fn(usize) -> Cell<'a> + 'a>;

impl Frame {
    /// Takes all the batches of `reader`.
    pub fn new(reader: impl RecordBatchReader) -> Result<Self> {
        let schema = reader.schema();
        // What comes through the C interface is taken on trust until now.
        let sound = |batch: RecordBatch| {
            batch
                .columns()
                .iter()
                .try_for_each(|column| column.to_data().validate_full())
                .map(|()| batch)
        };
        let batches = reader.map(|batch| sound(batch?)).collect::<Result<_, _>>();
        let batches =
            batches.map_err(|error| Error::File(format!("the frame cannot be read: {error}")))?;
        let columns = (0..schema.fields().len()).filter(|&at| is_read(schema.field(at))).collect();
        Ok(Self { schema, batches, columns })
    }

    /// Writes what it holds, for a digest. The same frame gives the same bytes.
    #[doc(hidden)]
    pub fn write_contents(&self, out: &mut impl Write) -> io::Result<()> {
        for (batch, &column) in
            self.batches.iter().flat_map(|batch| self.columns.iter().map(move |at| (batch, at)))
        {
            let data = batch.column(column).to_data();
            write!(out, "{} {} {}", self.schema.field(column), data.offset(), data.len())?;
            for part in [&data].into_iter().chain(data.child_data()) {
                let nulls = part.nulls().map(|nulls| nulls.buffer());
                part.buffers().iter().chain(nulls).try_for_each(|buffer| out.write_all(buffer))?;
            }
        }
        Ok(())
    }

    /// Its header, with a warning of what is lost in reading it.
    pub(crate) fn header(&self, options: &Options, notes: &mut Notes) -> Result<Row> {
        self.check_time_is_plain(options)?;
        let mut header = Row::default();
        header.start(0, true);
        for name in self.columns.iter().map(|&at| self.schema.field(at).name()) {
            header.push(if name == UNNAMED_INDEX { "time" } else { name }, CellKind::Text);
        }
        let others = self
            .schema
            .fields()
            .iter()
            .filter(|field| !is_read(field) && field.name() != UNNAMED_INDEX);
        let others: Vec<_> = others.map(|field| field.name()).collect();
        if !others.is_empty() {
            notes.warn(format!(
                "columns that hold no numbers, times or text are left out: {}",
                listed(others)
            ));
        }
        let arrays = self.batches.iter().flat_map(RecordBatch::columns);
        let mut times =
            arrays.filter_map(|array| array.as_primitive_opt::<TimestampNanosecondType>());
        if times.any(|times| times.iter().flatten().any(|nanos| nanos % 1000 != 0)) {
            notes.warn("times are kept to the microsecond, so their nanoseconds are left out");
        }
        Ok(header)
    }

    /// Frames often say when a row was fetched or issued too, and either might be taken for its time.
    fn check_time_is_plain(&self, options: &Options) -> Result<()> {
        let times = self.names_of(|kind| {
            matches!(kind, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64)
        });
        let plain = ["time", "timestamp", "datetime", "date"];
        if let [first, _, ..] = times[..]
            && options.time.is_none()
            && !plain.contains(&&*first.to_lowercase())
        {
            return Err(Error::File(format!(
                "several columns hold times: {}; give --time COL",
                listed(times)
            )));
        }
        Ok(())
    }

    fn names_of(&self, is_wanted: fn(&DataType) -> bool) -> Vec<&String> {
        self.schema
            .fields()
            .iter()
            .filter(|field| is_wanted(field.data_type()))
            .map(|field| field.name())
            .collect()
    }
}

fn is_read(field: &Field) -> bool {
    // Such an index only numbers the rows. An extension's numbers mean something else, as a period's do.
    let is_other = field.name() == UNNAMED_INDEX && field.data_type().is_integer()
        || field.extension_type_name().is_some();
    !is_other && cells_of(&*arrow_array::new_empty_array(field.data_type())).is_some()
}

impl Table for Frame {
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()> {
        let (mut row, mut line) = (Row::default(), 0);
        for batch in &self.batches {
            let arrays = self.columns.iter().map(|&at| batch.column(at));
            let columns: Vec<_> = arrays
                .filter_map(|array| {
                    Some((array.as_primitive_opt::<Float64Type>(), cells_of(array)?))
                })
                .collect();
            for index in 0..batch.num_rows() {
                line += 1;
                row.start(line, true);
                for (floats, cells) in &columns {
                    // Most cells are such, and the call costs more than the rest.
                    if let Some(floats) =
                        floats.filter(|it| it.is_valid(index) && it.value(index).is_finite())
                    {
                        row.push_typed(Typed::Number(floats.value(index)));
                        continue;
                    }
                    match cells(index) {
                        Cell::Text(text) => row.push(text, CellKind::Text),
                        Cell::Typed(value) => row.push_typed(value),
                        Cell::Spelt(text, kind) => row.push(&text, kind),
                    }
                }
                check_length(line, row.text_bytes())?;
                if line >= first_line && !visit(&row)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn twin(&self) -> Option<Box<dyn Table + Send>> {
        Some(Box::new(self.clone()))
    }

    fn lines(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }
}

/// There are none for a type that cannot be a cell.
fn cells_of(array: &dyn Array) -> Option<Cells<'_>> {
    let present: Cells<'_> = downcast_integer_array! {
        array => Box::new(|row| Cell::Typed(Typed::Whole(array.value(row).into()))),
        DataType::Null => Box::new(|_| BLANK),
        DataType::Boolean => Box::new(|row| Cell::Text(if array.as_boolean().value(row) { "true" } else { "false" })),
        DataType::Float64 => each::<Float64Type>(array, number),
        DataType::Float32 => each::<Float32Type>(array, shortest),
        DataType::Float16 => each::<Float16Type>(array, |value| number(value.to_f64())),
        DataType::Decimal128(_, 0) => each::<Decimal128Type>(array, |whole| Cell::Typed(Typed::Whole(whole))),
        DataType::Decimal128(..) => {
            let decimals = array.as_primitive::<Decimal128Type>();
            Box::new(|row| Cell::Spelt(decimals.value_as_string(row), CellKind::Number))
        }
        DataType::Timestamp(unit, zone) => {
            let is_utc = zone.is_some();
            match unit {
                TimeUnit::Second => times::<TimestampSecondType>(array, is_utc, DateTime::from_timestamp_secs),
                TimeUnit::Millisecond => times::<TimestampMillisecondType>(array, is_utc, DateTime::from_timestamp_millis),
                TimeUnit::Microsecond => times::<TimestampMicrosecondType>(array, is_utc, DateTime::from_timestamp_micros),
                TimeUnit::Nanosecond => times::<TimestampNanosecondType>(array, is_utc, |nanos| {
                    DateTime::from_timestamp_micros(nanos.div_euclid(1000))
                }),
            }
        }
        DataType::Date32 => times::<Date32Type>(array, false, |days| DateTime::from_timestamp_secs(i64::from(days) * 86_400)),
        DataType::Date64 => times::<Date64Type>(array, false, DateTime::from_timestamp_millis),
        DataType::Time32(TimeUnit::Second) => clocks::<Time32SecondType>(array),
        DataType::Time32(_) => clocks::<Time32MillisecondType>(array),
        DataType::Time64(TimeUnit::Microsecond) => clocks::<Time64MicrosecondType>(array),
        DataType::Time64(_) => clocks::<Time64NanosecondType>(array),
        DataType::Utf8 => Box::new(|row| Cell::Text(array.as_string::<i32>().value(row))),
        DataType::LargeUtf8 => Box::new(|row| Cell::Text(array.as_string::<i64>().value(row))),
        DataType::Utf8View => Box::new(|row| Cell::Text(array.as_string_view().value(row))),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = cells_of(dictionary.values())?;
            // With no values, every row is null.
            let keys = if dictionary.values().is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            Box::new(move |row| keys.get(row).map_or(BLANK, |&key| values(key)))
        }
        _ => return None,
    };
    Some(match array.nulls() {
        Some(nulls) => Box::new(move |row| if nulls.is_null(row) { BLANK } else { present(row) }),
        None => present,
    })
}

fn each<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    cell: impl Fn(T::Native) -> Cell<'a> + 'a,
) -> Cells<'a> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row| cell(values[row]))
}

fn number<'a>(value: f64) -> Cell<'a> {
    match value {
        _ if value.is_finite() => Cell::Typed(Typed::Number(value)),
        _ if value.is_nan() => BLANK,
        _ => Cell::Spelt(value.to_string(), CellKind::Text),
    }
}

/// The number that it was made from: 0.1, and not 0.10000000149.
fn shortest<'a>(value: f32) -> Cell<'a> {
    number(value.to_string().parse().unwrap_or(value.into()))
}

fn times<T: ArrowPrimitiveType>(
    array: &dyn Array,
    is_utc: bool,
    time: fn(T::Native) -> Option<DateTime<Utc>>,
) -> Cells<'_> {
    each::<T>(array, move |count| match time(count) {
        Some(time) => Cell::Typed(Typed::time(time, is_utc)),
        None => Cell::Spelt("a time outside the calendar".into(), CellKind::Time),
    })
}

fn clocks<T: ArrowTemporalType>(array: &dyn Array) -> Cells<'_>
where
    i64: From<T::Native>,
{
    let clocks = array.as_primitive::<T>();
    let text = |clock: NaiveTime| Cell::Spelt(clock.to_string(), CellKind::Time);
    Box::new(move |row| clocks.value_as_time(row).map_or(BLANK, text))
}
