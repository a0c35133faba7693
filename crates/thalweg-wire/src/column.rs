use std::{collections::TryReserveError, ops::Range};

/// A list that takes no room while its items are all the same, as a series' replicates and qualifiers mostly are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Column<T> {
    len: usize,
    same: T,
    /// Empty until an item differs.
    each: Vec<T>,
}

impl<T: Clone + PartialEq> Column<T> {
    /// The one item that it repeats, unless it may have others.
    #[inline]
    pub(crate) fn same(&self) -> Option<&T> {
        self.each.is_empty().then_some(&self.same)
    }

    /// Each item at least once.
    pub(crate) fn items(&self) -> &[T] {
        self.same().map_or(&self.each, std::slice::from_ref)
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &T {
        self.each.get(index).unwrap_or(&self.same)
    }

    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        if self.each.is_empty() {
            return self.repeat(item, 1);
        }
        self.each.push(item);
        self.len += 1;
    }

    #[inline]
    pub(crate) fn repeat(&mut self, item: T, times: usize) {
        if self.len == 0 {
            self.same = item;
        } else if times > 0 && !(self.each.is_empty() && item == self.same) {
            self.spell_out();
            self.each.resize(self.len + times, item);
        }
        self.len += times;
    }

    pub(crate) fn extend_from(&mut self, other: &Self, range: Range<usize>) {
        match other.same() {
            Some(same) => self.repeat(same.clone(), range.len()),
            None => other.each[range].iter().for_each(|item| self.push(item.clone())),
        }
    }

    pub(crate) fn try_reserve(&mut self, more: usize) -> Result<(), TryReserveError> {
        self.each.try_reserve(if self.each.is_empty() { 0 } else { more })
    }

    #[cold]
    fn spell_out(&mut self) {
        self.each.resize(self.len, self.same.clone());
    }
}
