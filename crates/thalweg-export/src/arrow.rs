//! An export in memory, as Arrow's columns.

use std::{collections::HashMap, sync::Arc};

use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray, builder::NullBufferBuilder,
};
use thalweg_formats::Zone;

use crate::{
    Error, Field,
    error::invalid,
    sink::{Kind, Sink, Table},
};

pub(crate) struct Columns(Vec<(String, Cells, NullBufferBuilder)>);

/// An absent value is NaN beneath its null, and an absent time the least there is, as NumPy has them.
enum Cells {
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
    pub(crate) fn new(table: &Table) -> Self {
        let cells = |kind| match kind {
            Kind::Value => Cells::Values(Vec::new()),
            Kind::Whole => Cells::Wholes(Vec::new()),
            Kind::Time => Cells::Times(Vec::new(), table.zone),
            Kind::Text => Cells::Texts(Texts::default()),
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
        let column = |(name, cells, mut nulls): (String, Cells, NullBufferBuilder)| {
            let nulls = nulls.finish();
            let array: ArrayRef = match cells {
                Cells::Values(values) => Arc::new(Float64Array::new(values.into(), nulls)),
                Cells::Wholes(wholes) => Arc::new(Int64Array::from(wholes)),
                Cells::Times(micros, zone) => Arc::new(
                    TimestampMicrosecondArray::new(micros.into(), nulls)
                        .with_timezone(name_of(zone)),
                ),
                Cells::Texts(Texts { keys, words, .. }) => Arc::new(DictionaryArray::new(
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

impl Texts {
    #[inline]
    fn push(&mut self, text: &str) {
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
        self.keys.push(key);
    }
}

impl Sink for Columns {
    fn row(&mut self, fields: &[Field<'_>]) -> Result<(), Error> {
        for ((_, cells, nulls), field) in self.0.iter_mut().zip(fields) {
            nulls.append(!matches!(field, Field::Absent));
            match (cells, *field) {
                (Cells::Values(values), Field::Value(value)) => values.push(value),
                (Cells::Values(values), _) => values.push(f64::NAN),
                (Cells::Wholes(wholes), Field::Whole(whole)) => wholes.push(whole),
                (Cells::Wholes(wholes), _) => wholes.push(0),
                (Cells::Times(micros, _), Field::Time(time)) => {
                    micros.push(time.timestamp_micros())
                }
                (Cells::Times(micros, _), Field::Local(time)) => {
                    micros.push(time.timestamp_micros())
                }
                (Cells::Times(micros, _), _) => micros.push(i64::MIN),
                (Cells::Texts(texts), Field::Text(text)) => texts.push(text),
                (Cells::Texts(texts), Field::Absent) => texts.keys.push(0),
                (Cells::Texts(texts), other) => texts.push(&other.to_string()),
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}
