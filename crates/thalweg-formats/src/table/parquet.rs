//! A Parquet file as a table. Its header is line 1, and its first row line 2.

use std::{
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
};

use chrono::{DateTime, NaiveTime, TimeDelta};
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit},
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
    schema::types::{Type, TypePtr},
};
use thalweg_wire::limits::MAX_FILE_BYTES;

use super::{
    CellKind, Row, Table,
    typed::{Typed, UNNAMED_INDEX},
};
use crate::{
    Error,
    bytes::{Spool, too_large},
    error::Result,
    text::check_length,
};

pub(crate) struct Parquet {
    file: SerializedFileReader<File>,
    /// Those that hold one value in each row.
    columns: Vec<TypePtr>,
    /// The names of the others.
    pub(crate) nested: Vec<String>,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::File(format!(
        "the Parquet file is damaged, cut short or of a kind that is not read: {cause}"
    ))
}

/// The library panics at some kinds of damage.
fn guarded<T>(work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| damaged("it cannot be decoded"))?
        .map_err(damaged)
}

impl Parquet {
    pub(crate) fn open(file: Spool) -> Result<Self> {
        let file = file.into_file()?;
        let file = guarded(|| SerializedFileReader::new(file))?;
        let about = file.metadata();
        let sizes = about.row_groups().iter().map(|group| group.total_byte_size().unsigned_abs());
        if sizes.fold(0, u64::saturating_add) > MAX_FILE_BYTES {
            return Err(too_large().into());
        }
        let is_flat = |column: &TypePtr| {
            column.is_primitive()
                && column.get_basic_info().repetition() != parquet::basic::Repetition::REPEATED
        };
        let (mut columns, nested): (Vec<_>, Vec<_>) =
            about.file_metadata().schema().get_fields().iter().cloned().partition(is_flat);
        // Such an index of plain integers only numbers the rows.
        columns.retain(|column| {
            let is_plain = matches!(
                column.get_basic_info().logical_type_ref(),
                None | Some(LogicalType::Integer(_))
            );
            column.name() != UNNAMED_INDEX
                || !is_plain
                || column.get_physical_type() == parquet::basic::Type::INT96
        });
        let nested = nested.iter().map(|column| column.name().to_owned()).collect();
        Ok(Self { file, columns, nested })
    }

    pub(crate) fn header(&self) -> Row {
        let mut header = Row::default();
        header.start(1, true);
        for column in &self.columns {
            let name = if column.name() == UNNAMED_INDEX { "time" } else { column.name() };
            header.push(name, CellKind::Text);
        }
        header
    }
}

impl Table for Parquet {
    fn scan(&mut self, first_line: u64, visit: &mut dyn FnMut(&Row) -> Result<bool>) -> Result<()> {
        let name = self.file.metadata().file_metadata().schema().name();
        let flat = Type::group_type_builder(name).with_fields(self.columns.clone()).build();
        let mut records = guarded(|| self.file.get_row_iter(Some(flat?)))?;
        let (mut row, mut left) = (Row::default(), MAX_FILE_BYTES);
        for line in 2.. {
            let Some(record) = guarded(|| records.next().transpose())? else { break };
            row.start(line, true);
            for ((_, field), column) in record.get_column_iter().zip(&self.columns) {
                let (text, kind) = text_of(field, column);
                // A few bytes can stand for a long run of long texts, so they are held to the limits
                // that they would meet if they were written out.
                check_length(line, row.text.len() + text.len())?;
                left = left.checked_sub(text.len() as u64 + 1).ok_or_else(too_large)?;
                row.push(&text, kind);
            }
            if line >= first_line && !visit(&row)? {
                break;
            }
        }
        Ok(())
    }

    fn lines(&self) -> u64 {
        self.file.metadata().file_metadata().num_rows().unsigned_abs() + 1
    }
}

fn text_of(field: &Field, column: &Type) -> (String, CellKind) {
    let number = |text: String| (text, CellKind::Number);
    let about = column.get_basic_info();
    // Older writers have only the kind of timestamp that is in UTC, or one that does not say.
    let (is_utc, is_nanos) = match about.logical_type_ref() {
        Some(LogicalType::Timestamp(kind)) => {
            (kind.is_adjusted_to_u_t_c, kind.unit == TimeUnit::NANOS)
        }
        _ => (about.converted_type() != ConvertedType::NONE, false),
    };
    let is_clock = matches!(about.logical_type_ref(), Some(LogicalType::Time(_)));
    let clock =
        |since_midnight: TimeDelta| ((NaiveTime::MIN + since_midnight).to_string(), CellKind::Time);
    let time = match *field {
        Field::Null => return (String::new(), CellKind::Text),
        Field::Str(ref text) => return (text.clone(), CellKind::Text),
        Field::Bytes(ref bytes) => {
            return (String::from_utf8_lossy(bytes.data()).into(), CellKind::Text);
        }
        Field::Bool(value) => return (value.to_string(), CellKind::Text),
        Field::Double(value) if value.is_nan() => return (String::new(), CellKind::Text),
        Field::Float(value) if value.is_nan() => return (String::new(), CellKind::Text),
        Field::Double(value) => return number(value.to_string()),
        Field::Float(value) => return number(value.to_string()),
        Field::TimeMillis(millis) => return clock(TimeDelta::milliseconds(millis.into())),
        Field::TimeMicros(micros) => return clock(TimeDelta::microseconds(micros)),
        Field::Long(nanos) if is_clock => return clock(TimeDelta::nanoseconds(nanos)),
        Field::Date(days) => {
            let date = DateTime::from_timestamp(i64::from(days) * 86_400, 0);
            return (
                date.map_or(format!("day {days}"), |date| date.date_naive().to_string()),
                CellKind::Time,
            );
        }
        Field::TimestampMillis(millis) => DateTime::from_timestamp_millis(millis),
        Field::TimestampMicros(micros) => DateTime::from_timestamp_micros(micros),
        Field::Long(nanos) if is_nanos => Some(DateTime::from_timestamp_nanos(nanos)),
        ref other => return number(other.to_string()),
    };
    match time.map(|time| Typed::time(time, is_utc)) {
        Some(time) => (time.text(), time.kind()),
        None => ("a time outside the calendar".to_owned(), CellKind::Time),
    }
}
