//! Who published which offset.
//!
//! Events are fanned out from the log, which does not record connections, and may show an event
//! before its publisher has heard the offset. So publishes are noted while in flight, and with a
//! tap live the fan-out waits for those that began before it read.

use std::{collections::VecDeque, mem, ops::Range, sync::Arc};

use futures::channel::oneshot;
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

/// It has a trace only if a tap was live.
type Origin = (Range<i64>, Arc<Sender>, Option<Trace>);

/// The fan-out's own list of appends, in the order of their offsets.
#[derive(Default)]
pub(crate) struct ByOffset {
    sorted: VecDeque<Origin>,
    /// Swapped with the publishers' list, so that neither is allocated again.
    spare: Vec<Origin>,
}

impl ByOffset {
    /// Offsets must be asked for in order.
    pub(crate) fn of(&mut self, offset: i64) -> Option<(&Sender, Trace)> {
        self.forget_through(offset - 1);
        let first = self.sorted.front().filter(|(offsets, ..)| offsets.start <= offset);
        first.map(|(_, sender, trace)| (&**sender, trace.clone().unwrap_or_default()))
    }

    pub(crate) fn forget_through(&mut self, offset: i64) {
        while self.sorted.pop_front_if(|(offsets, ..)| offsets.end <= offset + 1).is_some() {}
    }

    /// Adds the appends that publishers have noted since the last time.
    pub(crate) fn collect(&mut self, origins: &Origins) {
        mem::swap(&mut origins.0.lock().stored, &mut self.spare);
        // Publishers hear of their offsets in nearly the order that they were given.
        for origin in self.spare.drain(..) {
            let is_later = |(other, ..): &&Origin| other.start > origin.0.start;
            let later = self.sorted.iter().rev().take_while(is_later).count();
            self.sorted.insert(self.sorted.len() - later, origin);
        }
    }
}

#[derive(Default)]
pub(crate) struct Origins(Mutex<State>);

#[derive(Default)]
struct State {
    /// Rises each time that the fan-out begins to wait.
    round: u64,
    in_flight: usize,
    /// How many publishes of earlier rounds are in flight. Dropping `waiting` ends the wait.
    awaited: usize,
    waiting: Option<oneshot::Sender<()>>,
    stored: Vec<Origin>,
}

/// One publish, until it is dropped.
pub(crate) struct InFlight<'a> {
    origins: &'a Origins,
    round: u64,
    stored: Option<Origin>,
}

impl Origins {
    pub(crate) fn begin(&self) -> InFlight<'_> {
        let mut state = self.0.lock();
        state.in_flight += 1;
        InFlight { origins: self, round: state.round, stored: None }
    }

    /// Waits for the publishes that are in flight now.
    pub(crate) async fn landed(&self) {
        let (waiting, landed) = oneshot::channel();
        {
            let mut state = self.0.lock();
            (state.round, state.awaited) = (state.round + 1, state.in_flight);
            state.waiting = Some(waiting).filter(|_| state.awaited > 0);
        }
        _ = landed.await;
    }
}

impl InFlight<'_> {
    pub(crate) fn stored(
        mut self,
        offsets: &Range<i64>,
        sender: Arc<Sender>,
        trace: Option<Trace>,
    ) {
        self.stored = Some((offsets.clone(), sender, trace));
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let mut state = self.origins.0.lock();
        match (state.stored.last_mut(), self.stored.take()) {
            // With no tap, a busy publisher thus adds nothing to the list.
            (Some((before, last, None)), Some((offsets, sender, None)))
                if before.end == offsets.start && Arc::ptr_eq(last, &sender) =>
            {
                before.end = offsets.end;
            }
            (_, origin) => state.stored.extend(origin),
        }
        state.in_flight -= 1;
        if self.round < state.round {
            state.awaited -= 1;
            if state.awaited == 0 {
                state.waiting = None;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appends_are_merged_only_with_the_same_senders_last_and_keep_their_sender() {
        let [mill, weir] =
            ["mill", "weir"].map(|id| Arc::new(Sender { id: id.into(), station: None }));
        let origins = Origins::default();
        // Nobody on this bus published offset 5, and the last two publishers hear of theirs out of order.
        for (offsets, sender) in
            [(1..3, &mill), (3..4, &mill), (4..5, &weir), (7..8, &weir), (6..7, &mill)]
        {
            origins.begin().stored(&offsets, sender.clone(), None);
        }
        let mut by_offset = ByOffset::default();
        by_offset.collect(&origins);
        assert_eq!(by_offset.sorted.len(), 4);
        let sender_of =
            |offset| by_offset.of(offset).map_or("-".into(), |(sender, _)| sender.id.clone());
        assert_eq!(
            Vec::from_iter((1..=8).map(sender_of)).join(" "),
            "mill mill mill weir - mill weir -"
        );
    }
}
