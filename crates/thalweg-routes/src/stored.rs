//! Routes as a store keeps them.
//!
//! | Table | Scope | Key | Value |
//! |---|---|---|---|
//! | `thalweg/routes` | `all` | route | the [`Route`], with its rules |
//! | `thalweg/route-turns` | route | `until` | when the turn of whoever is copying ends |
//! | `thalweg/route-turns` | route | `page` | which events are being copied |
//! | `thalweg/route-turns` | route | `stamp` | the sender and sequence of the last page begun |
//! | `thalweg/ticks` | route | `through` | the second up to which its ticks are dealt with |
//! | `thalweg/held` | route | offset | the [`HeldUnit`], and until when it is being released |
//! | `thalweg/held-bodies` | route | offset and part | a piece of its body |

use std::{fmt, sync::Arc, time::SystemTime};

use async_trait::async_trait;
use thalweg_feed::Queue;
use thalweg_log::{ConsumerChange, Pattern, Read, Start, engine::Clock};
use thalweg_store::{Changes, CommitError, Revision, Scan, Store};

use crate::{Error, HeldUnit, Route, Routes, Rule, held, routes::consumer_of, ticks};

const TABLE: &str = "thalweg/routes";
const SCOPE: &str = "all";

/// The [`Routes`] that are kept in a store, so that a change reaches every process that runs them.
#[derive(Clone)]
pub struct StoreRoutes {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) queue: Arc<dyn Queue>,
    pub(crate) clock: Clock,
}

impl StoreRoutes {
    /// The routes of `store`, into the feeds of `queue`.
    pub fn new(store: impl Store + 'static, queue: impl Queue + 'static) -> Self {
        Self { store: Arc::new(store), queue: Arc::new(queue), clock: Clock::default() }
    }

    /// Asks `now` for the time, by which a dead process's turn at a route or a held unit runs out.
    #[must_use]
    pub fn with_clock(self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Clock::new(now), ..self }
    }

    /// Replaces a route with what `change` makes of it, and returns what it was.
    async fn update(
        &self,
        name: &str,
        change: impl Fn(Option<Route>) -> Result<Option<Route>, Error>,
    ) -> Result<Option<Route>, Error> {
        loop {
            let (routes, revision) = stored(&*self.store).await?;
            let before = routes.into_iter().find(|route| route.name == name);
            let mut changes = Changes::new(TABLE, SCOPE)?;
            match change(before.clone())? {
                Some(route) => changes.expect(revision).put(name, &route),
                None => changes.expect(revision).delete(name),
            }?;
            match self.store.commit(changes.into()).await {
                Err(CommitError::Conflict { .. }) => {}
                committed => return Ok(committed.map(|_| before)?),
            }
        }
    }
}

#[async_trait]
impl Routes for StoreRoutes {
    async fn routes(&self) -> Result<Vec<Route>, Error> {
        Ok(stored(&*self.store).await?.0)
    }

    async fn add(&self, route: Route, mut start: Start) -> Result<(), Error> {
        route.check()?;
        let known = self.routes().await?.into_iter().find(|known| known.name == route.name);
        let is_rescheduled = known.as_ref().is_none_or(|known| known.schedule != route.schedule);
        let now = self.clock.seconds();
        if let Some(schedule) = &route.schedule {
            if is_rescheduled {
                schedule.next_after(now)?;
            }
            // The ticks of an earlier route of this name are not its own.
            start = Start::After(self.store.head().await?);
        }
        if let Some(known) = known {
            merged(known, &route)?;
        } else {
            // Held units go by their route's name and their offset, so this one's would take their place.
            let left = held::page(&*self.store, &route.name, 0).await?;
            if left.iter().any(|unit| unit.feed != route.feed) {
                return Err(thalweg_wire::Error::Rejected(format!(
                    "an earlier route {:?} still holds units for another feed; release or drop them first",
                    route.name
                )).into());
            }
            // Fails if events after `start` are trimmed already.
            self.store.read(Read::new(route.pattern.clone()).start(start).max_events(1)).await?;
            // What an add or a removal that was cut short may have left.
            self.store.update_consumer(&route.consumer(), ConsumerChange::Remove).await?;
        }
        if is_rescheduled && route.schedule.is_some() {
            self.store.commit(ticks::pass_through(&route.name, now)?.into()).await?;
        }
        // The pin comes first, so that no trim can pass a route that exists.
        let create = ConsumerChange::Create { pattern: route.pattern.clone(), start, pinned: true };
        self.store.update_consumer(&route.consumer(), create).await?;
        self.update(&route.name, |known| {
            known.map_or(Ok(route.clone()), |known| merged(known, &route)).map(Some)
        })
        .await
        .map(drop)
    }

