//! The stored subscriptions.

use rusqlite::{Connection, Params, Row};
use thalweg_sync::Subscription;

use crate::{Error, error::Result};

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
