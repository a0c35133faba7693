//! Routes from the log into feeds.
//!
//! | Table | Scope | Key | Value |
//! |---|---|---|---|
//! | `thalweg/routes` | `all` | route | the [`Route`], with its rules |
//! | `thalweg/route-turns` | route | `until` | when the turn of whoever is copying ends |
//! | `thalweg/held` | route | offset | the [`Held`] unit |
//! | `thalweg/held-bodies` | route | offset and part | a piece of its body |

mod held;
mod router;

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use thalweg_feed::Queue;
use thalweg_log::{ConsumerChange, Pattern, Read, Start, StreamEvent};
use thalweg_store::{Changes, CommitError, Revision, Scan, Store};
use thalweg_tap::{Action, Rule};
use thalweg_wire::{RESERVED_PREFIX, check_name};

pub use self::{held::Held, router::Router};
use crate::Error;

const TABLE: &str = "thalweg/routes";
const SCOPE: &str = "all";

/// Copies the events that match a pattern into a feed. A unit's id is `<stream>@<offset>`, and its
/// body is the event's payload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Route {
    /// Its name.
    pub name: String,
    /// The streams that it copies.
    pub pattern: Pattern,
    /// The feed that it copies them to.
    pub feed: String,
    /// The first of these that matches an event decides what becomes of it instead.
    pub rules: Vec<Rule>,
}

impl Route {
    /// A route with no rules.
    pub fn new(name: impl Into<String>, pattern: Pattern, feed: impl Into<String>) -> Self {
        Self { name: name.into(), pattern, feed: feed.into(), rules: Vec::new() }
    }

    /// The name of the pinned consumer that holds its offset.
    pub fn consumer(&self) -> String {
        format!("{RESERVED_PREFIX}routes/{}", self.name)
    }

    pub(crate) fn rule_for(&self, event: &StreamEvent) -> Option<&Rule> {
        let applies = |rule: &&Rule| {
            rule.matches(&event.stream, event.key.as_deref(), event.payload.len() as u64)
        };
        self.rules.iter().find(applies).filter(|_| self.pattern.matches(&event.stream))
    }

    fn check(&self) -> Result<(), Error> {
        check_name("route name", &self.name)?;
        check_name("feed name", &self.feed)?;
        for rule in &self.rules {
            check_name("rule name", &rule.name)?;
            if let Action::Divert(feed) = &rule.action {
                check_name("feed name", feed)?;
            }
        }
        Ok(())
    }
}

/// The routes of a store, their rules and the units that those hold. They are stored, so a change
/// reaches every process that runs them.
#[derive(Clone)]
pub struct Routes {
    store: Arc<dyn Store>,
    queue: Arc<dyn Queue>,
}

impl Routes {
    /// The routes of `store`, into the feeds of `queue`.
    pub fn new(store: impl Store + 'static, queue: impl Queue + 'static) -> Self {
        Self { store: Arc::new(store), queue: Arc::new(queue) }
    }

    /// Every route, by name.
    pub async fn list(&self) -> Result<Vec<Route>, Error> {
        Ok(stored(&*self.store).await?.0)
    }

    /// Adds a route that copies from `start` on. If one has that name, pattern and feed, it stays
    /// as it is.
    pub async fn add(&self, route: Route, start: Start) -> Result<(), Error> {
        route.check()?;
        let keep_if_same =
            |known: &Route| match (&known.pattern, &known.feed) == (&route.pattern, &route.feed) {
                true => Ok(known.clone()),
                false => Err(Error::Exists(format!("route {:?}", route.name))),
            };
        if let Some(known) = self.list().await?.iter().find(|known| known.name == route.name) {
            keep_if_same(known)?;
        } else {
            // Fails if events after `start` are trimmed already.
            self.store.read(Read::new(route.pattern.clone()).start(start).max_events(1)).await?;
            // What a removal that was cut short may have left.
            self.store.update_consumer(&route.consumer(), ConsumerChange::Remove).await?;
        }
        // The pin comes first, so that no trim can pass a route that exists.
        let create = ConsumerChange::Create { pattern: route.pattern.clone(), start, pinned: true };
        self.store.update_consumer(&route.consumer(), create).await?;
        self.update(&route.name, |known| {
            known.as_ref().map_or(Ok(route.clone()), keep_if_same).map(Some)
        })
        .await
        .map(drop)
    }

    /// Removes a route and its pin. The units that it holds can still be released.
    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        let removed =
            found(name, self.update(name, |known| found(name, known).map(|_| None)).await?)?;
        Ok(self.store.update_consumer(&removed.consumer(), ConsumerChange::Remove).await?)
    }

    /// Adds a rule after a route's others. It applies to the events that are yet to be copied.
    pub async fn add_rule(&self, route: &str, rule: Rule) -> Result<(), Error> {
        let add = |known| {
            let mut known = found(route, known)?;
            match known.rules.iter().find(|other| other.name == rule.name) {
                Some(other) if *other != rule => {
                    return Err(Error::Exists(format!("rule {:?}", rule.name)));
                }
                Some(_) => {}
                None => known.rules.push(rule.clone()),
            }
            known.check().map(|()| Some(known))
        };
        self.update(route, add).await.map(drop)
    }

    /// Removes a rule. The units that it has held stay held.
    pub async fn remove_rule(&self, route: &str, rule: &str) -> Result<(), Error> {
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

impl fmt::Debug for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Routes").finish_non_exhaustive()
    }
}

fn found(name: &str, route: Option<Route>) -> Result<Route, Error> {
    route.ok_or_else(|| Error::NotFound(format!("route {name:?}")))
}

pub(crate) async fn stored(
    store: &dyn Store,
) -> Result<(Vec<Route>, Revision), thalweg_log::Error> {
    values(store, Scan::new(TABLE, SCOPE).max_rows(usize::MAX).max_bytes(usize::MAX)).await
}

/// The values in one page of rows, and their partition's revision.
async fn values<T: DeserializeOwned>(
    store: &dyn Store,
    scan: Scan,
) -> Result<(Vec<T>, Revision), thalweg_log::Error> {
    let page = store.scan(scan).await?;
    let values: Result<_, _> =
        page.rows.iter().map(|(_, json)| serde_json::from_str(json)).collect();
    Ok((values.map_err(thalweg_wire::Error::from)?, page.revision))
}