    async fn remove(&self, name: &str) -> Result<(), Error> {
        let removed = self.update(name, |known| found(name, known).map(|_| None)).await;
        // Also if there is no route, since an add or a removal that was cut short leaves its pin.
        if let Ok(_) | Err(Error::NotFound(_)) = removed {
            self.store.update_consumer(&consumer_of(name), ConsumerChange::Remove).await?;
        }
        removed.map(drop)
    }

    async fn add_rule(&self, route: &str, rule: Rule) -> Result<(), Error> {
        let add = |known| with_rule(found(route, known)?, &rule).map(Some);
        self.update(route, add).await.map(drop)
    }

    async fn remove_rule(&self, route: &str, rule: &str) -> Result<(), Error> {
        let remove = |known| {
            let mut known = found(route, known)?;
            let index = known.rules.iter().position(|other| other.name == rule);
            known.rules.remove(
                index
                    .ok_or_else(|| Error::NotFound(format!("rule {rule:?} on route {route:?}")))?,
            );
            Ok(Some(known))
        };
        self.update(route, remove).await.map(drop)
    }

    async fn catch_up(&self, feeds: &Pattern) -> Result<(), Error> {
        self.router(feeds.clone()).catch_up().await
    }

    async fn holders(&self) -> Result<Vec<String>, Error> {
        held::holders(&*self.store).await
    }

    async fn held(&self, route: &str, after: i64) -> Result<Vec<HeldUnit>, Error> {
        held::page(&*self.store, route, after).await
    }

    async fn release(&self, route: &str, offset: i64) -> Result<(), Error> {
        held::release(self, route, offset).await
    }

    async fn drop_held(&self, route: &str, offset: i64) -> Result<(), Error> {
        held::discard(self, route, offset).await
    }
}

impl fmt::Debug for StoreRoutes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreRoutes").finish_non_exhaustive()
    }
}

fn with_rule(mut route: Route, rule: &Rule) -> Result<Route, Error> {
    match route.rules.iter().find(|other| other.name == rule.name) {
        Some(other) if other != rule => return Err(Error::Exists(format!("rule {:?}", rule.name))),
        Some(_) => {}
        None => route.rules.push(rule.clone()),
    }
    rule.check().map(|()| route)
}

/// A stored route, with the rules of another declaration of it.
fn merged(known: Route, given: &Route) -> Result<Route, Error> {
    let loses_schedule = known.schedule.is_some() && given.schedule.is_none();
    if !known.has_ends_of(given) || loses_schedule {
        return Err(Error::Exists(format!("route {:?}", given.name)));
    }
    let known = Route { schedule: given.schedule.clone(), ..known };
    let route = given.rules.iter().try_fold(known, with_rule)?;
    // The first rule that matches wins, so another order would be another route.
    let mut stored = route.rules.iter();
    match given.rules.iter().find(|rule| !stored.any(|other| other == *rule)) {
        Some(Rule { name, .. }) => {
            Err(Error::Exists(format!("rule {name:?}, earlier in route {:?}", given.name)))
        }
        None => Ok(route),
    }
}

fn found(name: &str, route: Option<Route>) -> Result<Route, Error> {
    route.ok_or_else(|| Error::NotFound(format!("route {name:?}")))
}

async fn stored(store: &dyn Store) -> Result<(Vec<Route>, Revision), thalweg_log::Error> {
    let page = store.scan(Scan::new(TABLE, SCOPE).whole()).await?;
    Ok((page.values()?, page.revision))
}

/// The route that has this name now, and changes that conflict once any route has changed.
pub(crate) async fn current(
    store: &dyn Store,
    name: &str,
) -> Result<(Option<Route>, Changes), Error> {
    let page = store.scan(Scan::new(TABLE, SCOPE).only(name)).await?;
    let mut unchanged = Changes::new(TABLE, SCOPE)?;
    unchanged.expect(page.revision);
    Ok((page.values()?.pop(), unchanged))
}

/// The stored routes, for one who looks at them often.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct RouteList {
    /// As of the last refresh.
    pub routes: Vec<Route>,
    revision: Revision,
}

impl RouteList {
    /// Reads the routes again if they have changed, and returns whether it did.
    pub async fn refresh(&mut self, store: &dyn Store) -> Result<bool, thalweg_log::Error> {
        if store.scan(Scan::new(TABLE, SCOPE).max_rows(1)).await?.revision == self.revision {
            return Ok(false);
        }
        (self.routes, self.revision) = stored(store).await?;
        Ok(true)
    }
}
