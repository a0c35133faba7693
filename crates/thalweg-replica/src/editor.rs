//! Making writes, and settling those that the store has rejected.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use serde::Serialize;
use serde_json::Value;
use thalweg_log::engine::{Clock, random_key};
use thalweg_store::Changes;
use thalweg_sync::Subscription;
use thalweg_wire::write::{RowWrite, Verdict, Write};

use crate::{Error, LocalWrite, Replica, error::Result, records, replica::without_repair, writes};

/// What is to become of a rejected write.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Settlement {
    /// It stays listed, for someone else to settle.
    Leave,
    /// The store's values stand, and it is forgotten.
    Drop,
    /// It is sent again, now based on the values that its conflict lists.
    Keep,
    /// The same, with these changes in place of its own, such as a merge of both sides.
    Replace(Changes),
}

/// A transaction on a replica, from [`Replica::edit`]. No page is stored while it lasts, so what is read
/// in it is what its writes are based on.
#[derive(Debug)]
pub struct Editor<'a> {
    db: &'a Connection,
    clock: &'a Clock,
    /// The author of the writes that follow. A server that knows who sends them records that name.
    pub author: Option<String>,
}

impl Replica {
    /// Sets a row, at once and offline. The write is based on the value that the replica shows now, and a
    /// [puller that sends](crate::Puller::send_writes) takes it to the store. Returns its number.
    pub fn put(&self, table: &str, scope: &str, key: &str, value: &impl Serialize) -> Result<u64> {
        let mut changes = Changes::new(table, scope)?;
        changes.put(key, value)?;
        self.edit(|editor| editor.write(&changes))
    }

    /// Removes a row, in the same way.
    pub fn delete(&self, table: &str, scope: &str, key: &str) -> Result<u64> {
        let mut changes = Changes::new(table, scope)?;
        changes.delete(key)?;
        self.edit(|editor| editor.write(&changes))
    }

    /// Runs `work` in a transaction, which commits only if it succeeds. It must make no other call on the
    /// replica.
    pub fn edit<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Editor<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let done = self.write(|db| work(&mut Editor::new(db, &self.0.clock)))?;
        self.0.edited.notify(usize::MAX);
        Ok(done)
    }

    /// The same, as a dry run: the transaction is rolled back.
    pub fn rehearse<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Editor<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut db = self.0.db.lock();
        let transaction =
            db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(Error::from)?;
        work(&mut Editor::new(&transaction, &self.0.clock))
    }
}

impl<'a> Editor<'a> {
    pub(crate) fn new(db: &'a Connection, clock: &'a Clock) -> Self {
        Self { db, clock, author: None }
    }

    /// For your own queries.
    pub fn connection(&self) -> &Connection {
        self.db
    }

    /// The JSON that the replica shows for a row, if there is one.
    pub fn get(&self, table: &str, scope: &str, key: &str) -> Result<Option<String>> {
        let sql = "SELECT value FROM thalweg_rows WHERE table_name = ? AND scope = ? AND key = ?";
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row([table, scope, key], |row| row.get(0))
            .optional()?)
    }

    /// Makes one write of these changes, which the store applies together or not at all. Each is based on
    /// the value that the replica shows. Returns its number.
    pub fn write(&mut self, changes: &Changes) -> Result<u64> {
        writes::put(self.db, None, &self.draft(changes)?)
    }

    /// The same, for a table with an [`Applier`](thalweg_sync::Applier), which carries out `intent`.
    /// The changes are shown until its result is pulled.
    pub fn write_intent(&mut self, changes: &Changes, intent: Value) -> Result<u64> {
        let mut write = self.draft(changes)?;
        write.intent = Some(intent);
        writes::put(self.db, None, &write)
    }

    /// Every subscription, by id.
    pub fn subscriptions(&self) -> Result<Vec<Subscription>> {
        Ok(without_repair(&records::all(self.db)?))
    }

    /// The writes that are pending or rejected, oldest first.
    pub fn writes(&self) -> Result<Vec<LocalWrite>> {
        writes::open(self.db)
    }

    /// The write of this number, unless it is dropped or its result has been pulled.
    pub fn find(&self, number: u64) -> Result<Option<LocalWrite>> {
        writes::find_open(self.db, number)
    }

    /// Settles a rejected write. A pending one can be dropped too, though the store keeps it if it has been
    /// sent and the reply was lost.
    pub fn settle(&mut self, number: u64, settlement: Settlement) -> Result<()> {
        let unfit = |why| Error::CannotSettle { number, why };
        let local = match self.find(number) {
            Err(Error::DamagedWrite(_)) if matches!(settlement, Settlement::Drop) => {
                return writes::delete(self.db, number);
            }
            found => found?.ok_or(unfit("there is no such write, or it is done"))?,
        };
        let LocalWrite { mut write, verdict, .. } = local;
        let (mut found, replacement) = match (verdict, settlement) {
            (_, Settlement::Leave) => return Ok(()),
            (Some(Verdict::Applied), _) => return Err(unfit("the store has applied it")),
            (_, Settlement::Drop) => return writes::delete(self.db, number),
            (None, _) => return Err(unfit("it is pending, and has not been rejected")),
            (Some(Verdict::Rejected(why)), Settlement::Keep) => (why.found, None),
            (Some(Verdict::Rejected(why)), Settlement::Replace(changes)) => {
                (why.found, Some(changes))
            }
        };
        // What whoever settles it has seen of each row. The replica may show a later value by now.
        let bases = write.rows.iter_mut().map(|row| (row.key.clone(), row.base.take()));
        let mut seen: BTreeMap<_, _> = bases.collect();
        seen.append(&mut found);
        // A write that is kept keeps its id, since it may have been applied before access was lost.
        // A replacement is another write, which a copy's settlement must not swallow.
        if let Some(changes) = replacement {
            if (changes.table(), changes.scope()) != (&write.table, &write.scope) {
                return Err(unfit("its replacement is for another table or scope"));
            }
            let Write { id, rows, .. } = self.draft(&changes)?;
            (write.id, write.rows) = (id, rows);
        }
        for row in &mut write.rows {
            // An earlier write that is on its way will have changed the row by then.
            let earlier =
                writes::shown_before(self.db, number, &write.table, &write.scope, &row.key)?;
            if let Some(base) = earlier.or(seen.remove(&row.key)) {
                row.base = base;
            }
        }
        writes::put(self.db, Some(number), &write).map(drop)
    }

    fn draft(&self, changes: &Changes) -> Result<Write> {
        let (table, scope) = (changes.table(), changes.scope());
        let mut last_of_each = BTreeMap::new();
        last_of_each.extend(changes.iter());
        let row = |(key, value): (&str, Option<&str>)| {
            let base = self.get(table, scope, key)?;
            Ok(RowWrite { key: key.to_owned(), base, value: value.map(str::to_owned) })
        };
        let rows = last_of_each.into_iter().map(row).collect::<Result<_>>()?;
        let mut write =
            Write::new(random_key()?, table.into(), scope.into(), rows, self.clock.millis());
        write.author.clone_from(&self.author);
        Ok(write)
    }
}
