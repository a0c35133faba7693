//! Units that a rule has parked. Each keeps its own body, so the log can be trimmed meanwhile.

use serde::{Deserialize, Serialize};
use thalweg_feed::Unit;
use thalweg_log::Pattern;
use thalweg_store::{Changes, Commit, Partitions, Scan, Store, parts};

use crate::Error;

const TABLE: &str = "thalweg/held";
const BODIES: &str = "thalweg/held-bodies";

/// A unit that waits for someone's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Held {
    /// The route that was copying it.
    pub route: String,
    /// The offset of its event.
    pub offset: i64,
    /// The unit's id.
    pub id: String,
    /// The bytes of its body.
    pub size: u64,
    /// The rule that held it.
    pub rule: String,
    /// The feed that it goes to if released.
    pub feed: String,
}

fn key(offset: i64) -> String {
    format!("{offset:019}")
}

/// Adds to `commit` the parking of a unit. Doing it twice parks it once.
pub(super) fn park(commit: &mut Commit, held: &Held, body: &[u8]) -> Result<(), Error> {
    let (mut record, mut pieces) = partitions(held)?;
    record.put(&key(held.offset), held)?;
    parts::put(&mut pieces, &key(held.offset), &String::from_utf8_lossy(body))?;
    commit.add(record).add(pieces);
    Ok(())
}

pub(super) async fn unpark(store: &dyn Store, held: &Held) -> Result<(), Error> {
    let (mut record, mut pieces) = partitions(held)?;
    record.delete(&key(held.offset))?;
    parts::delete(&mut pieces, &key(held.offset), held.size as usize)?;
    let mut commit = Commit::from(record);
    commit.add(pieces);
    Ok(store.commit(commit).await.map(drop)?)
}

fn partitions(held: &Held) -> Result<(Changes, Changes), Error> {
    Ok((Changes::new(TABLE, &held.route)?, Changes::new(BODIES, &held.route)?))
}

pub(super) async fn holders(store: &dyn Store) -> Result<Vec<String>, Error> {
    let partitions = store.partitions(Partitions::new(TABLE, Pattern::all())).await?;
    Ok(partitions.into_iter().map(|partition| partition.scope).collect())
}

pub(super) async fn page(store: &dyn Store, route: &str, after: i64) -> Result<Vec<Held>, Error> {
    let scan = Scan::new(TABLE, route).after(key(after.max(0))).max_rows(1000);
    Ok(store.scan(scan).await?.values()?)
}

pub(super) async fn find(store: &dyn Store, route: &str, offset: i64) -> Result<Held, Error> {
    let found = store.scan(Scan::new(TABLE, route).only(&key(offset))).await?.values()?.pop();
    found.ok_or_else(|| not_held(route, offset))
}

fn not_held(route: &str, offset: i64) -> Error {
    Error::NotFound(format!("unit held by route {route:?} at offset {offset}"))
}

pub(super) async fn unit(
    store: &dyn Store,
    route: &str,
    offset: i64,
) -> Result<(Held, Unit), Error> {
    let held = find(store, route, offset).await?;
    let body = parts::get(store, BODIES, route, &key(offset)).await?;
    if body.len() as u64 != held.size {
        // It was released or dropped between the two reads.
        return Err(not_held(route, offset));
    }
    let unit = Unit::new(&held.id, body.into_bytes());
    Ok((held, unit))
}
