use super::ConsumerRecord;
use crate::{Cutoff, Trim, Trimmed};

/// The events that a trim is after, consumers aside: those that meet both bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    /// The highest offset to go.
    pub through: i64,
    /// The first `created_at` to keep.
    pub created_before: i64,
}

impl Due {
    /// What `trim` is after at the second `now`.
    pub fn of(trim: &Trim, now: i64) -> Self {
        let everything = Self { through: i64::MAX, created_before: i64::MAX };
        match trim.cutoff {
            Cutoff::Through(through) => Self { through, ..everything },
            Cutoff::OlderThan(age) if age.is_zero() => everything,
            Cutoff::OlderThan(age) => {
                let seconds = i64::try_from(age.as_nanos().div_ceil(1_000_000_000));
                let created_before = now.saturating_sub(seconds.unwrap_or(i64::MAX));
                Self { created_before, ..everything }
            }
        }
    }
}

/// One trim as it goes from stream to stream: how far each may be cut, and what that costs consumers.
#[derive(Debug)]
pub struct Trimming {
    is_forced: bool,
    consumers: Vec<ConsumerRecord>,
    report: Trimmed,
}

impl Trimming {
    /// Begins `trim` in a log that has these consumers.
    pub fn new(trim: &Trim, consumers: Vec<ConsumerRecord>) -> Self {
        Self { is_forced: trim.force, consumers, report: Trimmed::default() }
    }

    /// The offset through which to trim a stream whose last due event is at `last_due`.
    pub fn limit(&mut self, stream: &str, last_due: i64) -> i64 {
        let mut through = last_due;
        if !self.is_forced {
            for consumer in self.consumers.iter().filter(|one| is_behind(one, stream, last_due)) {
                through = through.min(consumer.cursor.offset);
                self.report.held_by.insert(consumer.name.clone());
            }
        }
        through
    }

    /// The offsets of the consumers that a cut of `stream` through `floor` would pass.
    pub fn passed(&self, stream: &str, floor: i64) -> Vec<i64> {
        let passed = self.consumers.iter().filter(|one| is_behind(one, stream, floor));
        passed.map(|consumer| consumer.cursor.offset).collect()
    }

    /// Notes that `stream` loses `events` events, the last of them at `floor`. `unread` says how many
    /// of those lie after each of the [`passed`](Self::passed) offsets.
    pub fn cut(&mut self, stream: &str, floor: i64, events: u64, unread: &[i64]) {
        self.report.events += events;
        let passed = self.consumers.iter_mut().filter(|one| is_behind(one, stream, floor));
        for (consumer, &unread) in passed.zip(unread) {
            consumer.missed.events += unread;
            consumer.missed.through = consumer.missed.through.max(floor);
            *self.report.overtaken.entry(consumer.name.clone()).or_default() += unread as u64;
        }
    }

    /// The report, and the consumers whose records must be stored again.
    pub fn finish(mut self) -> (Trimmed, Vec<ConsumerRecord>) {
        self.consumers.retain(|consumer| self.report.overtaken.contains_key(&consumer.name));
        (self.report, self.consumers)
    }
}

fn is_behind(consumer: &ConsumerRecord, stream: &str, offset: i64) -> bool {
    consumer.cursor.offset < offset && consumer.pattern.matches(stream)
}
