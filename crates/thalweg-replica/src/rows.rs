//! Carrying out what `thalweg_sync::Catchup` decides, on one table's rows.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, params};
use thalweg_store::ChangeEvent;
use thalweg_sync::{Effect, PullError, Subscription};

use crate::{Error, error::Result};

/// The owner of the partitions that readers see. No subscription's id is empty.
const VISIBLE: &str = "";

/// One table, inside a write transaction.
pub(crate) struct Rows<'a> {
    db: &'a Connection,
    table: &'a str,
    /// How many rows have come from the server.
    pub(crate) received: u64,
    /// The scopes in which readers may see a difference.
    pub(crate) changed: BTreeSet<String>,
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
            Effect::Stage { id, changes } => changes.iter().try_for_each(|json| {
                self.receive(json.get()).and_then(|event| self.write(&id, &event))
            }),
            Effect::Hold(changes) => changes.iter().try_for_each(|json| {
                let event = self.receive(json.get())?;
                let sql =
                    "INSERT INTO thalweg_held_changes (table_name, scope, event) VALUES (?, ?, ?)";
                self.execute(sql, [self.table, event.scope(), json.get()])
            }),
            Effect::Apply { scopes, changes } => {
                let is_wanted = |event: &ChangeEvent<'_>| {
                    scopes.iter().any(|pattern| pattern.matches(event.scope()))
                };
                let db = self.db;
                let mut held = db.prepare_cached(
                    "SELECT event FROM thalweg_held_changes WHERE table_name = ? ORDER BY position",
                )?;
                for json in held.query_map([self.table], |row| row.get::<_, String>(0))? {
                    let json = json?;
                    let event = ChangeEvent::parse(json.as_bytes()).map_err(|error| {
                        Error::storage(thalweg_log::StorageErrorKind::Damaged, error)
                    })?;
                    Some(event)
                        .filter(is_wanted)
                        .map_or(Ok(()), |event| self.write(VISIBLE, &event))?;
                }
                for json in &changes {
                    Some(self.receive(json.get())?)
                        .filter(is_wanted)
                        .map_or(Ok(()), |event| self.write(VISIBLE, &event))?;
                }
                Ok(())
            }
            Effect::Promote { id } => {
                let holds = |scope: &str| {
                    subscriptions.iter().any(|one| one.id() == id && one.holds(scope))
                };
                self.drop_partitions(|owner, scope| {
                    if owner == id { !holds(scope) } else { owner == VISIBLE && holds(scope) }
                })?;
                let mut promote = self.db.prepare_cached(
                    "UPDATE thalweg_partitions SET staged_for = '' WHERE table_name = ? AND staged_for = ?
                     RETURNING scope",
                )?;
                for scope in promote.query_map([self.table, &id], |row| row.get(0))? {
                    self.changed.insert(scope?);
                }
                Ok(())
            }
        }
    }

    /// Sweeps, but looks through the partitions only if a subscription may have let go of some.
    pub(crate) fn tidy(&mut self, before: &[Subscription], now: &[Subscription]) -> Result<()> {
        let has_let_go = |(before, now): (&Subscription, &Subscription)| {
            before.effective_scopes() != now.effective_scopes()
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
        self.execute("DELETE FROM thalweg_held_changes WHERE table_name = ?", [self.table])
    }

    /// Drops whatever the subscriptions, as they are `now`, have no use for.
    pub(crate) fn sweep(&mut self, now: &[Subscription]) -> Result<()> {
        self.drop_spent_changes(now)?;
        let is_kept = |owner: &str, scope: &str| {
            now.iter().any(|one| {
                (owner == VISIBLE || one.id() == owner && one.is_staged()) && one.holds(scope)
            })
        };
        self.drop_partitions(|owner, scope| !is_kept(owner, scope))?;

        let mut held = self.db.prepare_cached(
            "SELECT DISTINCT scope FROM thalweg_held_changes WHERE table_name = ?",
        )?;
        let scopes: Vec<String> =
            held.query_map([self.table], |row| row.get(0))?.collect::<Result<_, _>>()?;
        let forget = |scope| {
            self.execute(
                "DELETE FROM thalweg_held_changes WHERE table_name = ? AND scope = ?",
                [self.table, scope],
            )
        };
        scopes
            .iter()
            .map(String::as_str)
            .filter(|scope| !is_kept(VISIBLE, scope))
            .try_for_each(forget)
    }

    fn receive<'j>(&mut self, json: &'j str) -> Result<ChangeEvent<'j>> {
        let event = ChangeEvent::parse(json.as_bytes())
            .map_err(|error| Error::Pull(PullError::from(error)))?;
        self.received += event.rows().len() as u64;
        Ok(event)
    }

    fn write(&mut self, owner: &str, event: &ChangeEvent<'_>) -> Result<()> {
        let (db, name) = (self.db, [self.table, owner, event.scope()]);
        let find = "SELECT id FROM thalweg_partitions WHERE table_name = ? AND staged_for = ? AND \
                    scope = ?";
        let partition: i64 =
            match db.prepare_cached(find)?.query_row(name, |row| row.get(0)).optional()? {
                Some(partition) => partition,
                None => db
                    .prepare_cached("INSERT INTO thalweg_partitions VALUES (NULL, ?, ?, ?)")?
                    .insert(name)?,
            };
        let mut put =
            db.prepare_cached("INSERT OR REPLACE INTO thalweg_partition_rows VALUES (?, ?, ?)")?;
        let mut delete = db.prepare_cached(
            "DELETE FROM thalweg_partition_rows WHERE partition_id = ? AND key = ?",
        )?;
        for (key, value) in event.rows() {
            match value {
                Some(value) => put.execute(params![partition, key, value]),
                None => delete.execute(params![partition, key]),
            }?;
        }
        self.note_change(owner, event.scope());
        Ok(())
    }

    fn note_change(&mut self, owner: &str, scope: &str) {
        if owner == VISIBLE && !self.changed.contains(scope) {
            self.changed.insert(scope.to_owned());
        }
    }

    /// Drops the partitions that `is_dropped` picks by their owner and scope.
    fn drop_partitions(&mut self, is_dropped: impl Fn(&str, &str) -> bool) -> Result<()> {
        let mut all = self.db.prepare_cached(
            "SELECT id, staged_for, scope FROM thalweg_partitions WHERE table_name = ?",
        )?;
        let (mut rows, mut dropped) = (all.query([self.table])?, Vec::<i64>::new());
        while let Some(row) = rows.next()? {
            let (owner, scope): (String, String) = (row.get(1)?, row.get(2)?);
            if is_dropped(&owner, &scope) {
                self.note_change(&owner, &scope);
                dropped.push(row.get(0)?);
            }
        }
        dropped.into_iter().try_for_each(|partition| self.drop_partition(partition))
    }

    fn drop_partition(&self, partition: i64) -> Result<()> {
        self.execute("DELETE FROM thalweg_partition_rows WHERE partition_id = ?", [partition])?;
        self.execute("DELETE FROM thalweg_partitions WHERE id = ?", [partition])
    }

    fn execute(&self, sql: &str, arguments: impl rusqlite::Params) -> Result<()> {
        Ok(self.db.prepare_cached(sql)?.execute(arguments).map(drop)?)
    }
}
