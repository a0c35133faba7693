//! Publishing the ticks of scheduled routes. A tick commits with the row that says it has been, so of all the
//! routers that see it come, one publishes it.

use std::{collections::HashMap, ops::Range};

use serde_json::json;
use thalweg_log::Event;
use thalweg_store::{Changes, Commit, CommitError, Scan};

use crate::{Error, Route, Schedule, StoreRoutes, schedule::Direction};

const TABLE: &str = "thalweg/ticks";
const KEY: &str = "through";
/// A clock that is further behind than this was wrong before, and is not waited for.
const LONGEST_WAIT_FOR_THE_CLOCK: i64 = 3 * 3600;

pub(crate) fn stream_of(route: &str) -> String {
    format!("cron/{route}")
}

/// The change that lets all ticks up to a time pass.
pub(crate) fn pass_through(route: &str, seconds: i64) -> Result<Changes, Error> {
    let mut changes = Changes::new(TABLE, route)?;
    changes.put(KEY, &seconds)?;
    Ok(changes)
}

/// By route: its schedule, and the seconds in which that is known to have no tick.
#[derive(Default)]
pub(crate) struct Ticks(HashMap<String, (Schedule, Range<i64>)>);

impl Ticks {
    pub(crate) async fn publish_if_due(
        &mut self,
        routes: &StoreRoutes,
        route: &Route,
    ) -> Result<(), Error> {
        let Some(schedule) = &route.schedule else { return Ok(()) };
        let now = routes.clock.seconds();
        if self
            .0
            .get(&route.name)
            .is_some_and(|(known, quiet)| known == schedule && quiet.contains(&now))
        {
            return Ok(());
        }
        let stored = routes.store.scan(Scan::new(TABLE, &route.name)).await?;
        let through = stored
            .values::<i64>()?
            .pop()
            .filter(|through| *through <= now + LONGEST_WAIT_FOR_THE_CLOCK);
        let mut changes = pass_through(&route.name, now)?;
        changes.expect(stored.revision);
        let mut commit = Commit::from(changes);
        if let Some(through) = through {
            // A schedule may have had its last tick.
            let next = schedule
                .next_after(through)
                .or_else(|_| schedule.find(now, Direction::UpTo).map(|_| i64::MAX))?;
            if now < next {
                self.0.insert(route.name.clone(), (schedule.clone(), now..next));
                return Ok(());
            }
            let (_, at) = schedule.find(now, Direction::UpTo)?;
            let usual = json!({ "schedule": route.name, "at": at });
            commit.publish(Event::new(
                stream_of(&route.name),
                schedule.payload.as_ref().unwrap_or(&usual),
            )?)?;
        }
        match routes.store.commit(commit).await {
            Ok(_) | Err(CommitError::Conflict { .. }) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
