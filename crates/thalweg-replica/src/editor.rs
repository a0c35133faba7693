//! Making writes, and settling those that the store has rejected.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use serde::Serialize;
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

    /// For your own queries. It runs no triggers.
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
    #[doc(hidden)]
    pub fn write_intent(&mut self, changes: &Changes, intent: String) -> Result<u64> {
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
        if matches!(settlement, Settlement::Drop) && writes::is_damaged(self.db, number) {
            return writes::delete(self.db, number);
        }
        let local = self.find(number)?.ok_or(unfit("there is no such write, or it is done"))?;
        let changes = match (&local.verdict, settlement) {
            (_, Settlement::Leave) => return Ok(()),
            (Some(Verdict::Applied), _) => return Err(unfit("the store has applied it")),
            (None, Settlement::Drop) if writes::is_built_on(self.db, number)? => {
                return Err(unfit("a later write is based on it, and must be dropped too"));
            }
            (_, Settlement::Drop) => return writes::delete(self.db, number),
            (None, _) => return Err(unfit("it is pending, and has not been rejected")),
            // It keeps its id, since it may have been applied before access was lost.
            (_, Settlement::Keep) => {
                return writes::put(self.db, Some(number), &self.rebased(&local)?).map(drop);
            }
            (_, Settlement::Replace(changes)) => changes,
        };
        let mut write = self.rebased(&local)?;
        if (changes.table(), changes.scope()) != (&write.table, &write.scope) {
            return Err(unfit("its replacement is for another table or scope"));
        }
        // Another write, under another id, which a copy's settlement must not swallow.
        let Write { id, mut rows, .. } = self.draft(&changes)?;
        for row in &mut rows {
            if let Ok(at) = write.rows.binary_search_by(|old| old.key.cmp(&row.key)) {
                row.base = write.rows[at].base.take();
            }
        }
        (write.id, write.rows) = (id, rows);
        writes::put(self.db, Some(number), &write).map(drop)
    }

    /// A rejected write as it would be kept. It is based on what its conflict lists, which whoever settles it has
    /// seen, though the replica may show later values by now.
    #[doc(hidden)]
    pub fn rebased(&self, rejected: &LocalWrite) -> Result<Write> {
        let mut write = rejected.write.clone();
        let mut rows: BTreeMap<_, _> =
            write.rows.drain(..).map(|row| (row.key.clone(), row)).collect();
        for (key, found) in rejected.rejection().iter().flat_map(|why| &why.found) {
            // An intent can reach a row that the replica did not have.
            let unseen = || RowWrite { key: key.clone(), base: None, value: found.clone() };
            rows.entry(key.clone()).or_insert_with(unseen).base.clone_from(found);
        }
        for mut row in rows.into_values() {
            // An earlier write that is on its way will have changed the row by then.
            let earlier = writes::pending_before(
                self.db,
                rejected.number,
                &write.table,
                &write.scope,
                &row.key,
            )?;
            row.base = earlier.unwrap_or(row.base);
            write.rows.push(row);
        }
        Ok(write)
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
