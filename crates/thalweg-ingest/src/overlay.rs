//! From what the source says of a reading to what is shown. Nothing here does I/O.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};

use crate::{CorrectionRecord, Id, OUT_OF_RANGE, Reading, Version, track::standing_after};

/// The corrections and the valid range of one series. It is asked about readings in the order of time,
/// so that each costs only as much as there are corrections over it.
pub(crate) struct Overlay {
    /// Those that have not begun, the next one last.
    ahead: Vec<CorrectionRecord>,
    /// Those whose span holds the present instant, in the order in which they apply.
    open: Vec<CorrectionRecord>,
    valid: (f64, f64),
}

impl Overlay {
    pub(crate) fn new(mut corrections: Vec<CorrectionRecord>, valid: (f64, f64)) -> Self {
        corrections.sort_by_key(|record| Reverse(record.correction.span.from));
        Self { ahead: corrections, open: Vec::new(), valid }
    }

    /// Whether every reading is shown as the source has it.
    pub(crate) fn is_empty(&self) -> bool {
        self.ahead.is_empty()
            && self.open.is_empty()
            && self.valid == (f64::NEG_INFINITY, f64::INFINITY)
    }

    pub(crate) fn advance(&mut self, time: DateTime<Utc>) {
        let held = self.open.len();
        while let Some(record) = self.ahead.pop_if(|next| next.correction.span.from <= time) {
            self.open.push(record);
        }
        let has_grown = self.open.len() > held;
        self.open.retain(|record| time < record.correction.span.to);
        if has_grown {
            self.open.sort_by_cached_key(CorrectionRecord::number);
        }
    }

    /// The corrections over a reading, in the order in which they apply.
    pub(crate) fn over(&self, id: Id) -> impl DoubleEndedIterator<Item = &CorrectionRecord> {
        self.open.iter().filter(move |record| record.correction.covers(id))
    }

    pub(crate) fn show(&self, id: Id, raw: Option<&Reading>) -> Option<Reading> {
        let corrected = |beneath, record: &CorrectionRecord| record.correction.apply(id, beneath);
        let mut reading = self.over(id).fold(raw.cloned(), corrected)?;
        if !(self.valid.0..=self.valid.1).contains(&reading.value) {
            let own = reading.qualifier.map(|own| format!("{own} ")).unwrap_or_default();
            reading.qualifier = Some((own + OUT_OF_RANGE).into());
        }
        Some(reading)
    }

    /// The numbers of the corrections that the source contests at a reading with these versions.
    pub(crate) fn contested(&self, id: Id, raw: &[Version]) -> Vec<u64> {
        let now = standing_after(raw, u64::MAX);
        let mut numbers = Vec::new();
        for record @ CorrectionRecord { correction, confirmed_by, .. } in self.over(id).rev() {
            // A reading that comes later into a corrected period is corrected with the rest, and is no
            // news until it changes. One that comes where a person has entered a value is.
            let arrived =
                || raw.iter().find(|version| version.pass > *confirmed_by && version.has_stood());
            let seen = standing_after(raw, *confirmed_by)
                .or_else(|| Some(&arrived().filter(|_| correction.value.is_none())?.reading));
            let has_come_round = correction.apply(id, now.cloned()).as_ref() == now;
            if seen != now && !(correction.is_absolute() && has_come_round) {
                numbers.push(record.number());
            }
            // It hides those that were made before it.
            if correction.is_absolute() {
                break;
            }
        }
        numbers
    }
}
