//! Copying one page of one route, in turns with other processes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use thalweg_feed::{Push, Unit};
use thalweg_log::{Cursor, LogExt, Read, StreamEvent};
use thalweg_store::{Commit, CommitError};
use thalweg_wire::limits::MAX_NAME_BYTES;

use crate::{
    Action, Error, HeldUnit, Route, StoreRoutes,
    held::park,
    stored,
    turn::{Stamp, Turn},
};

/// A route with nothing to copy moves its place once it has passed this many events of other streams.
pub(crate) const PASSED_OVER: i64 = 10_000;

/// What is left to do, the most urgent last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Left {
    Nothing,
    AnothersTurn,
    MorePages,
}

#[derive(Clone, Debug)]
pub(crate) struct Copier {
    pub(crate) routes: StoreRoutes,
    /// By route, what is pushed of a page that has yet to be copied whole.
    pushed: Arc<Mutex<BTreeMap<String, Pushed>>>,
}

/// Without this, a feed that fails would have the others sent the same page at every attempt, and not every
/// backend drops it.
#[derive(Debug)]
struct Pushed {
    stamp: Stamp,
    feeds: BTreeSet<String>,
}

impl Copier {
    pub(crate) fn new(routes: StoreRoutes) -> Self {
        Self { routes, pushed: Arc::default() }
    }

    /// Copies a page of `route`, if it has an event to copy at or below `head`.
    pub(crate) async fn take_turn(&self, route: &Route, head: i64) -> Result<Left, Error> {
        let store = &*self.routes.store;
        // Read before the events, so that the turn is won only if nobody has copied them since.
        let turn = Turn::look(store, route).await?;
        let place = store.consumer_record(&route.consumer()).await?.cursor;
        let mut page = store.read(Read::new(route.pattern.clone()).start(place)).await?;
        if page.events.is_empty() && page.next.offset - place.offset > PASSED_OVER {
            self.advance(Commit::new(), route, place.offset, page.next).await?;
        }
        if page.events.first().is_none_or(|first| first.offset > head) {
            return Ok(Left::Nothing);
        }
        // Read after the events, so that none which follows a change of the route is copied as it was before.
        if stored::current(store, &route.name).await?.0.as_ref() != Some(route) {
            return Ok(Left::MorePages);
        }
        let last = page.events.last().map_or(place.offset, |last| last.offset);
        let now = self.routes.clock.seconds();
        let Some(taken) = turn.take(store, now, place.offset, last).await? else {
            return Ok(Left::AnothersTurn);
        };
        page.events.retain(|event| event.offset <= taken.through);
        let mut is_overtaken = false;
        let copying = async {
            let Some(mut commit) = self.push(route, taken.stamp, page.events).await? else {
                is_overtaken = true;
                return Ok(false);
            };
            // The place moves only after the pushes, so a failure before that sends the page again. It
            // does so even if the turn has run out, or routers on a slow feed would never get on.
            commit.add(turn.finish()?);
            self.advance(commit, route, place.offset, page.next.at(taken.through)).await
        };
        let copied = copying.await;
        if copied == Ok(true) {
            self.pushed.lock().remove(&route.name);
        } else {
            turn.give_up(store, is_overtaken).await?;
        }
        copied.map(|_| Left::MorePages)
    }

    /// Pushes events to their feeds, and returns a commit of those that are to be held instead. It gives
    /// `None` if a feed has had a later page.
    async fn push(
        &self,
        route: &Route,
        stamp: Stamp,
        events: Vec<StreamEvent>,
    ) -> Result<Option<Commit>, Error> {
        let earlier = self.pushed.lock().remove(&route.name);
        let mut pushed = earlier
            .filter(|pushed| pushed.stamp == stamp)
            .unwrap_or_else(|| Pushed { stamp, feeds: BTreeSet::new() });
        let mut by_feed = BTreeMap::<&str, Vec<Push>>::new();
        let mut parked = Commit::new();
        let keeps = self.routes.queue.guarantees().await?;
        for event in events {
            let id = unit_id(&event);
            let (feed, holding_rule) =
                match route.rule_for(&event).map(|rule| (&rule.name, &rule.action)) {
                    None => (&route.feed, None),
                    Some((_, Action::Divert(feed))) => (feed, None),
                    Some((rule, Action::Hold)) => (&route.feed, Some(rule.clone())),
                };
            // The feed would refuse the whole page for it, every time.
            let is_too_large = event.payload.len() > keeps.max_body_bytes;
            if holding_rule.is_some() || is_too_large {
                let held = HeldUnit {
                    route: route.name.clone(),
                    offset: event.offset,
                    id,
                    size: event.payload.len() as u64,
                    reason: holding_rule
                        .is_none()
                        .then(|| format!("its feed takes at most {} bytes", keeps.max_body_bytes)),
                    rule: holding_rule.unwrap_or_default(),
                    feed: feed.clone(),
                    key: event.key,
                    parent: event.parent,
                };
                park(&mut parked, &held, &event.payload)?;
            } else if !pushed.feeds.contains(feed) {
                let mut push = Push::from(Unit::new(id, event.payload));
                push.key = event.key.filter(|_| keeps.orders_units);
                push.parent = event.parent;
                by_feed.entry(feed).or_default().push(push);
            }
        }
        let pushing = async {
            let Stamp { sender, sequence } = &pushed.stamp;
            for (feed, units) in by_feed {
                if !self.routes.queue.push_once(feed, sender, *sequence, units).await? {
                    return Ok(None);
                }
                pushed.feeds.insert(feed.to_owned());
            }
            Ok(Some(parked))
        };
        let outcome = pushing.await;
        self.pushed.lock().insert(route.name.clone(), pushed);
        outcome
    }

    /// Applies `commit` and moves the route together. Returns `false`, with neither done, if someone
    /// else has moved the route, or put another in its place. The next look begins from wherever it is then.
    async fn advance(
        &self,
        commit: Commit,
        route: &Route,
        from: i64,
        to: Cursor,
    ) -> Result<bool, Error> {
        let store = &*self.routes.store;
        loop {
            // Its consumer goes by its name alone. Other rules are no bar, since the page has been pushed.
            let (current, unchanged) = stored::current(store, &route.name).await?;
            if !current.is_some_and(|current| current.has_ends_of(route)) {
                return Ok(false);
            }
            let mut commit = commit.clone();
            commit.add(unchanged).advance_consumer(route.consumer(), from, to);
            match store.commit(commit).await {
                Ok(_) => return Ok(true),
                Err(CommitError::Conflict { .. }) => {}
                Err(CommitError::Refused(thalweg_log::Error::ConsumerMoved { .. })) => {
                    return Ok(false);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// `<stream>@<offset>`, with the stream cut short if the whole would be too long for a name.
fn unit_id(event: &StreamEvent) -> String {
    let offset = format!("@{}", event.offset);
    event.stream[..event.stream.floor_char_boundary(MAX_NAME_BYTES - offset.len())].to_owned()
        + &offset
}
