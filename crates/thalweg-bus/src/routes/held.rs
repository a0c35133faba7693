//! Units that a rule has parked. Each keeps its own body, so the log can be trimmed meanwhile.

use serde::{Deserialize, Serialize};
use thalweg_feed::Unit;
use thalweg_log::Pattern;
use thalweg_store::{Changes, Commit, Partitions, Scan};

use super::{Routes, values};
use crate::Error;

const TABLE: &str = "thalweg/held";
const BODIES: &str = "thalweg/held-bodies";
/// A body may be twice what a row may be, and as a JSON string it can double again.
const PART_BYTES: usize = 200 << 10;

/// A unit that waits for someone's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

fn parts(route: &str, offset: i64) -> Scan {
    Scan::new(BODIES, route).from(format!("{}/", key(offset))).before(format!("{}0", key(offset)))
}

/// Adds to `commit` the parking of a unit. Doing it twice parks it once.
pub(super) fn park(commit: &mut Commit, held: &Held, body: &[u8]) -> Result<(), Error> {
    let (mut record, mut pieces) =
        (Changes::new(TABLE, &held.route)?, Changes::new(BODIES, &held.route)?);
    record.put(&key(held.offset), held)?;
    let body = String::from_utf8_lossy(body);
    let (mut rest, mut number) = (&*body, 0);
    while !rest.is_empty() {
        let (part, after) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
        pieces.put(&format!("{}/{number}", key(held.offset)), part)?;
        (rest, number) = (after, number + 1);
    }
    commit.add(record).add(pieces);
    Ok(())
}

/// Held units.
impl Routes {
    /// The names of the routes that have ever held a unit, removed ones too.
    pub async fn holders(&self) -> Result<Vec<String>, Error> {
        let partitions = self.store.partitions(Partitions::new(TABLE, Pattern::all())).await?;
        Ok(partitions.into_iter().map(|partition| partition.scope).collect())
    }

    /// A page of the units that a route holds, after the offset `after`. There are none only at the
    /// end.
    pub async fn held(&self, route: &str, after: i64) -> Result<Vec<Held>, Error> {
        Ok(values(&*self.store, Scan::new(TABLE, route).after(key(after.max(0))).max_rows(1000))
            .await?
            .0)
    }

    /// Sends a held unit on to its feed. If this is cut short, the unit may be both sent and still
    /// held.
    pub async fn release(&self, route: &str, offset: i64) -> Result<(), Error> {
        // The body first: if the record is there afterwards, so was all of the body.
        let (body, _) = values::<String>(&*self.store, parts(route, offset)).await?;
        let Held { id, feed, .. } = self.find(route, offset).await?;
        self.queue.push(&feed, vec![Unit::new(id, body.concat().into_bytes()).into()]).await?;
        self.unpark(route, offset).await
    }

    /// Deletes a held unit. Its event stays in the log.
    pub async fn drop_held(&self, route: &str, offset: i64) -> Result<(), Error> {
        self.find(route, offset).await?;
        self.unpark(route, offset).await
    }

    async fn find(&self, route: &str, offset: i64) -> Result<Held, Error> {
        let (mut found, _) =
            values(&*self.store, Scan::new(TABLE, route).only(&key(offset))).await?;
        found.pop().ok_or_else(|| {
            Error::NotFound(format!("unit held by route {route:?} at offset {offset}"))
        })
    }

    async fn unpark(&self, route: &str, offset: i64) -> Result<(), Error> {
        let (mut record, mut pieces) = (Changes::new(TABLE, route)?, Changes::new(BODIES, route)?);
        record.delete(&key(offset))?;
        self.store
            .scan(parts(route, offset))
            .await?
            .rows
            .iter()
            .try_for_each(|(key, _)| pieces.delete(key).map(drop))?;
        let mut commit = Commit::from(record);
        commit.add(pieces);
        Ok(self.store.commit(commit).await.map(drop)?)
    }
}
