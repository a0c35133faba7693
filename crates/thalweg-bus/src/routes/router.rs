//! Running routes.

use std::{collections::BTreeMap, pin::pin, sync::Arc, time::Duration};

use futures::future::{Either, select};
use futures_timer::Delay;
use parking_lot::Mutex;
use thalweg_feed::{Push, Unit};
use thalweg_log::{ConsumerChange, LogExt, Pattern, Read, StreamEvent, engine::Clock};
use thalweg_store::{Changes, Commit, CommitError, Scan};
use thalweg_tap::Action;
use thalweg_wire::limits::MAX_NAME_BYTES;

use super::{Held, Route, Routes, StoreRoutes, held::park};
use crate::Error;

const TURNS: &str = "thalweg/route-turns";
/// How long others wait for a router that has died while copying a page.
const TURN_SECONDS: i64 = 10;
/// How often a changed route is looked for, or a failed one tried again, when no event comes.
const RELOAD: Duration = Duration::from_secs(1);
/// How often a route that another router is copying is looked at.
const YIELD: Duration = Duration::from_millis(50);

/// A route with nothing to copy moves its place once it has passed this many events of other streams.
const PASSED_OVER: i64 = 10_000;

/// Copies events along routes, from [`StoreRoutes::router`].
///
/// Any number may run, in any processes. They take turns by the page, so an event is copied twice
/// only if one of them dies or stalls in its turn.
#[derive(Clone, Debug)]
pub struct Router {
    routes: StoreRoutes,
    feeds: Pattern,
    /// By route, what is pushed of a page that has yet to be copied whole.
    pushed: Arc<Mutex<BTreeMap<String, Pushed>>>,
}

/// Without this, a feed that fails would have the others sent the same page at every attempt.
#[derive(Debug)]
struct Pushed {
    /// The page's first offset, and the route as it was. Under other rules a feed has other events.
    page: (i64, Route),
    /// The last offset that each feed has had.
    through: BTreeMap<String, i64>,
}

/// What is left to do, the most urgent last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Left {
    Nothing,
    AnothersTurn,
    MorePages,
}

impl StoreRoutes {
    /// What runs the routes that lead, or may divert, into the matching feeds.
    pub fn router(&self, feeds: Pattern) -> Router {
        Router { routes: self.clone(), feeds, pushed: Arc::default() }
    }
}

impl Router {
    pub(super) async fn catch_up(&self) -> Result<(), Error> {
        let head = self.routes.store.head().await?;
        loop {
            let (left, error) = self.round(head).await?;
            match left {
                Left::Nothing => return error.map_or(Ok(()), Err),
                Left::AnothersTurn => Delay::new(YIELD).await,
                Left::MorePages => {}
            }
        }
    }

    /// Copies each event as it comes. After an error it tries again, and tells `failed` unless the
    /// attempt before failed in the same way.
    ///
    /// Once `stop` resolves it ends between pages, which dropping it might not.
    pub async fn run(&self, stop: impl Future<Output = ()>, mut failed: impl FnMut(Error)) {
        let (store, mut stop) = (&self.routes.store, pin!(stop));
        let mut last_error = None;
        loop {
            let round = async {
                let head = store.head().await?;
                self.round(head).await.map(|(left, error)| (head, left, error))
            };
            let (head, left, error) =
                round.await.unwrap_or_else(|error| (i64::MAX, Left::Nothing, Some(error)));
            match error {
                Some(error) if last_error.as_ref() != Some(&error) => {
                    failed(last_error.insert(error).clone());
                }
                None if left != Left::AnothersTurn => last_error = None,
                _ => {}
            }
            let rest = pin!(async {
                match left {
                    Left::MorePages => {}
                    Left::AnothersTurn => Delay::new(YIELD).await,
                    Left::Nothing => {
                        if let Either::Left((Err(_), reload)) =
                            select(store.wait_past(head), Delay::new(RELOAD)).await
                        {
                            reload.await;
                        }
                    }
                }
            });
            if let Either::Left(_) = select(&mut stop, rest).await {
                return;
            }
        }
    }

    /// Copies a page of each route that has events up to `head`.
    async fn round(&self, head: i64) -> Result<(Left, Option<Error>), Error> {
        let is_ours = |route: &Route| {
            let diverts = route.rules.iter().any(
                |rule| matches!(&rule.action, Action::Divert(feed) if self.feeds.matches(feed)),
            );
            diverts || self.feeds.matches(&route.feed)
        };
        let (mut left, mut first_error) = (Left::Nothing, None);
        for route in self.routes.routes().await?.into_iter().filter(is_ours) {
            match self.take_turn(&route, head).await {
                Ok(of_route) => left = left.max(of_route),
                Err(cause) => {
                    _ = first_error
                        .get_or_insert(Error::Route { route: route.name, cause: cause.into() })
                }
            }
        }
        Ok((left, first_error))
    }

