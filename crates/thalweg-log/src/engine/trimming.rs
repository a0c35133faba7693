use super::ConsumerRecord;
use crate::{Cutoff, Trim, Trimmed};

/// The events that a trim is after, pins aside: those that meet both bounds.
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

/// The consumers that a trim must not pass.
#[derive(Debug)]
pub struct Pins(Vec<ConsumerRecord>);

impl Pins {
    /// Picks them from all consumers.
    pub fn of(trim: &Trim, consumers: impl IntoIterator<Item = ConsumerRecord>) -> Self {
        Self(consumers.into_iter().filter(|consumer| consumer.pinned && !trim.force).collect())
    }

    /// The offset through which to trim a stream whose last due event is at `last_due`.
    /// Those who hold it back are noted in `report`.
    pub fn limit(&self, stream: &str, last_due: i64, report: &mut Trimmed) -> i64 {
        let mut through = last_due;
        for pin in &self.0 {
            if pin.pattern.matches(stream) && pin.cursor.offset < last_due {
                through = through.min(pin.cursor.offset);
                report.held_by.insert(pin.name.clone());
            }
        }
        through
    }
}
