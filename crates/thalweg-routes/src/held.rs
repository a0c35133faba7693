//! Units that a rule has parked, or that their feed cannot take. Each keeps its own body, so the log can be trimmed meanwhile.

use serde::{Deserialize, Serialize};
use thalweg_feed::{Push, Unit};
use thalweg_log::Pattern;
use thalweg_store::{Changes, Commit, CommitError, Partitions, Revision, Scan, Store, parts};

use crate::{Error, StoreRoutes};

const TABLE: &str = "thalweg/held";
const BODIES: &str = "thalweg/held-bodies";
/// How long others leave a unit to the one who is releasing it. That takes three writes, each of
/// which may wait two minutes for a store's lock.
const RELEASE_SECONDS: i64 = 600;

/// A unit that waits for someone's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Held))]
#[non_exhaustive]
pub struct HeldUnit {
    /// The route that was copying it.
    pub route: String,
    /// The offset of its event.
    pub offset: i64,
    /// The unit's id.
    pub id: String,
    /// The bytes of its body.
    pub size: u64,
    /// The rule that held it. It is empty if there is a [`reason`](Self::reason) instead.
    pub rule: String,
    /// Why its feed cannot take it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The feed that it goes to if released.
    pub feed: String,
    /// Its event's key. Later units of that key do not wait for it while it is held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Its event's parent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<i64>,
}

/// A held unit's row.
#[derive(Serialize, Deserialize)]
struct Row {
    #[serde(flatten)]
    held: HeldUnit,
    /// The Unix second until which it is left to whoever is releasing it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    releasing_until: Option<i64>,
}

fn key(offset: i64) -> String {
    format!("{offset:019}")
}

/// Adds to `commit` the parking of a unit. Doing it twice parks it once.
pub(crate) fn park(commit: &mut Commit, held: &HeldUnit, body: &[u8]) -> Result<(), Error> {
    let (mut record, mut pieces) = partitions(held)?;
    record.put(&key(held.offset), held)?;
    parts::put(&mut pieces, &key(held.offset), &String::from_utf8_lossy(body))?;
    commit.add(record).add(pieces);
    Ok(())
}

fn unparking(held: &HeldUnit) -> Result<Commit, Error> {
    let (mut record, mut pieces) = partitions(held)?;
    record.delete(&key(held.offset))?;
    parts::delete(&mut pieces, &key(held.offset), held.size as usize)?;
    let mut commit = Commit::from(record);
    commit.add(pieces);
    Ok(commit)
}

fn marking(held: &HeldUnit, releasing_until: Option<i64>) -> Result<Commit, Error> {
    let mut record = Changes::new(TABLE, &held.route)?;
    record.put(&key(held.offset), &Row { held: held.clone(), releasing_until })?;
    Ok(record.into())
}

fn partitions(held: &HeldUnit) -> Result<(Changes, Changes), Error> {
    Ok((Changes::new(TABLE, &held.route)?, Changes::new(BODIES, &held.route)?))
}

pub(crate) async fn holders(store: &dyn Store) -> Result<Vec<String>, Error> {
    let partitions = store.partitions(Partitions::new(TABLE, Pattern::all())).await?;
    Ok(partitions.into_iter().map(|partition| partition.scope).collect())
}

pub(crate) async fn page(
    store: &dyn Store,
    route: &str,
    after: i64,
) -> Result<Vec<HeldUnit>, Error> {
    let scan = Scan::new(TABLE, route).after(key(after.max(0))).max_rows(1000);
    Ok(store.scan(scan).await?.values()?)
}

impl StoreRoutes {
    /// The body of a held unit, which is its event's payload.
    pub async fn held_body(&self, route: &str, offset: i64) -> Result<String, Error> {
        let body = parts::get(&self.store, BODIES, route, &key(offset)).await?;
        // A payload is never empty.
        if body.is_empty() {
            return Err(Error::NotFound(describe(route, offset)));
        }
        Ok(body)
    }
}

/// The feed may be on another server, so the push cannot share a commit with the unit's removal.
/// The unit is marked first instead, and only the one whose mark is stored pushes it.
pub(crate) async fn release(routes: &StoreRoutes, route: &str, offset: i64) -> Result<(), Error> {
    let StoreRoutes { store, queue, clock } = routes;
    let keeps_keys = queue.guarantees().await?.orders_units;
    let body = routes.held_body(route, offset).await?;
    let mark = |held: &HeldUnit| marking(held, Some(clock.seconds() + RELEASE_SECONDS));
    let held = settle(routes, route, offset, mark).await?;
    let mut push = Push::from(Unit::new(&held.id, body.into_bytes()));
    push.key = held.key.clone().filter(|_| keeps_keys);
    push.parent = held.parent;
    if let Err(error) = queue.push(&held.feed, vec![push]).await {
        // If this fails too, the mark runs out by itself.
        _ = store.commit(marking(&held, None)?).await;
        return Err(error.into());
    }
    Ok(store.commit(unparking(&held)?).await.map(drop)?)
}

pub(crate) async fn discard(routes: &StoreRoutes, route: &str, offset: i64) -> Result<(), Error> {
    settle(routes, route, offset, unparking).await.map(drop)
}

/// Commits what `decide` makes of a unit, provided that it is held and nobody is releasing it.
async fn settle(
    routes: &StoreRoutes,
    route: &str,
    offset: i64,
    decide: impl Fn(&HeldUnit) -> Result<Commit, Error>,
) -> Result<HeldUnit, Error> {
    loop {
        let (row, revision) = find(&*routes.store, route, offset).await?;
        // A mark that ends much further off than a release lasts is from before the clock was set back.
        let now = routes.clock.seconds();
        if row
            .releasing_until
            .is_some_and(|until| (now..=now + 2 * RELEASE_SECONDS).contains(&until))
        {
            return Err(Error::Releasing(format!("the {}", describe(route, offset))));
        }
        let mut unchanged = Changes::new(TABLE, route)?;
        unchanged.expect(revision);
        let mut commit = decide(&row.held)?;
        commit.add(unchanged);
        match routes.store.commit(commit).await {
            Err(CommitError::Conflict { .. }) => {}
            committed => return Ok(committed.map(|_| row.held)?),
        }
    }
}

async fn find(store: &dyn Store, route: &str, offset: i64) -> Result<(Row, Revision), Error> {
    let page = store.scan(Scan::new(TABLE, route).only(&key(offset))).await?;
    let row = page.values()?.pop().ok_or_else(|| Error::NotFound(describe(route, offset)))?;
    Ok((row, page.revision))
}

fn describe(route: &str, offset: i64) -> String {
    format!("unit held by route {route:?} at offset {offset}")
}
