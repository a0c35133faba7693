use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    convert::Infallible,
    fmt,
    ops::RangeInclusive,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use event_listener::Event;
use parking_lot::Mutex;

use crate::{
    Claim, Claimed, DeadLetter, DeadLetters, Depth, FeedError, Push, Queue, Ticket, Unit, Verdict,
    engine::{self, Burial, Stage, State, UnitTable},
};

/// A [`Queue`] in memory, with the key `memory`. Clones share one queue.
#[derive(Clone)]
pub struct MemoryQueue {
    feeds: Arc<Mutex<BTreeMap<String, MemoryTable>>>,
    changed: Arc<Event>,
    now: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

impl MemoryQueue {
    /// An empty queue on the system's clock.
    pub fn new() -> Self {
        Self::with_clock(SystemTime::now)
    }

    /// An empty queue that asks `now` for the time.
    pub fn with_clock(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { feeds: Arc::default(), changed: Arc::default(), now: Arc::new(now) }
    }

    /// Runs `work` on a feed, which is an empty one if nothing was ever pushed to it.
    fn on<T>(
        &self,
        feed: &str,
        work: impl FnOnce(&mut MemoryTable, i64) -> Result<T, Infallible>,
    ) -> T {
        let (mut feeds, mut unknown) = (self.feeds.lock(), MemoryTable::default());
        let table = feeds.get_mut(feed).unwrap_or(&mut unknown);
        let now_ms =
            (self.now)().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64);
        let news = table.news;
        let Ok(done) = work(table, now_ms);
        if table.news != news {
            self.changed.notify(usize::MAX);
        }
        done
    }
}

impl Default for MemoryQueue {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryQueue").finish_non_exhaustive()
    }
}

#[async_trait]
impl Queue for MemoryQueue {
    fn backend(&self) -> &str {
        "memory"
    }

    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<(), FeedError> {
        engine::check_push(feed, &units)?;
        if !units.is_empty() {
            self.feeds.lock().entry(feed.to_owned()).or_default();
            self.on(feed, |table, now_ms| {
                units
                    .into_iter()
                    .for_each(|push| table.add(push.unit, State::pushed(now_ms, push.delay)));
                table.wake_claimants()
            });
        }
        Ok(())
    }

    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        Ok(self.on(feed, |table, now_ms| {
            engine::claim(table, &claim, now_ms)
                .map(|claimed| Claimed { news: table.news, ..claimed })
        }))
    }

    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        Ok(self.on(feed, |table, now_ms| engine::settle(table, &verdicts, now_ms)))
    }

    async fn wait_for_news(&self, feed: &str, news: i64) -> Result<(), FeedError> {
        loop {
            let changed = self.changed.listen();
            if self.on(feed, |table, _| Ok(table.news > news)) {
                return Ok(());
            }
            changed.await;
        }
    }

    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        Ok(self.on(feed, |table, now_ms| {
            engine::depth(now_ms, |stage, due_ms| table.count(stage, due_ms))
        }))
    }

    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        Ok(self.feeds.lock().keys().cloned().collect())
    }

    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        Ok(self.on(feed, |table, _| engine::dead_letters(table, after, limit)))
    }

    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self.on(feed, |table, _| engine::redrive(table, &which)))
    }

    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        Ok(self.on(feed, |table, _| engine::purge(table, &which)))
    }
}

/// Stage, due time and number.
type Place = (Stage, i64, i64);

#[derive(Default)]
struct MemoryTable {
    units: HashMap<i64, (State, Unit, Option<Burial>)>,
    index: BTreeSet<Place>,
    last_number: i64,
    news: i64,
}

impl MemoryTable {
    fn add(&mut self, unit: Unit, state: State) {
        self.last_number += 1;
        self.index.insert((state.stage, state.due_ms, self.last_number));
        self.units.insert(self.last_number, (state, unit, None));
    }

    fn count(&self, stage: Stage, due_ms: i64) -> Result<u64, Infallible> {
        Ok(self.index.range((stage, 0, 0)..=(stage, due_ms, i64::MAX)).count() as u64)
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
        due_ms: i64,
        limit: usize,
    ) -> Result<Vec<(i64, State)>, Infallible> {
        Ok(self.within((stage, 0, 0)..=(stage, due_ms, i64::MAX)).take(limit).collect())
    }

    fn dead_after(&mut self, after: i64, limit: usize) -> Result<Vec<(i64, State)>, Infallible> {
        let places = (Stage::Dead, 0, after.saturating_add(1))..=(Stage::Dead, 0, i64::MAX);
        Ok(self.within(places).take(limit).collect())
    }

    fn state(&mut self, number: i64) -> Result<Option<State>, Infallible> {
        Ok(self.units.get(&number).map(|(state, ..)| *state))
    }

    fn unit(&mut self, number: i64) -> Result<(Unit, Option<Burial>), Infallible> {
        let (_, unit, burial) = &self.units[&number];
        Ok((unit.clone(), burial.clone()))
    }

    fn save(
        &mut self,
        number: i64,
        state: State,
        burial: Option<Burial>,
    ) -> Result<(), Infallible> {
        if let Some((old, _, old_burial)) = self.units.get_mut(&number) {
            self.index.remove(&(old.stage, old.due_ms, number));
            self.index.insert((state.stage, state.due_ms, number));
            (*old, *old_burial) = (state, burial.or(old_burial.take()));
        }
        Ok(())
    }

    fn remove(&mut self, number: i64) -> Result<(), Infallible> {
        if let Some((state, ..)) = self.units.remove(&number) {
            self.index.remove(&(state.stage, state.due_ms, number));
        }
        Ok(())
    }

    fn wake_claimants(&mut self) -> Result<(), Infallible> {
        self.news += 1;
        Ok(())
    }
}
