//! Comparing what is stored with what was sent. Nothing here does I/O.

use std::ops::Range;

use chrono::{DateTime, Utc};

use crate::{
    Counts, Difference, Id, Payload, Reading, ReadingVec, SeriesReport, Span, Version,
    digest::Digest,
};

/// The edits that make one series agree with a payload.
///
/// It is fed the stored readings in order, so they need never all be in memory.
pub(crate) struct Plan<'a> {
    pub(crate) payload: &'a Payload,
    pub(crate) counts: Counts,
    /// Readings that differ from those stored and are not applied: they are within the tolerance,
    /// or there is no window.
    pub(crate) passed_over: u64,
    /// Of the unchanged readings, those that are zero, as most of a rain gauge's are.
    pub(crate) zeros: u64,
    /// Each unbroken run of stored readings that are withdrawn.
    pub(crate) lost_runs: Vec<Run>,
    tolerance: f64,
    withdraws: bool,
    /// Whether the last stored reading was withdrawn.
    is_in_run: bool,
    /// The first sent reading not yet accounted for.
    next: usize,
    /// The dropped instants not yet passed.
    dropped: &'a [DateTime<Utc>],
    pub(crate) steps: Vec<Step>,
}

pub(crate) struct Run {
    pub(crate) first: DateTime<Utc>,
    pub(crate) last: DateTime<Utc>,
    pub(crate) readings: u64,
}

/// New readings are held by index, so a first load is one step however large.
pub(crate) enum Step {
    Add(Range<usize>),
    Change(Version, Reading),
    Withdraw(Version),
}

/// What happens to one reading.
pub(crate) enum Edit<'a> {
    Add(Reading),
    Change(&'a Version, &'a Reading),
    Withdraw(&'a Version),
}

impl<'a> Plan<'a> {
    /// `payload` must be normalised. Unless it `withdraws`, what is not sent is retained.
    pub(crate) fn new(payload: &'a Payload, tolerance: f64, withdraws: bool) -> Self {
        Self {
            payload,
            counts: Counts::default(),
            passed_over: 0,
            zeros: 0,
            lost_runs: Vec::new(),
            tolerance,
            withdraws,
            is_in_run: false,
            next: 0,
            dropped: payload.window.as_ref().map_or(&[][..], |window| &window.dropped_times),
            steps: Vec::new(),
        }
    }

    /// The first sent reading that no stored one has reached.
    pub(crate) fn pending(&self) -> Option<Reading> {
        self.payload.readings.get(self.next)
    }

    /// Takes the stored readings from `from` on that are the very next ones sent, as most are. Returns how many.
    pub(crate) fn pass_equal(&mut self, stored: &ReadingVec, from: usize) -> usize {
        let run = stored.equal_run(from, &self.payload.readings, self.next);
        self.counts.unchanged += run as u64;
        self.zeros +=
            stored.values()[from..from + run].iter().filter(|value| **value == 0.0).count() as u64;
        self.next += run;
        self.is_in_run &= run == 0;
        run
    }

    /// Takes the next stored reading inside the window.
    #[inline]
    pub(crate) fn compare(&mut self, stored: Version) {
        let sent = &self.payload.readings;
        let id = (stored.reading.time.timestamp_micros(), stored.reading.replicate);
        self.add((self.next..sent.len()).take_while(|&index| sent.id(index) < id).count());
        match self.next < sent.len() && sent.id(self.next) == id {
            true => self.sent_again(stored),
            false => self.not_sent(stored),
        }
    }

    /// Ends the plan once every stored reading has been compared.
    pub(crate) fn finish(&mut self) {
        self.add(self.payload.readings.len() - self.next);
    }

    fn add(&mut self, count: usize) {
        if count > 0 {
            self.steps.push(Step::Add(self.next..self.next + count));
            self.counts.new += count as u64;
            self.is_in_run = false;
            self.next += count;
        }
    }

