//! An export in memory, as Arrow's columns.

use std::{collections::HashMap, iter::repeat_n, sync::Arc};

use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray, builder::NullBufferBuilder,
};
use thalweg_formats::Zone;

use crate::{
    Error, Field,
    error::invalid,
    sink::{Cells, Kind, Sink, Table},
};

pub(crate) struct Columns(Vec<(String, Filled, NullBufferBuilder)>);

/// An absent value is NaN beneath its null, and an absent time the least there is, as NumPy has them.
enum Filled {
    Values(Vec<f64>),
    /// Only a replicate is ever absent, and then it is 0.
    Wholes(Vec<i64>),
    Times(Vec<i64>, Zone),
    Texts(Texts),
}

/// Texts as a dictionary, since a few names fill whole columns.
#[derive(Default)]
struct Texts {
    keys: Vec<i32>,
    words: Vec<String>,
    known: HashMap<String, i32>,
}

impl Columns {
    pub(crate) fn new(table: &Table, rows: usize) -> Self {
        let cells = |kind| match kind {
            Kind::Value => Filled::Values(Vec::with_capacity(rows)),
            Kind::Whole => Filled::Wholes(Vec::new()),
            Kind::Time => Filled::Times(Vec::with_capacity(rows), table.zone),
            Kind::Text => Filled::Texts(Texts::default()),
        };
        Self(
            table
                .columns
                .iter()
                .map(|one| (one.name.clone(), cells(one.kind), NullBufferBuilder::new(0)))
                .collect(),
        )
    }

    pub(crate) fn into_batch(self) -> Result<RecordBatch, Error> {
        let column = |(name, cells, mut nulls): (String, Filled, NullBufferBuilder)| {
            let nulls = nulls.finish();
            let array: ArrayRef = match cells {
                Filled::Values(values) => Arc::new(Float64Array::new(values.into(), nulls)),
                Filled::Wholes(wholes) => Arc::new(Int64Array::from(wholes)),
                Filled::Times(micros, zone) => Arc::new(
                    TimestampMicrosecondArray::new(micros.into(), nulls)
                        .with_timezone(name_of(zone)),
                ),
                Filled::Texts(Texts { keys, words, .. }) => Arc::new(DictionaryArray::new(
                    Int32Array::new(keys.into(), nulls),
                    Arc::new(StringArray::from(words)),
                )),
            };
            (name, array, true)
        };
        RecordBatch::try_from_iter_with_nullable(self.0.into_iter().map(column)).map_err(invalid)
    }
}

/// polars takes an offset only in whole hours. The instants are the same under any name.
fn name_of(zone: Zone) -> String {
    Some(zone.to_string())
        .filter(|name| !name.contains(':') || name.ends_with(":00"))
        .unwrap_or("UTC".into())
}

impl Filled {
    fn repeat(&mut self, field: Field<'_>, count: usize) {
        match (self, field) {
            (Self::Values(values), Field::Value(value)) => values.extend(repeat_n(value, count)),
            (Self::Values(values), _) => values.extend(repeat_n(f64::NAN, count)),
            (Self::Wholes(wholes), Field::Whole(whole)) => wholes.extend(repeat_n(whole, count)),
            (Self::Wholes(wholes), _) => wholes.extend(repeat_n(0, count)),
            (Self::Times(micros, _), Field::Time(time)) => {
                micros.extend(repeat_n(time.timestamp_micros(), count))
            }
            (Self::Times(micros, _), Field::Local(time)) => {
                micros.extend(repeat_n(time.timestamp_micros(), count))
            }
            (Self::Times(micros, _), _) => micros.extend(repeat_n(i64::MIN, count)),
            (Self::Texts(texts), Field::Text(text)) => texts.repeat(text, count),
            (Self::Texts(texts), Field::Absent) => texts.keys.extend(repeat_n(0, count)),
            (Self::Texts(texts), other) => texts.repeat(&other.to_string(), count),
        }
    }
}

impl Texts {
    fn repeat(&mut self, text: &str, count: usize) {
        // Most repeat the one above.
        let above = self
            .keys
            .last()
            .filter(|&&key| self.words.get(key as usize).is_some_and(|word| word == text));
        let key = above.or_else(|| self.known.get(text)).copied().unwrap_or_else(|| {
            self.known.insert(text.to_owned(), self.words.len() as i32);
            self.words.push(text.to_owned());
            self.words.len() as i32 - 1
        });
        self.keys.extend(repeat_n(key, count));
    }
}

impl Sink for Columns {
    fn row(&mut self, fields: &[Field<'_>]) -> Result<(), Error> {
        self.rows(1, &Vec::from_iter(fields.iter().copied().map(Cells::Same)))
    }

    fn rows(&mut self, count: usize, columns: &[Cells<'_>]) -> Result<(), Error> {
        for ((_, filled, nulls), cells) in self.0.iter_mut().zip(columns) {
            match cells {
                Cells::Same(Field::Absent) => nulls.append_n_nulls(count),
                _ => nulls.append_n_non_nulls(count),
            }
            match (filled, *cells) {
                (Filled::Values(values), Cells::Values(more)) => values.extend_from_slice(more),
                (Filled::Times(micros, _), Cells::Times(more, _)) => micros.extend_from_slice(more),
                (filled, Cells::Same(field)) => filled.repeat(field, count),
                _ => return Err(invalid("a column was given cells of another kind")),
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}
