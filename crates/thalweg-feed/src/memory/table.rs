use std::{
    collections::{BTreeSet, HashMap},
    convert::Infallible,
    ops::RangeInclusive,
};

use crate::{
    Push, Pushed,
    engine::{Admission, Burial, Content, Stage, State, UnitTable},
};

/// Stage, due time and number.
type Place = (Stage, i64, i64);

#[derive(Default)]
pub(super) struct MemoryTable {
    units: HashMap<i64, (State, Content)>,
    index: BTreeSet<Place>,
    keys: Lines,
    unique_keys: Lines,
    last_number: i64,
    pub(super) news: i64,
    /// The highest sequence of each.
    pub(super) senders: HashMap<String, i64>,
    pub(super) is_paused: bool,
}

/// The numbers of the units that have each key.
#[derive(Default)]
struct Lines(BTreeSet<(String, i64)>);

impl Lines {
    fn from(&self, key: &str, first: i64) -> impl DoubleEndedIterator<Item = i64> {
        self.0
            .range((key.to_owned(), first)..=(key.to_owned(), i64::MAX))
            .map(|(_, number)| *number)
    }

    fn add(&mut self, key: Option<String>, number: i64) {
        self.0.extend(key.map(|key| (key, number)));
    }

    fn remove(&mut self, key: Option<String>, number: i64) {
        if let Some(key) = key {
            self.0.remove(&(key, number));
        }
    }
}

impl MemoryTable {
    pub(super) fn push(&mut self, units: &[Push], now_ms: i64) -> Result<Vec<Pushed>, Infallible> {
        let has_key = |key: &str| Ok::<_, Infallible>(self.keys.from(key, 0).next().is_some());
        let waiting_with = |unique_key: &str| {
            let newest = self.unique_keys.from(unique_key, 0).next_back();
            Ok(newest.filter(|number| self.units[number].0.stage.is_waiting()))
        };
        let admission = Admission::of(units, now_ms, has_key, waiting_with)?;
        let first = self.last_number + 1;
        for (number, &(push, state)) in (first..).zip(&admission.new) {
            self.index.insert((state.stage, state.due_ms, number));
            self.keys.add(push.key.clone(), number);
            self.unique_keys.add(push.unique_key.clone(), number);
            self.units.insert(number, (state, push.clone().into()));
            self.last_number = number;
        }
        self.wake_claimants()?;
        Ok(admission.answer(|place| first + place as i64))
    }

    pub(super) fn count(&self, stage: Stage, due_ms: i64) -> Result<u64, Infallible> {
        Ok(self.index.range((stage, i64::MIN, 0)..=(stage, due_ms, i64::MAX)).count() as u64)
    }

    fn within(&self, places: RangeInclusive<Place>) -> impl Iterator<Item = (i64, State)> {
        self.index.range(places).map(|(_, _, number)| (*number, self.units[number].0))
    }
}

impl UnitTable for MemoryTable {
    type Error = Infallible;

    fn first(
        &mut self,
        stage: Stage,
        due_ms: RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, State)>, Infallible> {
        let places = (stage, *due_ms.start(), 0)..=(stage, *due_ms.end(), i64::MAX);
        Ok(self.within(places).take(limit).collect())
    }

    fn dead_after(&mut self, after: i64, limit: usize) -> Result<Vec<(i64, State)>, Infallible> {
        let places = (Stage::Dead, 0, after.saturating_add(1))..=(Stage::Dead, 0, i64::MAX);
        Ok(self.within(places).take(limit).collect())
    }

    fn state(&mut self, number: i64) -> Result<Option<State>, Infallible> {
        Ok(self.units.get(&number).map(|(state, _)| *state))
    }

    fn content(&mut self, number: i64) -> Result<Content, Infallible> {
        Ok(self.units[&number].1.clone())
    }

    fn next_of_key(&mut self, number: i64) -> Result<Option<(i64, State)>, Infallible> {
        let key = self.units[&number].1.key.as_ref();
        let next = key.and_then(|key| self.keys.from(key, number + 1).next());
        Ok(next.map(|next| (next, self.units[&next].0)))
    }

    fn is_paused(&self) -> bool {
        self.is_paused
    }

    fn save(
        &mut self,
        number: i64,
        state: State,
        burial: Option<Burial>,
    ) -> Result<(), Infallible> {
        if let Some((old, content)) = self.units.get_mut(&number) {
            self.index.remove(&(old.stage, old.due_ms, number));
            self.index.insert((state.stage, state.due_ms, number));
            self.keys.remove(content.key.take_if(|_| !state.has_key), number);
            content.burial = burial.or(content.burial.take());
            *old = state;
        }
        Ok(())
    }

    fn remove(&mut self, number: i64) -> Result<(), Infallible> {
        if let Some((state, content)) = self.units.remove(&number) {
            self.index.remove(&(state.stage, state.due_ms, number));
            self.keys.remove(content.key, number);
            self.unique_keys.remove(content.unique_key, number);
        }
        Ok(())
    }

    fn wake_claimants(&mut self) -> Result<(), Infallible> {
        self.news += 1;
        Ok(())
    }
}
