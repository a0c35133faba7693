//! A source as plain maps, worked out from the beginning each time.

use std::collections::BTreeMap;

use thalweg::ingest::Counts;

pub(super) const SERIES: usize = 3;

/// A series by its place, an hour and a replicate.
pub(super) type Key = (usize, i64, u32);
pub(super) type Value = (i64, Option<String>);
pub(super) type State = BTreeMap<Key, Value>;

#[derive(Clone, Debug)]
pub(super) struct Download {
    pub(super) window: Option<(i64, i64)>,
    pub(super) readings: State,
    /// The series and the hour of each cell that would not decode.
    pub(super) dropped: Vec<(usize, i64)>,
}

impl Download {
    /// The state after it, its counts, and whether a guard objects.
    pub(super) fn apply(&self, before: &State) -> (State, Counts, bool) {
        let mut after = before.clone();
        let mut counts = [Counts::default(); SERIES];
        let mut held = [0; SERIES];
        for key @ &(series, hour, _) in before.keys() {
            let is_inside = self.window.is_some_and(|(from, to)| (from..to).contains(&hour));
            held[series] += u64::from(is_inside);
            if !is_inside || self.readings.contains_key(key) {
                continue;
            } else if self.dropped.contains(&(series, hour)) {
                counts[series].retained += 1;
            } else {
                counts[series].withdrawn += 1;
                after.remove(key);
            }
        }
        for (key, value) in &self.readings {
            match before.get(key) {
                None => counts[key.0].new += 1,
                Some(old) if old != value && self.window.is_some() => counts[key.0].changed += 1,
                Some(_) => {
                    counts[key.0].unchanged += 1;
                    continue;
                }
            }
            after.insert(*key, value.clone());
        }
        let total: Counts = counts.into_iter().sum();
        let loses = |lost: u64, held: u64| lost >= 5 && lost * 100 > held * 15;
        let objects = |series: usize| {
            let is_empty = !self.readings.keys().any(|key| key.0 == series);
            is_empty && held[series] > 0 || loses(counts[series].withdrawn, held[series])
        };
        (after, total, (0..SERIES).any(objects) || loses(total.withdrawn, held.iter().sum()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Effect {
    Value(i64),
    Withdraw,
    Offset(i64),
    Qualify,
}

pub(super) struct Fix {
    pub(super) series: usize,
    pub(super) hours: (i64, i64),
    pub(super) effect: Effect,
    pub(super) pass: u64,
    pub(super) is_dropped: bool,
    /// What the source said when a person last looked, and the first that it has said of later readings.
    pub(super) seen: State,
}

impl Fix {
    pub(super) fn covers(&self, &(series, hour, replicate): &Key) -> bool {
        let is_for_one = matches!(self.effect, Effect::Value(_));
        series == self.series
            && (self.hours.0..self.hours.1).contains(&hour)
            && !(is_for_one && replicate > 0)
    }

    fn is_absolute(&self) -> bool {
        matches!(self.effect, Effect::Value(_) | Effect::Withdraw)
    }

    fn apply(&self, beneath: Option<Value>) -> Option<Value> {
        match self.effect {
            Effect::Value(value) => Some((value, beneath.and_then(|(_, qualifier)| qualifier))),
            Effect::Withdraw => None,
            Effect::Offset(offset) => beneath.map(|(value, qualifier)| (value + offset, qualifier)),
            Effect::Qualify => beneath.map(|(value, _)| (value, Some("E".into()))),
        }
    }
}

#[derive(Default)]
pub(super) struct Pass {
    pub(super) number: u64,
    /// What the source said in it. `None` withdraws.
    pub(super) said: BTreeMap<Key, Option<Value>>,
    pub(super) is_of_source: bool,
    pub(super) takes_back: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Model {
    pub(super) passes: Vec<Pass>,
    pub(super) fixes: Vec<Fix>,
    pub(super) greatest_valid: [Option<i64>; SERIES],
}

pub(super) fn keys() -> impl Iterator<Item = Key> {
    (0..SERIES).flat_map(|series| (0..9).flat_map(move |hour| [0, 1].map(|n| (series, hour, n))))
}

impl Model {
    pub(super) fn counts(&self, number: u64) -> bool {
        !self
            .passes
            .iter()
            .any(|later| later.takes_back.contains(&number) && self.counts(later.number))
    }

    pub(super) fn raw(&self) -> State {
        let counting = self.passes.iter().filter(|pass| self.counts(pass.number));
        let last: BTreeMap<_, _> = counting.flat_map(|pass| pass.said.clone()).collect();
        last.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    fn over(&self, key: Key) -> impl DoubleEndedIterator<Item = (usize, &Fix)> {
        self.fixes.iter().enumerate().filter(move |(_, fix)| !fix.is_dropped && fix.covers(&key))
    }

    pub(super) fn shown(&self) -> State {
        let raw = self.raw();
        let show = |key: Key| {
            let (value, own) =
                self.over(key).fold(raw.get(&key).cloned(), |old, (_, fix)| fix.apply(old))?;
            let flag = self.greatest_valid[key.0]
                .filter(|&most| value > most)
                .map(|_| "out-of-range".to_owned());
            let qualifier = own.into_iter().chain(flag).reduce(|own, flag| format!("{own} {flag}"));
            Some((key, (value, qualifier)))
        };
        keys().filter_map(show).collect()
    }

    /// How many readings contest each correction. It is asked after every pass.
    pub(super) fn contested(&mut self) -> Vec<u64> {
        let raw = self.raw();
        for fix in self.fixes.iter_mut().filter(|fix| !matches!(fix.effect, Effect::Value(_))) {
            for (key, value) in &raw {
                fix.seen.entry(*key).or_insert(value.clone());
            }
        }
        let mut counts = vec![0; self.fixes.len()];
        for key in keys() {
            let now = raw.get(&key);
            for (index, fix) in self.over(key).rev() {
                let agrees = fix.is_absolute() && fix.apply(now.cloned()).as_ref() == now;
                counts[index] += u64::from(fix.seen.get(&key) != now && !agrees);
                if fix.is_absolute() {
                    break;
                }
            }
        }
        counts
    }
}
