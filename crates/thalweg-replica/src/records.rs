//! The stored subscriptions.

use rusqlite::{Connection, Params, Row};
use thalweg_log::engine::Clock;
use thalweg_sync::Subscription;

use crate::{Error, error::Result, partition::execute};

pub(crate) fn all(db: &Connection) -> Result<Vec<Subscription>> {
    select(db, "", [])
}

pub(crate) fn of_table(db: &Connection, table: &str) -> Result<Vec<Subscription>> {
    select(db, "WHERE table_name = ?", [table])
}

pub(crate) fn find(db: &Connection, id: &str) -> Result<Option<Subscription>> {
    Ok(select(db, "WHERE id = ?", [id])?.pop())
}

fn select(db: &Connection, condition: &str, arguments: impl Params) -> Result<Vec<Subscription>> {
    let decode = |row: &Row<'_>| {
        let (id, table): (String, String) = (row.get(0)?, row.get(1)?);
        let record = row
            .get_ref(2)?
            .as_bytes()
            .ok()
            .and_then(|json| serde_json::from_slice::<Subscription>(json).ok());
        record
            .filter(|record| (record.id(), record.table()) == (&id, &table))
            .ok_or(Error::DamagedRecord(id))
    };
    let sql =
        format!("SELECT id, table_name, record FROM thalweg_subscriptions {condition} ORDER BY id");
    db.prepare_cached(&sql)?.query_and_then(arguments, decode)?.collect()
}

pub(crate) fn save(db: &Connection, subscription: &Subscription) -> Result<()> {
    let record = serde_json::json!(subscription).to_string();
    db.prepare_cached("INSERT OR REPLACE INTO thalweg_subscriptions VALUES (?, ?, ?)")?
        .execute([subscription.id(), subscription.table(), &record])?;
    Ok(())
}

/// Stores the subscriptions of a table, which were `before`.
pub(crate) fn replace(
    db: &Connection,
    before: &[Subscription],
    now: &[Subscription],
) -> Result<()> {
    for gone in before.iter().filter(|old| now.iter().all(|new| new.id() != old.id())) {
        execute(db, "DELETE FROM thalweg_subscriptions WHERE id = ?", [gone.id()])?;
    }
    now.iter().filter(|new| !before.contains(new)).try_for_each(|new| save(db, new))
}

/// Has a subscription that is limited to recent rows start at the day on which those now begin.
pub(crate) fn advance_first_key(
    db: &Connection,
    clock: &Clock,
    subscription: &mut Subscription,
) -> Result<()> {
    if let Some(days) = subscription.recent_days() {
        let start = clock.seconds() - i64::from(days) * 86_400;
        // SQLite has no date for a time that is too long ago.
        let mut day = db.prepare_cached("SELECT ifnull(date(?, 'unixepoch'), '')")?;
        subscription.start_at(&day.query_one([start], |row| row.get::<_, String>(0))?);
    }
    Ok(())
}