    async fn take_turn(&self, route: &Route, head: i64) -> Result<Left, Error> {
        let store = &*self.routes.store;
        // Read before the events, so that the turn is won only if nobody has copied them since.
        let turn = store.scan(Scan::new(TURNS, &route.name)).await?;
        let (turn, revision) = (turn.values::<i64>()?, turn.revision);
        let events = self.uncopied(route).await?;
        if events.first().is_none_or(|first| first.offset > head) {
            return Ok(Left::Nothing);
        }
        let now = Clock::default().seconds();
        // One that ends further off than a turn lasts is from before the clock was set back.
        if turn.iter().any(|until| (now..=now + 2 * TURN_SECONDS).contains(until)) {
            return Ok(Left::AnothersTurn);
        }
        let (mut begin, mut end) =
            (Changes::new(TURNS, &route.name)?, Changes::new(TURNS, &route.name)?);
        begin.expect(revision).put("until", &(now + TURN_SECONDS))?;
        end.expect(revision.next()).delete("until")?;
        match store.commit(begin.into()).await {
            Err(CommitError::Conflict { .. }) => return Ok(Left::AnothersTurn),
            begun => begun?,
        };
        let copied = self.copy(route, events).await;
        // If this fails, the turn runs out by itself or is another's already.
        _ = store.commit(end.into()).await;
        copied.map(|()| Left::MorePages)
    }

    async fn uncopied(&self, route: &Route) -> Result<Vec<StreamEvent>, Error> {
        let store = &self.routes.store;
        let cursor = store.consumer_info(&route.consumer()).await?.cursor;
        let page = store.read(Read::new(route.pattern.clone()).start(cursor)).await?;
        if page.events.is_empty() && page.next.offset - cursor.offset > PASSED_OVER {
            let moved = ConsumerChange::Commit(page.next.offset);
            store.update_consumer(&route.consumer(), moved).await?;
        }
        Ok(page.events)
    }

    /// The offset is recorded last, so a failure before that copies the page again.
    async fn copy(&self, route: &Route, events: Vec<StreamEvent>) -> Result<(), Error> {
        let StoreRoutes { store, queue } = &self.routes;
        let page = (events.first().map_or(0, |first| first.offset), route.clone());
        let earlier = self.pushed.lock().remove(&route.name).filter(|pushed| pushed.page == page);
        let mut pushed = earlier.unwrap_or(Pushed { page, through: BTreeMap::new() });
        let (mut by_feed, mut parked, mut last) =
            (BTreeMap::<&str, Vec<Push>>::new(), Commit::new(), 0);
        for event in events {
            let (id, offset) = (unit_id(&event), event.offset);
            last = offset;
            let feed = match route.rule_for(&event).map(|rule| (&rule.name, &rule.action)) {
                None => &route.feed,
                Some((_, Action::Divert(feed))) => feed,
                // To hold is safe, whatever a later kind of rule may ask for.
                Some((rule, _)) => {
                    let (size, rule, feed) =
                        (event.payload.len() as u64, rule.clone(), route.feed.clone());
                    park(
                        &mut parked,
                        &Held { route: route.name.clone(), offset, id, size, rule, feed },
                        &event.payload,
                    )?;
                    continue;
                }
            };
            if pushed.through.get(feed).is_none_or(|&through| through < offset) {
                by_feed.entry(feed).or_default().push(Unit::new(id, event.payload).into());
            }
        }
        let copying = async {
            for (feed, units) in by_feed {
                queue.push(feed, units).await?;
                pushed.through.insert(feed.to_owned(), last);
            }
            if !parked.is_empty() {
                store.commit(parked).await?;
            }
            Ok(store.update_consumer(&route.consumer(), ConsumerChange::Commit(last)).await?)
        };
        copying.await.inspect_err(|_| _ = self.pushed.lock().insert(route.name.clone(), pushed))
    }
}

/// `<stream>@<offset>`, with the stream cut short if the whole would be too long for a name.
fn unit_id(event: &StreamEvent) -> String {
    let offset = format!("@{}", event.offset);
    event.stream[..event.stream.floor_char_boundary(MAX_NAME_BYTES - offset.len())].to_owned()
        + &offset
}
