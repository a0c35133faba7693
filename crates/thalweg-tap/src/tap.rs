use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use crossbeam_queue::ArrayQueue;
use event_listener::Event;
use serde::{Deserialize, Serialize};
use thalweg_wire::{Outcome, Pattern, TapMessage};

use crate::{Facts, Hook, Trace};

/// Which messages a tap is about. By default, all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Filter {
    /// The subjects, if not all.
    pub subject: Option<Pattern>,
    /// The outcomes, or none for all.
    pub outcomes: Vec<Outcome>,
    /// The station that sent or took them, if not any.
    pub station: Option<String>,
}

impl Filter {
    /// Only those whose subject matches.
    pub fn subject(self, pattern: Pattern) -> Self {
        Self { subject: Some(pattern), ..self }
    }

    /// Only those with this outcome, or another that is given likewise.
    pub fn outcome(mut self, outcome: Outcome) -> Self {
        self.outcomes.push(outcome);
        self
    }

    /// Only those that this station sent or is known to have taken.
    pub fn station(self, station: impl Into<String>) -> Self {
        Self { station: Some(station.into()), ..self }
    }

    pub(crate) fn passes(&self, facts: &Facts<'_>, trace: &Trace) -> bool {
        self.subject.as_ref().is_none_or(|pattern| pattern.matches(facts.subject))
            && (self.outcomes.is_empty() || self.outcomes.contains(&facts.outcome))
            && self.station.as_ref().is_none_or(|station| {
                facts.station == Some(station) || trace.stations().contains(station)
            })
    }
}

/// What has passed a tap's filter since it was last drained. Each such message is counted in one
/// batch, in one of three ways: kept, sampled out, or dropped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TapBatch {
    /// Those that were kept, oldest first.
    pub messages: Vec<TapMessage>,
    /// One in this many was kept. It is above 1 when the batch before would not have fitted.
    pub one_in: u64,
    /// How many were passed over by that sampling.
    pub sampled_out: u64,
    /// How many were to be kept, but found the ring full.
    pub dropped: u64,
}

impl Default for TapBatch {
    /// A batch that accounts for nothing.
    fn default() -> Self {
        Self { messages: Vec::new(), one_in: 1, sampled_out: 0, dropped: 0 }
    }
}

impl TapBatch {
    /// How many messages it accounts for.
    pub fn seen(&self) -> u64 {
        self.messages.len() as u64 + self.sampled_out + self.dropped
    }
}

#[derive(Debug)]
pub(crate) struct Ring {
    pub(crate) filter: Filter,
    messages: ArrayQueue<TapMessage>,
    one_in: AtomicU64,
    offered: AtomicU64,
    sampled_out: AtomicU64,
    dropped: AtomicU64,
    kept: Event,
}

impl Ring {
    pub(crate) fn new(filter: Filter, capacity: usize) -> Self {
        let (offered, sampled_out, dropped, kept) = Default::default();
        Self {
            filter,
            messages: ArrayQueue::new(capacity),
            one_in: AtomicU64::new(1),
            offered,
            sampled_out,
            dropped,
            kept,
        }
    }

    /// The message is built only if there is room for it.
    pub(crate) fn offer(&self, message: impl FnOnce() -> TapMessage) {
        if !self.offered.fetch_add(1, Relaxed).is_multiple_of(self.one_in.load(Relaxed)) {
            self.sampled_out.fetch_add(1, Relaxed);
        } else if self.messages.is_full() || self.messages.push(message()).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
        self.kept.notify(1);
    }
}

/// A live view of a [`Hook`], which ends when this is dropped.
#[derive(Debug)]
pub struct Tap {
    pub(crate) hook: Hook,
    pub(crate) ring: Arc<Ring>,
}

impl Tap {
    /// Takes what has come since the last batch, which may be nothing.
    pub fn drain(&mut self) -> TapBatch {
        let ring = &self.ring;
        let batch = TapBatch {
            messages: std::iter::from_fn(|| ring.messages.pop())
                .take(ring.messages.capacity())
                .collect(),
            one_in: ring.one_in.load(Relaxed),
            sampled_out: ring.sampled_out.swap(0, Relaxed),
            dropped: ring.dropped.swap(0, Relaxed),
        };
        // The rate stays the same between drains, so that a batch has one. As many again would now
        // fit.
        ring.one_in.store(batch.seen().div_ceil(ring.messages.capacity() as u64).max(1), Relaxed);
        ring.offered.store(0, Relaxed);
        batch
    }

    /// Waits for a batch that accounts for at least one message.
    pub async fn next(&mut self) -> TapBatch {
        loop {
            let kept = self.ring.kept.listen();
            match self.drain() {
                batch if batch.seen() > 0 => return batch,
                _ => kept.await,
            }
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.hook.change(|rings| rings.retain(|ring| !Arc::ptr_eq(ring, &self.ring)));
    }
}
