//! Which routes may have something to copy.
//!
//! A look at a route costs several reads. So new events are read once, for all routes, and only those
//! that they match are looked at.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use thalweg_log::{Cursor, Error, Pattern, Read};
use thalweg_store::Store;
use thalweg_wire::RESERVED_PREFIX;

use crate::{Action, Route, RouteList, copying::PASSED_OVER, routes::consumer_of};

/// About how many events can be read for the cost of one look at a route.
const EVENTS_PER_LOOK: i64 = 100;
const PAGE_BYTES: usize = 256 << 10;

pub(crate) struct Agenda {
    feeds: Pattern,
    stored: RouteList,
    /// The routes that lead, or may divert, into `feeds`.
    routes: BTreeMap<String, Route>,
    due: BTreeSet<String>,
    /// How far events have been matched against the routes.
    seen: Option<Cursor>,
    /// The head when every route was last made due.
    swept_at: i64,
    /// Where the consumers of idle routes were last found, by the consumer's name.
    resting: HashMap<String, Cursor>,
}

impl Agenda {
    pub(crate) fn new(feeds: Pattern) -> Self {
        Self {
            feeds,
            stored: RouteList::default(),
            routes: BTreeMap::new(),
            due: BTreeSet::new(),
            seen: None,
            swept_at: 0,
            resting: HashMap::new(),
        }
    }

    /// The routes to look at now. Each must be [put back](Self::make_due) unless it is caught up.
    pub(crate) fn take_due(&mut self) -> Vec<Route> {
        let due = std::mem::take(&mut self.due);
        due.iter().filter_map(|name| self.routes.get(name).cloned()).collect()
    }

    pub(crate) fn scheduled(&self) -> Vec<Route> {
        self.routes.values().filter(|route| route.schedule.is_some()).cloned().collect()
    }

    pub(crate) fn make_due(&mut self, route: &str) {
        self.look_again_later(route);
        self.due.insert(route.to_owned());
    }

    /// Makes a route due at the next [`note_places`](Self::note_places), wherever it is then.
    pub(crate) fn look_again_later(&mut self, route: &str) {
        self.resting.remove(&consumer_of(route));
    }

    /// Takes up the routes that were added or changed.
    pub(crate) async fn note_routes(&mut self, store: &dyn Store) -> Result<(), Error> {
        if !self.stored.refresh(store).await? {
            return Ok(());
        }
        let leads_to_ours = |route: &&Route| {
            let diverts = route.rules.iter().any(
                |rule| matches!(&rule.action, Action::Divert(feed) if self.feeds.matches(feed)),
            );
            diverts || self.feeds.matches(&route.feed)
        };
        let ours = self.stored.routes.iter().filter(leads_to_ours);
        let ours: BTreeMap<_, _> = ours.map(|route| (route.name.clone(), route.clone())).collect();
        let changed = ours.iter().filter(|(name, route)| self.routes.get(*name) != Some(route));
        self.due.extend(changed.map(|(name, _)| name.clone()));
        self.routes = ours;
        Ok(())
    }

    /// Takes up the routes whose consumers have moved. No event tells of a reset.
    pub(crate) async fn note_places(&mut self, store: &dyn Store) -> Result<(), Error> {
        let consumers = store.consumer_records(&Pattern::prefix(&consumer_of(""))?).await?;
        let now: HashMap<_, _> = consumers.into_iter().map(|one| (one.name, one.cursor)).collect();
        for name in self.routes.keys() {
            let consumer = consumer_of(name);
            if !self.resting.contains_key(&consumer)
                || self.resting.get(&consumer) != now.get(&consumer)
            {
                self.due.insert(name.clone());
            }
        }
        self.resting = now;
        Ok(())
    }

    /// Takes up the routes that new events match, and returns the offset up to which that is done.
    pub(crate) async fn note_events(&mut self, store: &dyn Store) -> Result<i64, Error> {
        let cost_of_a_sweep = EVENTS_PER_LOOK * self.routes.len() as i64;
        let wants_reserved = self.routes.values().any(|route| {
            let stem = route.pattern.stem();
            stem.starts_with(RESERVED_PREFIX) || RESERVED_PREFIX.starts_with(stem)
        });
        let read = Read::new(Pattern::all()).max_bytes(PAGE_BYTES).skip_reserved(!wants_reserved);
        while let Some(seen) = self.seen.take()
            && !self.routes.is_empty()
            // After a trim or a restore it cannot be told which routes had events, so all are looked at.
            && let Ok(page) = store.read(read.clone().start(seen)).await
            && page.head - page.next.offset <= cost_of_a_sweep
            // An idle route is looked at now and then, so that its place keeps up with the log.
            && page.head - self.swept_at <= PASSED_OVER + cost_of_a_sweep
        {
            let streams: BTreeSet<_> = page.events.iter().map(|event| &event.stream).collect();
            let is_matched =
                |route: &&Route| streams.iter().any(|name| route.pattern.matches(name));
            let matched: Vec<_> =
                self.routes.values().filter(is_matched).map(|route| route.name.clone()).collect();
            matched.iter().for_each(|name| self.make_due(name));
            self.seen = Some(page.next);
            if page.is_last() {
                return Ok(page.head);
            }
        }
        self.sweep(store).await
    }

    /// Makes every route due. The head is read before they are looked at, so no event falls between.
    async fn sweep(&mut self, store: &dyn Store) -> Result<i64, Error> {
        let head = store.head().await?;
        if !self.routes.is_empty() {
            let page = store.read(Read::new(Pattern::all()).after(head).max_events(1)).await?;
            self.seen = Some(page.next.at(head));
        }
        self.swept_at = head;
        self.resting.clear();
        self.due.extend(self.routes.keys().cloned());
        Ok(head)
    }
}
