use std::collections::{HashMap, HashSet};

use thalweg_wire::{check_name, limits};

use super::{Stage, State};
use crate::{Push, Pushed};

/// Refuses a feed's name or units that are not acceptable.
pub fn check_push(feed: &str, units: &[Push]) -> Result<(), thalweg_wire::Error> {
    check_name("feed name", feed)?;
    units.iter().try_for_each(Push::check)?;
    let bytes = units.iter().map(Push::bytes).sum();
    limits::check("the push", bytes, limits::MAX_APPEND_BYTES, "bytes")
}

/// The same, for [`Queue::push_once`](crate::Queue::push_once).
pub fn check_push_once(
    feed: &str,
    sender: &str,
    units: &[Push],
) -> Result<(), thalweg_wire::Error> {
    check_name("sender", sender).and_then(|()| check_push(feed, units))
}

/// What a push is to store.
#[derive(Debug)]
pub struct Admission<'a> {
    /// The units that are no duplicates, in order.
    pub new: Vec<(&'a Push, State)>,
    /// For each unit of the push, which unit stands for it, and whether that is another.
    answers: Vec<(Holder, bool)>,
}

#[derive(Clone, Copy, Debug)]
enum Holder {
    Stored(i64),
    /// By its place in `new`.
    New(usize),
}

impl<'a> Admission<'a> {
    /// `has_key` says whether the feed has any unit with a key. `waiting_with` gives the number of its newest
    /// unit with a unique key, if that [is waiting](Stage::is_waiting).
    pub fn of<E>(
        units: &'a [Push],
        now_ms: i64,
        has_key: impl Fn(&str) -> Result<bool, E>,
        waiting_with: impl Fn(&str) -> Result<Option<i64>, E>,
    ) -> Result<Self, E> {
        let mut admission = Self { new: Vec::new(), answers: Vec::new() };
        let mut keys = HashSet::new();
        let mut unique_keys = HashMap::new();
        for push in units {
            let itself = Holder::New(admission.new.len());
            if let Some(unique_key) = &push.unique_key {
                let original = match unique_keys.get(unique_key) {
                    Some(earlier) => Some(*earlier),
                    None => waiting_with(unique_key)?.map(Holder::Stored),
                };
                if let Some(original) = original {
                    admission.answers.push((original, true));
                    continue;
                }
                unique_keys.insert(unique_key, itself);
            }
            let mut state = State::pushed(now_ms, push);
            if let Some(key) = &push.key
                && (!keys.insert(key) || has_key(key)?)
            {
                // Its delay runs meanwhile.
                let due_ms = if state.stage == Stage::Delayed { state.due_ms } else { 0 };
                state = State { stage: Stage::Blocked, due_ms, ..state };
            }
            admission.answers.push((itself, false));
            admission.new.push((push, state));
        }
        Ok(admission)
    }

    /// The answer to the push, given the number that each of the `new` units got.
    pub fn answer(self, number_of: impl Fn(usize) -> i64) -> Vec<Pushed> {
        let pushed = |(holder, is_duplicate)| match holder {
            Holder::Stored(number) => Pushed { number, is_duplicate },
            Holder::New(place) => Pushed { number: number_of(place), is_duplicate },
        };
        self.answers.into_iter().map(pushed).collect()
    }
}
