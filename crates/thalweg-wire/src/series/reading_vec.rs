//! A [`ReadingVec`] as a list of [`Reading`]s.

use std::{fmt, ops::Index};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Reading;
use crate::ReadingVec;

impl ReadingVec {
    /// The reading at `index`, if there is one.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Reading> {
        (index < self.len()).then(|| self.at(index))
    }

    /// The reading at `index`, which must be one of its own.
    #[inline]
    pub fn at(&self, index: usize) -> Reading {
        let (time, replicate) = (self.time(index), self.id(index).1);
        let (value, qualifier) = (self.values[index], self.qualifier(index).cloned());
        Reading { time, replicate, value, qualifier }
    }

    /// The time of the reading at `index`.
    #[inline]
    pub fn time(&self, index: usize) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.micros[index]).unwrap_or(DateTime::<Utc>::MAX_UTC)
    }

    /// The first reading.
    pub fn first(&self) -> Option<Reading> {
        self.get(0)
    }

    /// The last reading.
    pub fn last(&self) -> Option<Reading> {
        self.get(self.len().checked_sub(1)?)
    }

    /// Each reading.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Reading> + ExactSizeIterator + Clone {
        (0..self.len()).map(|index| self.at(index))
    }

    /// A copy of all the readings.
    pub fn to_vec(&self) -> Vec<Reading> {
        self.iter().collect()
    }

    /// The same, kept beside the columns until they next change. Indexing uses it, as does a loop over a reference.
    pub fn as_slice(&self) -> &[Reading] {
        self.slice.get_or_init(|| self.to_vec())
    }

    /// Adds a reading at the end.
    #[inline]
    pub fn push(&mut self, Reading { time, replicate, value, qualifier }: Reading) {
        self.push_parts((time.timestamp_micros(), replicate), value, qualifier);
    }

    /// Keeps the readings that are wanted.
    pub fn retain(&mut self, is_wanted: impl FnMut(&Reading) -> bool) {
        *self = self.iter().filter(is_wanted).collect();
    }

    /// Lends the readings to `change` as a list, such as to sort them.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Vec<Reading>) -> T) -> T {
        let mut readings = std::mem::take(self).to_vec();
        let outcome = change(&mut readings);
        *self = readings.into();
        outcome
    }
}

impl Index<usize> for ReadingVec {
    type Output = Reading;

    fn index(&self, index: usize) -> &Reading {
        &self.as_slice()[index]
    }
}

impl IntoIterator for ReadingVec {
    type Item = Reading;
    type IntoIter = std::vec::IntoIter<Reading>;

    fn into_iter(self) -> Self::IntoIter {
        self.to_vec().into_iter()
    }
}

impl<'a> IntoIterator for &'a ReadingVec {
    type Item = &'a Reading;
    type IntoIter = std::slice::Iter<'a, Reading>;

    fn into_iter(self) -> Self::IntoIter {
        self.as_slice().iter()
    }
}

impl Extend<Reading> for ReadingVec {
    fn extend<I: IntoIterator<Item = Reading>>(&mut self, readings: I) {
        let readings = readings.into_iter();
        self.micros.reserve(readings.size_hint().0);
        self.values.reserve(readings.size_hint().0);
        readings.for_each(|reading| self.push(reading));
    }
}

impl FromIterator<Reading> for ReadingVec {
    fn from_iter<I: IntoIterator<Item = Reading>>(readings: I) -> Self {
        let mut all = Self::default();
        all.extend(readings);
        all
    }
}

impl From<Vec<Reading>> for ReadingVec {
    fn from(readings: Vec<Reading>) -> Self {
        readings.into_iter().collect()
    }
}

impl Serialize for ReadingVec {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for ReadingVec {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = ReadingVec;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of readings")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(
                self,
                mut items: A,
            ) -> Result<ReadingVec, A::Error> {
                std::iter::from_fn(|| items.next_element::<Reading>().transpose()).collect()
            }
        }

        from.deserialize_seq(Visitor)
    }
}
