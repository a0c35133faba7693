use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use thalweg_log::{Event, Pattern, Start, StreamEvent};
use thalweg_wire::{RESERVED_PREFIX, check_name};

use crate::{Error, HeldUnit, Rule, Schedule, ticks::stream_of};

/// Copies the events that match a pattern into a feed. A unit's id is `<stream>@<offset>`, and its
/// body is the event's payload. It has the event's parent, and its key if the queue keeps keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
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
    /// When whoever runs it publishes an event for it to copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
}

impl Route {
    /// A route with no rules.
    pub fn new(name: impl Into<String>, pattern: Pattern, feed: impl Into<String>) -> Self {
        Self { name: name.into(), pattern, feed: feed.into(), rules: Vec::new(), schedule: None }
    }

    /// A route that brings `feed` a unit at each tick, by way of an event on `cron/<name>`. It begins when it
    /// is added, whatever its start.
    pub fn scheduled(
        name: impl Into<String>,
        schedule: Schedule,
        feed: impl Into<String>,
    ) -> Result<Self, Error> {
        let name = name.into();
        let pattern = Pattern::exact(&stream_of(&name))?;
        Ok(Self { schedule: Some(schedule), ..Self::new(name, pattern, feed) })
    }

    /// The name of the pinned consumer that holds its offset.
    pub fn consumer(&self) -> String {
        consumer_of(&self.name)
    }

    /// The rule that decides what becomes of an event, if the route matches it and a rule does.
    #[doc(hidden)]
    pub fn rule_for(&self, event: &StreamEvent) -> Option<&Rule> {
        let applies = |rule: &&Rule| {
            rule.matches(&event.stream, event.key.as_deref(), event.payload.len() as u64)
        };
        self.rules.iter().find(applies).filter(|_| self.pattern.matches(&event.stream))
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        check_name("route name", &self.name)?;
        check_name("feed name", &self.feed)?;
        if let Some(Schedule { payload, .. }) = &self.schedule {
            let stream = stream_of(&self.name);
            if self.pattern != Pattern::exact(&stream)? {
                let problem =
                    format!("the pattern of a scheduled route is its own stream, {stream:?}");
                return Err(thalweg_wire::Error::Rejected(problem).into());
            }
            Event::new(stream, payload)?;
        }
        self.rules.iter().try_for_each(Rule::check)
    }

    /// Whether both lead from the same streams to the same feed.
    pub(crate) fn has_ends_of(&self, other: &Self) -> bool {
        (&self.pattern, &self.feed) == (&other.pattern, &other.feed)
    }
}

pub(crate) fn consumer_of(route: &str) -> String {
    format!("{RESERVED_PREFIX}routes/{route}")
}

/// Routes, their rules and the units that those hold. [`StoreRoutes`](crate::StoreRoutes) has them on a store in this
/// process. Every argument and answer can cross a network.
#[async_trait]
pub trait Routes: Send + Sync {
    /// Every route, by name.
    async fn routes(&self) -> Result<Vec<Route>, Error>;

    /// Adds a route that copies from `start` on, unless events after that are trimmed.
    ///
    /// If one has that name, pattern and feed, it keeps its place, takes the schedule given, and gains the
    /// rules that it lacks. That fails unless they then apply in the order given.
    async fn add(&self, route: Route, start: Start) -> Result<(), Error>;

    /// Removes a route and its pin. The units that it holds can still be released.
    async fn remove(&self, name: &str) -> Result<(), Error>;

    /// Adds a rule after a route's others. It applies to the events that are yet to be copied.
    async fn add_rule(&self, route: &str, rule: Rule) -> Result<(), Error>;

    /// Removes a rule. The units that it has held stay held.
    async fn remove_rule(&self, route: &str, rule: &str) -> Result<(), Error>;

    /// Copies all that is in the log now along the routes that lead, or may divert, into the
    /// matching feeds. A route that fails does not keep the others from that.
    async fn catch_up(&self, feeds: &Pattern) -> Result<(), Error>;

    /// The names of the routes that have ever held a unit, removed ones too.
    async fn holders(&self) -> Result<Vec<String>, Error>;

    /// A page of the units that a route holds, after the offset `after`. There are none only at the
    /// end.
    async fn held(&self, route: &str, after: i64) -> Result<Vec<HeldUnit>, Error>;

    /// Sends a held unit on to its feed. Of several who do so at once, one sends it and the others
    /// fail. If this is cut short, the unit may be both sent and still held.
    async fn release(&self, route: &str, offset: i64) -> Result<(), Error>;

    /// Deletes a held unit. Its event stays in the log.
    async fn drop_held(&self, route: &str, offset: i64) -> Result<(), Error>;
}
