//! Comparing what is stored with what was sent. Nothing here does I/O.

use std::{cmp::Ordering, ops::Range};

use chrono::{DateTime, Utc};

use crate::{Counts, Difference, Payload, Reading, SeriesReport, Span, Version, digest::Digest};

/// The edits that make one series agree with a payload.
///
/// It is fed the stored readings in order, so they need never all be in memory.
pub(crate) struct Plan<'a> {
    pub(crate) payload: &'a Payload,
    pub(crate) counts: Counts,
    /// Readings that differ from those stored and are not applied: they are within the tolerance,
    /// or there is no window.
    pub(crate) passed_over: u64,
    tolerance: f64,
    /// The first sent reading not yet accounted for.
    next: usize,
    /// The dropped instants not yet passed.
    dropped: &'a [DateTime<Utc>],
    steps: Vec<Step>,
}

/// Sent readings are held by index, so a first load is one step however large.
enum Step {
    Add(Range<usize>),
    Change(Version, usize),
    Withdraw(Version),
}

/// What happens to one reading.
#[derive(Clone, Copy)]
pub(crate) enum Edit<'a> {
    Add(&'a Reading),
    Change(&'a Version, &'a Reading),
    Withdraw(&'a Version),
}

impl<'a> Plan<'a> {
    /// `payload` must be normalised.
    pub(crate) fn new(payload: &'a Payload, tolerance: f64) -> Self {
        let dropped = payload.window.as_ref().map_or(&[][..], |window| &window.dropped_times);
        let (counts, steps) = (Counts::default(), Vec::new());
        Self { payload, counts, passed_over: 0, tolerance, next: 0, dropped, steps }
    }

    /// The first sent reading that no stored one has reached.
    pub(crate) fn pending(&self) -> Option<&'a Reading> {
        self.payload.readings.get(self.next)
    }

    /// Takes the next stored reading inside the window.
    #[inline]
    pub(crate) fn compare(&mut self, stored: Version) {
        let id = stored.reading.id();
        let mut order = self.pending().map(|sent| sent.id().cmp(&id));
        if order == Some(Ordering::Less) {
            let earlier = self.payload.readings[self.next..].iter().take_while(|r| r.id() < id);
            self.add(earlier.count());
            order = self.pending().map(|sent| sent.id().cmp(&id));
        }
        if order == Some(Ordering::Equal) { self.sent_again(stored) } else { self.not_sent(stored) }
    }

    /// Ends the plan once every stored reading has been compared.
    pub(crate) fn finish(&mut self) {
        self.add(self.payload.readings.len() - self.next);
    }

    fn add(&mut self, count: usize) {
        if count > 0 {
            self.steps.push(Step::Add(self.next..self.next + count));
            self.counts.new += count as u64;
            self.next += count;
        }
    }

    #[inline]
    fn sent_again(&mut self, stored: Version) {
        let (old, new) = (&stored.reading, &self.payload.readings[self.next]);
        if old.value == new.value && old.qualifier == new.qualifier {
            self.counts.unchanged += 1;
        } else if self.payload.window.is_none() || self.tolerates(old, new) {
            self.counts.unchanged += 1;
            self.passed_over += 1;
        } else {
            self.counts.changed += 1;
            self.steps.push(Step::Change(stored, self.next));
        }
        self.next += 1;
    }

    fn tolerates(&self, old: &Reading, new: &Reading) -> bool {
        // In binary, 1.2 - 1.1 is just below 0.1. As written it is not, and must count as a change.
        let rounding = 2.0 * f64::EPSILON * old.value.abs().max(new.value.abs());
        old.qualifier == new.qualifier && (new.value - old.value).abs() + rounding < self.tolerance
    }

    fn not_sent(&mut self, stored: Version) {
        if self.payload.window.is_none() {
            return;
        }
        let time = stored.reading.time;
        self.dropped = &self.dropped[self.dropped.partition_point(|&dropped| dropped < time)..];
        if self.dropped.first() == Some(&time) {
            self.counts.retained += 1;
        } else {
            self.counts.withdrawn += 1;
            self.steps.push(Step::Withdraw(stored));
        }
    }

    /// Whether the window will hold exactly what was sent, so that its digest may be kept.
    pub(crate) fn is_clean(&self) -> bool {
        let window = self.payload.window.as_ref();
        self.passed_over == 0 && window.is_none_or(|window| window.dropped_times.is_empty())
    }

    /// The edits, in the order of time.
    pub(crate) fn edits(&self) -> impl DoubleEndedIterator<Item = Edit<'_>> {
        let sent = &self.payload.readings;
        self.steps.iter().flat_map(move |step| {
            let (added, other) = match step {
                Step::Add(range) => (&sent[range.clone()], None),
                Step::Change(old, index) => (&[][..], Some(Edit::Change(old, &sent[*index]))),
                Step::Withdraw(old) => (&[][..], Some(Edit::Withdraw(old))),
            };
            added.iter().map(Edit::Add).chain(other)
        })
    }

    pub(crate) fn touched(&self) -> Option<Span> {
        Some(Span::covering(self.edits().next()?.time(), self.edits().next_back()?.time()))
    }

    pub(crate) fn report(&self, max_differences: usize) -> SeriesReport {
        let sent = &self.payload.readings;
        let changes = self.steps.iter().rev().filter_map(|step| match step {
            Step::Change(old, index) => Some((old, &sent[*index])),
            _ => None,
        });
        let distance = |(old, new): &(&Version, &Reading)| (new.value - old.reading.value).abs();
        let largest = changes.max_by(|a, b| distance(a).total_cmp(&distance(b)));
        SeriesReport {
            name: self.payload.name.clone(),
            counts: self.counts,
            touched: self.touched(),
            largest_change: largest.map(|(old, new)| Edit::Change(old, new).into()),
            differences: self.edits().take(max_differences).map(Difference::from).collect(),
        }
    }

    /// Feeds `digest` all that the plan would do.
    pub(crate) fn hash(&self, digest: &mut Digest) {
        digest.text(&self.payload.name).number(self.counts.touched());
        for edit in self.edits() {
            match edit {
                Edit::Add(new) | Edit::Change(_, new) => digest.number(1).reading(new),
                Edit::Withdraw(old) => digest.number(0).reading(&old.reading),
            };
        }
    }
}

impl Edit<'_> {
    fn time(self) -> DateTime<Utc> {
        match self {
            Edit::Add(new) | Edit::Change(_, new) => new.time,
            Edit::Withdraw(old) => old.reading.time,
        }
    }
}

impl From<Edit<'_>> for Difference {
    fn from(edit: Edit<'_>) -> Self {
        match edit {
            Edit::Add(new) => Self::New { new: new.clone() },
            Edit::Change(old, new) => Self::Changed { old: old.reading.clone(), new: new.clone() },
            Edit::Withdraw(old) => Self::Withdrawn { old: old.reading.clone() },
        }
    }
}
