//! Summing up a series by periods.

use std::{collections::BTreeSet, fmt, str::FromStr, sync::Arc};

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize};
use thalweg_wire::limits::MAX_NAME_BYTES;

use crate::{Error, Reading, Span, error::rejected};

/// What is taken of the readings in a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stat {
    /// Their mean, in which each counts the same however they are spaced.
    Mean,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Their sum.
    Sum,
    /// How many there are.
    Count,
    /// The earliest.
    First,
    /// The latest.
    Last,
}

const WORDS: [(Stat, &str); 7] = [
    (Stat::Mean, "mean"),
    (Stat::Min, "min"),
    (Stat::Max, "max"),
    (Stat::Sum, "sum"),
    (Stat::Count, "count"),
    (Stat::First, "first"),
    (Stat::Last, "last"),
];

impl fmt::Display for Stat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(WORDS[*self as usize].1)
    }
}

impl FromStr for Stat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let found = WORDS.iter().find(|(_, word)| word.eq_ignore_ascii_case(text));
        let words = || WORDS.map(|(_, word)| word).join(", ");
        found
            .map(|(stat, _)| *stat)
            .ok_or_else(|| rejected(format!("{text:?} is not one of: {}", words())))
    }
}

/// One reading for each period that has at least `min_count`, at the period's start. It has the qualifiers
/// of all of them, so that provisional or censored values do not come out looking final.
pub fn summarise<'a>(
    readings: BoxStream<'a, Result<Reading, Error>>,
    period_of: impl Fn(DateTime<Utc>) -> Span + Send + 'a,
    stat: Stat,
    min_count: u64,
) -> BoxStream<'a, Result<Reading, Error>> {
    let mut open: Option<Period> = None;
    // Only the next reading shows that a period is whole, so one more step follows the last.
    let steps = readings.map_ok(Some).chain(futures::stream::iter([Ok(None)]));
    let results = steps.try_filter_map(move |reading| {
        let is_over =
            |period: &mut Period| reading.as_ref().is_none_or(|next| next.time >= period.span.to);
        let ended = open.take_if(is_over).filter(|period| period.count >= min_count);
        if let Some(reading) = reading {
            open.get_or_insert_with(|| Period::new(period_of(reading.time))).add(stat, reading);
        }
        std::future::ready(ended.map(|period| period.result(stat)).transpose())
    });
    results.boxed()
}

struct Period {
    span: Span,
    count: u64,
    value: f64,
    /// What rounding has dropped from a sum, by Neumaier's method.
    lost: f64,
    qualifiers: BTreeSet<Arc<str>>,
}

impl Period {
    fn new(span: Span) -> Self {
        Self { span, count: 0, value: 0.0, lost: 0.0, qualifiers: BTreeSet::new() }
    }

    fn add(&mut self, stat: Stat, Reading { value, qualifier, .. }: Reading) {
        self.value = match stat {
            _ if self.count == 0 => value,
            Stat::Mean | Stat::Sum => {
                let sum = self.value + value;
                let (larger, smaller) = match self.value.abs() >= value.abs() {
                    true => (self.value, value),
                    false => (value, self.value),
                };
                self.lost += larger - sum + smaller;
                sum
            }
            Stat::Min => self.value.min(value),
            Stat::Max => self.value.max(value),
            Stat::Last => value,
            Stat::First | Stat::Count => self.value,
        };
        self.count += 1;
        // More than this would not fit in the result's qualifier anyway.
        if self.qualifiers.len() < MAX_NAME_BYTES {
            self.qualifiers.extend(qualifier);
        }
    }

    fn result(self, stat: Stat) -> Result<Reading, Error> {
        let value = match stat {
            Stat::Mean => (self.value + self.lost) / self.count as f64,
            Stat::Count => self.count as f64,
            _ => self.value + self.lost,
        };
        if !value.is_finite() {
            return Err(rejected(format!(
                "the sum of the readings in {} is too large a number",
                self.span
            )));
        }
        let mut reading = Reading::new(self.span.from, value);
        reading.qualifier = joined_qualifiers(self.qualifiers.iter());
        Ok(reading)
    }
}

/// The qualifier of a result that comes of readings with these: each of their words once, in order. A `<` or
/// a `>` becomes `censored`, since the result need not lie on that side.
#[doc(hidden)]
pub fn joined_qualifiers<'a>(all: impl Iterator<Item = &'a Arc<str>>) -> Option<Arc<str>> {
    let words = all.flat_map(|qualifier| qualifier.split_whitespace());
    let words: BTreeSet<_> =
        words.map(|word| if word.starts_with(['<', '>']) { "censored" } else { word }).collect();
    let text = Vec::from_iter(words).join(" ");
    Some(text[..text.floor_char_boundary(MAX_NAME_BYTES)].into()).filter(|_| !text.is_empty())
}
