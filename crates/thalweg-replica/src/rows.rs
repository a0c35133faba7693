//! Carrying out what `thalweg_sync::Catchup` decides, on one table's rows.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, params};
use thalweg_store::{ChangeEvent, Checksum};
use thalweg_sync::{Effect, PullError, Subscription, Verification};
use thalweg_wire::Pattern;

use crate::{
    Error,
    error::Result,
    partition::{Partition, VISIBLE, execute},
};

/// One table, inside a write transaction.
pub(crate) struct Rows<'a> {
    db: &'a Connection,
    table: &'a str,
    /// How many rows have come from the server.
    pub(crate) received: u64,
    /// The scopes in which readers may see a difference.
    pub(crate) changed: BTreeSet<String>,
}

/// The first key that `owner` has a use for in `scope`, unless it has none for the scope.
fn first_key<'s>(subscriptions: &'s [Subscription], owner: &str, scope: &str) -> Option<&'s str> {
    let is_user = |one: &&Subscription| owner == VISIBLE || one.id() == owner && one.is_staged();
    Subscription::first_key_of(subscriptions.iter().filter(is_user), scope)
}

impl<'a> Rows<'a> {
    pub(crate) fn new(db: &'a Connection, table: &'a str) -> Self {
        Self { db, table, received: 0, changed: BTreeSet::new() }
    }

    pub(crate) fn carry_out(
        &mut self,
        effect: Effect,
        subscriptions: &[Subscription],
    ) -> Result<()> {
        match effect {
            Effect::Stage { id, changes } => {
                let owner = subscriptions.iter().find(|one| one.id() == id);
                let first_key = owner.map_or("", Subscription::first_key);
                changes.iter().try_for_each(|json| {
                    self.receive(json.get()).and_then(|event| self.write(&id, &event, first_key))
                })
            }
            Effect::Hold(changes) => changes.iter().try_for_each(|json| {
                let event = self.receive(json.get())?;
                let sql =
                    "INSERT INTO thalweg_held_changes (table_name, scope, event) VALUES (?, ?, ?)";
                execute(self.db, sql, [self.table, event.scope(), json.get()])
            }),
            Effect::Apply { scopes, changes } => {
                let db = self.db;
                let mut held = db.prepare_cached(
                    "SELECT event FROM thalweg_held_changes WHERE table_name = ? ORDER BY position",
                )?;
                for json in held.query_map([self.table], |row| row.get::<_, String>(0))? {
                    let json = json?;
                    let event = ChangeEvent::parse(json.as_bytes()).map_err(Error::damaged)?;
                    self.apply(&event, &scopes, subscriptions)?;
                }
                changes.iter().try_for_each(|json| {
                    self.receive(json.get())
                        .and_then(|event| self.apply(&event, &scopes, subscriptions))
                })
            }
            Effect::Promote { id } => subscriptions
                .iter()
                .filter(|one| one.id() == id)
                .try_for_each(|one| self.promote(one)),
        }
    }

    fn apply(
        &mut self,
        event: &ChangeEvent<'_>,
        scopes: &[Pattern],
        subscriptions: &[Subscription],
    ) -> Result<()> {
        let is_wanted = scopes.iter().any(|pattern| pattern.matches(event.scope()));
        match first_key(subscriptions, VISIBLE, event.scope()) {
            Some(first_key) if is_wanted => self.write(VISIBLE, event, first_key),
            _ => Ok(()),
        }
    }

    fn promote(&mut self, newcomer: &Subscription) -> Result<()> {
        let (db, id, first_key) = (self.db, newcomer.id(), newcomer.first_key());
        for partition in self.partitions()? {
            let is_held = newcomer.holds(&partition.scope);
            if partition.owner == VISIBLE && is_held {
                // Earlier rows are another subscription's, or the sweep takes them.
                if !first_key.is_empty() {
                    let mut staged =
                        Partition::find_or_create(db, self.table, id, &partition.scope)?;
                    staged.copy_before(db, &partition, first_key)?;
                }
                self.delete(&partition)?;
            } else if partition.owner == id && !is_held {
                self.delete(&partition)?;
            }
        }
        let mut promote = db.prepare_cached(
            "UPDATE thalweg_partitions SET staged_for = '' WHERE table_name = ? AND staged_for = ?
             RETURNING scope",
        )?;
        for scope in promote.query_map([self.table, id], |row| row.get(0))? {
            self.changed.insert(scope?);
        }
        Ok(())
    }