    #[inline]
    fn sent_again(&mut self, stored: Version) {
        let (old, new) = (&stored.reading, self.payload.readings.at(self.next));
        if old.value == new.value && old.qualifier == new.qualifier {
            self.counts.unchanged += 1;
            self.zeros += u64::from(old.value == 0.0);
        } else if self.payload.window.is_none() || self.tolerates(old, &new) {
            self.counts.unchanged += 1;
            self.passed_over += 1;
        } else {
            self.counts.changed += 1;
            self.steps.push(Step::Change(stored, new));
        }
        self.next += 1;
        self.is_in_run = false;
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
        if !self.withdraws || self.dropped.first() == Some(&time) {
            self.counts.retained += 1;
            return;
        }
        self.counts.withdrawn += 1;
        self.steps.push(Step::Withdraw(stored));
        match self.lost_runs.last_mut().filter(|_| self.is_in_run) {
            Some(run) => (run.last, run.readings) = (time, run.readings + 1),
            None => self.lost_runs.push(Run { first: time, last: time, readings: 1 }),
        }
        self.is_in_run = true;
    }

    /// Whether the window will hold exactly what was sent, so that its digest may be kept.
    pub(crate) fn is_clean(&self) -> bool {
        let window = self.payload.window.as_ref();
        self.passed_over + self.counts.retained == 0
            && window.is_none_or(|window| window.dropped_times.is_empty())
    }

    /// The edits, in the order of time.
    pub(crate) fn edits(&self) -> impl DoubleEndedIterator<Item = Edit<'_>> {
        let sent = &self.payload.readings;
        self.steps.iter().flat_map(move |step| {
            let (added, other) = match step {
                Step::Add(range) => (range.clone(), None),
                Step::Change(old, new) => (0..0, Some(Edit::Change(old, new))),
                Step::Withdraw(old) => (0..0, Some(Edit::Withdraw(old))),
            };
            added.map(|index| Edit::Add(sent.at(index))).chain(other)
        })
    }

    /// Each changed reading, before and after.
    pub(crate) fn changes(&self) -> impl DoubleEndedIterator<Item = (&Reading, &Reading)> {
        self.steps.iter().filter_map(|step| match step {
            Step::Change(old, new) => Some((&old.reading, new)),
            _ => None,
        })
    }

    pub(crate) fn touched(&self) -> Option<Span> {
        Some(Span::covering(self.edits().next()?.id().0, self.edits().next_back()?.id().0))
    }

    pub(crate) fn report(&self, max_differences: usize) -> SeriesReport {
        let distance = |(old, new): &(&Reading, &Reading)| (new.value - old.value).abs();
        let largest = self.changes().rev().max_by(|a, b| distance(a).total_cmp(&distance(b)));
        let mut room = self.counts.gravest(max_differences);
        let listed = room.touched() as usize;
        let differences = self.edits().map(Difference::from).filter(|one| room.take(one));
        SeriesReport {
            name: self.payload.name.clone(),
            counts: self.counts,
            touched: self.touched(),
            largest_change: largest
                .and_then(|(old, new)| Difference::between(Some(old), Some(new))),
            differences: differences.take(listed).collect(),
        }
    }

    /// Feeds `digest` all that the plan would do, and the versions that it would do it to.
    pub(crate) fn hash(&self, digest: &mut Digest) {
        digest.text(&self.payload.name).number(self.counts.touched());
        for edit in self.edits() {
            match edit {
                Edit::Add(new) => digest.number(0).reading(&new),
                Edit::Change(old, new) => digest.number(1).number(old.pass).reading(new),
                Edit::Withdraw(old) => digest.number(2).number(old.pass).reading(&old.reading),
            };
        }
    }
}

impl<'a> Edit<'a> {
    pub(crate) fn id(&self) -> Id {
        match self {
            Edit::Add(new) => new.id(),
            Edit::Change(old, _) | Edit::Withdraw(old) => old.reading.id(),
        }
    }

    /// The reading that it does away with.
    pub(crate) fn superseded(&self) -> Option<&'a Reading> {
        match self {
            Edit::Add(_) => None,
            Edit::Change(old, _) | Edit::Withdraw(old) => Some(&old.reading),
        }
    }

    /// The reading that it leaves.
    pub(crate) fn result(self) -> Option<Reading> {
        match self {
            Edit::Add(new) => Some(new),
            Edit::Change(_, new) => Some(new.clone()),
            Edit::Withdraw(_) => None,
        }
    }
}

impl From<Edit<'_>> for Difference {
    fn from(edit: Edit<'_>) -> Self {
        match edit {
            Edit::Add(new) => Self::New { new },
            Edit::Change(old, new) => Self::Changed { old: old.reading.clone(), new: new.clone() },
            Edit::Withdraw(old) => Self::Withdrawn { old: old.reading.clone() },
        }
    }
}
