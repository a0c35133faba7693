//! Who published which offset.
//!
//! Events are fanned out from the log, which does not record connections, and may show an event
//! before its publisher has heard the offset. So publishes are noted while in flight, and with a
//! tap live the fan-out waits for those that began before it read.

use std::{
    collections::{BTreeSet, VecDeque},
    ops::Range,
    sync::Arc,
};

use event_listener::Event;
use parking_lot::Mutex;
use thalweg_tap::{Facts, Trace};

#[derive(Debug)]
pub(crate) struct Sender {
    pub(crate) id: String,
    pub(crate) station: Option<String>,
}

impl Sender {
    pub(crate) fn sent<'a>(&'a self, facts: Facts<'a>) -> Facts<'a> {
        facts.from(&self.id, self.station.as_deref())
    }
}

/// Appends, in the order of their offsets.
#[derive(Default)]
pub(crate) struct ByOffset(VecDeque<(Range<i64>, Arc<Sender>, Trace)>);

impl ByOffset {
    /// Offsets must be asked for in order.
    pub(crate) fn of(&mut self, offset: i64) -> Option<(&Sender, Trace)> {
        while self.0.pop_front_if(|(offsets, ..)| offsets.end <= offset).is_some() {}
        let (_, sender, trace) = self.0.front().filter(|(offsets, ..)| offsets.start <= offset)?;
        Some((sender, trace.clone()))
    }
}

#[derive(Default)]
pub(crate) struct Origins {
    state: Mutex<State>,
    landed: Event,
}

#[derive(Default)]
struct State {
    begun: u64,
    in_flight: BTreeSet<u64>,
    stored: ByOffset,
}

/// One publish, until it is dropped.
pub(crate) struct InFlight<'a> {
    origins: &'a Origins,
    number: u64,
}

impl Origins {
    pub(crate) fn begin(&self) -> InFlight<'_> {
        let mut state = self.state.lock();
        state.begun += 1;
        let number = state.begun;
        state.in_flight.insert(number);
        InFlight { origins: self, number }
    }

    /// Waits for the publishes that are in flight now.
    pub(crate) async fn landed(&self) {
        let begun = self.state.lock().begun;
        loop {
            let landed = self.landed.listen();
            if self.state.lock().in_flight.first().is_none_or(|&oldest| oldest > begun) {
                return;
            }
            landed.await;
        }
    }

    /// Takes the origins of the events up to `offset`.
    pub(crate) fn take_through(&self, offset: i64) -> ByOffset {
        let stored = &mut self.state.lock().stored.0;
        let ended = stored.partition_point(|(offsets, ..)| offsets.end <= offset + 1);
        let mut taken: VecDeque<_> = stored.drain(..ended).collect();
        // An append may go on into the next page.
        taken.extend(stored.front().cloned());
        ByOffset(taken)
    }
}

impl InFlight<'_> {
    pub(crate) fn stored(self, offsets: &Range<i64>, sender: Arc<Sender>, trace: Trace) {
        let stored = &mut self.origins.state.lock().stored.0;
        // Publishers hear of their offsets in nearly the order that they were given.
        let later =
            stored.iter().rev().take_while(|(other, ..)| other.start > offsets.start).count();
        stored.insert(stored.len() - later, (offsets.clone(), sender, trace));
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.origins.state.lock().in_flight.remove(&self.number);
        self.origins.landed.notify(1);
    }
}