    /// The checksums of the visible rows in the range of a verification.
    pub(crate) fn checksums(
        &self,
        verification: &Verification,
        subscriptions: &[Subscription],
    ) -> Result<BTreeMap<String, Checksum>> {
        let (after, last) = verification.range();
        // A blob sorts after all text.
        let in_range =
            "WHERE table_name = ? AND staged_for = '' AND scope > ? AND scope <= ifnull(?, x'')";
        let mut checksums = BTreeMap::new();
        for mut partition in Partition::select(self.db, in_range, params![self.table, after, last])?
        {
            let Some(first_key) = Verification::first_key(subscriptions, &partition.scope) else {
                continue;
            };
            let is_sure = first_key.is_empty() && !partition.is_suspect;
            let checksum =
                if is_sure { partition.checksum } else { partition.count(self.db, first_key)? };
            if partition.is_suspect && verification.confirms(&partition.scope, checksum) {
                (partition.checksum, partition.is_suspect) = (partition.count(self.db, "")?, false);
                partition.save(self.db)?;
            }
            checksums.insert(partition.scope, checksum);
        }
        Ok(checksums)
    }

    /// Sweeps, but looks through the partitions only if a subscription may have let go of some rows.
    pub(crate) fn tidy(&mut self, before: &[Subscription], now: &[Subscription]) -> Result<()> {
        let has_let_go = |(before, now): (&Subscription, &Subscription)| {
            before.effective_scopes() != now.effective_scopes()
                || before.first_key() != now.first_key()
                || before.is_staged() && !now.is_staged()
        };
        if before.len() == now.len() && !before.iter().zip(now).any(has_let_go) {
            return self.drop_spent_changes(now);
        }
        self.sweep(now)
    }

    fn drop_spent_changes(&self, now: &[Subscription]) -> Result<()> {
        if now.iter().any(Subscription::is_inside_commit) {
            return Ok(());
        }
        execute(self.db, "DELETE FROM thalweg_held_changes WHERE table_name = ?", [self.table])
    }

    /// Drops all that these, the table's subscriptions, have no use for.
    pub(crate) fn sweep(&mut self, now: &[Subscription]) -> Result<()> {
        self.drop_spent_changes(now)?;
        for mut partition in self.partitions()? {
            match first_key(now, &partition.owner, &partition.scope) {
                None => self.delete(&partition)?,
                Some("") => {}
                Some(key) => {
                    if partition.delete_before(self.db, key)? {
                        self.note_change(&partition);
                    }
                }
            }
        }

        let mut held = self.db.prepare_cached(
            "SELECT DISTINCT scope FROM thalweg_held_changes WHERE table_name = ?",
        )?;
        let scopes: Vec<String> =
            held.query_map([self.table], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for scope in scopes.iter().filter(|scope| first_key(now, VISIBLE, scope).is_none()) {
            let sql = "DELETE FROM thalweg_held_changes WHERE table_name = ? AND scope = ?";
            execute(self.db, sql, [self.table, scope])?;
        }
        Ok(())
    }

    fn receive<'j>(&mut self, json: &'j str) -> Result<ChangeEvent<'j>> {
        let event = ChangeEvent::parse(json.as_bytes())
            .map_err(|error| Error::Pull(PullError::from(error)))?;
        self.received += event.rows().len() as u64;
        Ok(event)
    }

    fn write(&mut self, owner: &str, event: &ChangeEvent<'_>, first_key: &str) -> Result<()> {
        let mut partition = Partition::find_or_create(self.db, self.table, owner, event.scope())?;
        self.note_change(&partition);
        partition.write(self.db, event.rows().filter(|(key, _)| *key >= first_key))
    }

    fn partitions(&self) -> Result<Vec<Partition>> {
        Partition::select(self.db, "WHERE table_name = ?", [self.table])
    }

    fn delete(&mut self, partition: &Partition) -> Result<()> {
        self.note_change(partition);
        partition.delete(self.db)
    }

    fn note_change(&mut self, partition: &Partition) {
        if partition.owner == VISIBLE && !self.changed.contains(&partition.scope) {
            self.changed.insert(partition.scope.clone());
        }
    }
}
