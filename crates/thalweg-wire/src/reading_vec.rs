use std::{collections::TryReserveError, fmt, ops::Range, sync::Arc};

use crate::column::Column;

/// A list of readings, kept as columns. Most take 16 bytes, where a `Reading` takes 40.
///
/// Times are cut to the microsecond. It is made from a `Vec<Reading>` or collected from an iterator, and its JSON
/// is that of such a list.
#[derive(Clone, Default)]
pub struct ReadingVec {
    pub(crate) micros: Vec<i64>,
    pub(crate) values: Vec<f64>,
    pub(crate) replicates: Column<u32>,
    pub(crate) qualifiers: Column<Option<Arc<str>>>,
    /// Made when someone first borrows a reading. Every change empties it.
    #[cfg(feature = "series")]
    pub(crate) slice: std::sync::OnceLock<Vec<crate::series::Reading>>,
}

impl ReadingVec {
    /// How many readings it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.micros.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.micros.is_empty()
    }

    /// The times, in microseconds since 1970.
    #[inline]
    pub fn micros(&self) -> &[i64] {
        &self.micros
    }

    /// The values.
    #[inline]
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The time and the replicate of a reading, by which readings are ordered.
    #[inline]
    pub fn id(&self, index: usize) -> (i64, u32) {
        (self.micros[index], *self.replicates.get(index))
    }

    /// The qualifier of a reading.
    #[inline]
    pub fn qualifier(&self, index: usize) -> Option<&Arc<str>> {
        self.qualifiers.get(index).as_ref()
    }

    /// Each qualifier that it has, at least once.
    pub fn qualifiers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.qualifiers.items().iter().flatten().filter(|_| !self.is_empty())
    }

    /// Whether each reading comes after the one before.
    pub fn is_in_order(&self) -> bool {
        self.micros.is_sorted_by(|earlier, later| earlier < later)
            || (1..self.len()).all(|index| self.id(index - 1) < self.id(index))
    }

    /// How many readings come before `id`, if they are in order.
    #[doc(hidden)]
    pub fn place_of(&self, id: (i64, u32)) -> usize {
        partition_point(self.len(), |index| self.id(index) < id)
    }

    /// How many readings from `from` on are equal, one for one, to those of `other` from `other_from` on.
    #[doc(hidden)]
    pub fn equal_run(&self, from: usize, other: &Self, other_from: usize) -> usize {
        let times = self.micros[from..].iter().zip(&other.micros[other_from..]);
        let values = self.values[from..].iter().zip(&other.values[other_from..]);
        let run = times.zip(values).take_while(|((a, b), (x, y))| a == b && x == y);
        let [own, others] = [self, other].map(|it| it.replicates.same().zip(it.qualifiers.same()));
        if own.is_some() && own == others {
            return run.count();
        }
        let has_same_rest = |&(step, _): &(usize, _)| {
            let (own, others) = (from + step, other_from + step);
            self.id(own) == other.id(others) && self.qualifier(own) == other.qualifier(others)
        };
        run.enumerate().take_while(has_same_rest).count()
    }

    /// How many of the readings in `range` have the replicate and the qualifier of the first, with no other between.
    #[doc(hidden)]
    pub fn like_run(&self, range: Range<usize>) -> usize {
        if self.replicates.same().and(self.qualifiers.same()).is_some() {
            return range.len();
        }
        let rest = |index| (self.replicates.get(index), self.qualifiers.get(index));
        range.clone().take_while(|&index| rest(index) == rest(range.start)).count()
    }

    /// Adds a reading by its parts.
    #[inline]
    pub fn push_parts(&mut self, id: (i64, u32), value: f64, qualifier: Option<Arc<str>>) {
        self.forget_slice();
        self.micros.push(id.0);
        self.replicates.push(id.1);
        self.values.push(value);
        self.qualifiers.push(qualifier);
    }

    /// Adds some of the readings of `other`.
    pub fn extend_from(&mut self, other: &Self, range: Range<usize>) {
        self.forget_slice();
        self.micros.extend_from_slice(&other.micros[range.clone()]);
        self.values.extend_from_slice(&other.values[range.clone()]);
        self.replicates.extend_from(&other.replicates, range.clone());
        self.qualifiers.extend_from(&other.qualifiers, range);
    }

    /// Makes every replicate 0.
    #[doc(hidden)]
    pub fn clear_replicates(&mut self) {
        self.forget_slice();
        self.replicates = Column::default();
        self.replicates.repeat(0, self.len());
    }

    /// Makes room for `more` readings like those that it has, or says that there is none.
    pub fn try_reserve(&mut self, more: usize) -> Result<(), TryReserveError> {
        self.micros.try_reserve(more)?;
        self.values.try_reserve(more)?;
        self.replicates.try_reserve(more)?;
        self.qualifiers.try_reserve(more)
    }

    #[inline]
    pub(crate) fn forget_slice(&mut self) {
        #[cfg(feature = "series")]
        self.slice.take();
    }
}

/// The first index below `len` for which `is_before` fails, given that it holds for none after that.
pub(crate) fn partition_point(len: usize, mut is_before: impl FnMut(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) { low = middle + 1 } else { high = middle }
    }
    low
}

impl PartialEq for ReadingVec {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.equal_run(0, other, 0) == self.len()
    }
}

impl fmt::Debug for ReadingVec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = |index| (self.id(index), self.values[index], self.qualifier(index));
        f.debug_list().entries((0..self.len()).map(parts)).finish()
    }
}
