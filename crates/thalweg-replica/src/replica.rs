use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use event_listener::Event;
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior};
use thalweg_log::{engine::Clock, locked_files::Registration};
use thalweg_sqlite_file as file;
use thalweg_sync::{Subscription, Transport};
use thalweg_wire::{Pattern, SubscriptionCatchup, check_name, limits};

use crate::{Error, LocalWrite, Loss, Options, Puller, error::Result, records, rows::Rows, writes};

/// A replica's file. Clones share it, and other processes may read it or pull into it meanwhile.
///
/// Its own methods block while SQLite works. Those of its [`Puller`] do not.
#[derive(Clone, Debug)]
pub struct Replica(pub(crate) Arc<Shared>);

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) db: Mutex<Connection>,
    path: PathBuf,
    pub(crate) clock: Clock,
    /// Ends a follower's wait, so that it takes up a new subscription or a write at once.
    pub(crate) edited: Event,
    /// Outlasts the connection.
    _listed: Registration,
}

impl Replica {
    /// Opens the replica at `path` with the default [`Options`], creating it if need be.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(path)
    }

    pub(crate) fn new(db: Connection, path: PathBuf, clock: Clock) -> Self {
        let _listed = Registration::new(&path);
        Self(Arc::new(Shared { db: Mutex::new(db), path, clock, edited: Event::new(), _listed }))
    }

    /// Asks for the rows of `table` in `scopes`, from the next pull on.
    ///
    /// With an id that it has already, the subscription goes on from where it was. It starts anew
    /// if it was revoked or failed, or now asks for more. If it asks for less, the next pull deletes
    /// the rest; [`Snapshot::left_out`] tells what that is.
    pub fn subscribe(&self, id: &str, table: &str, scopes: Vec<Pattern>) -> Result<()> {
        self.subscribe_recent(id, table, scopes, None)
    }

    /// The same, but with `days` only for the rows of today and of so many days before, in UTC. Older ones
    /// are deleted, now and with each pull. Keys must begin with their time, as `2026-03-01T…`, which those
    /// of readings do.
    pub fn subscribe_recent(
        &self,
        id: &str,
        table: &str,
        scopes: Vec<Pattern>,
        days: Option<u32>,
    ) -> Result<()> {
        check_name("subscription id", id)?;
        limits::check(
            "the subscription",
            scopes.len(),
            limits::MAX_SUBSCRIPTION_SCOPES,
            "patterns",
        )?;
        self.write(|db| {
            let before = records::of_table(db, table)?;
            let mut now = without_repair(&before);
            now.retain(|other| other.id() != id);
            let mut subscription = match records::find(db, id)? {
                Some(other) if other.table() != table => {
                    return Err(Error::OtherTable { id: id.into(), table: other.table().into() });
                }
                Some(mut known) => {
                    known.resubscribe(scopes);
                    known
                }
                None => {
                    limits::check(
                        "the table",
                        now.len() + 1,
                        limits::MAX_SUBSCRIPTIONS,
                        "subscriptions",
                    )?;
                    Subscription::new(id, table, scopes)
                }
            };
            subscription.set_recent_days(days);
            match days {
                Some(_) => records::advance_first_key(db, &self.0.clock, &mut subscription)?,
                None => subscription.start_at(""),
            }
            now.insert(now.partition_point(|other| other.id() < id), subscription);
            records::replace(db, &before, &now)?;
            Rows::new(db, table).tidy(&before, &now)
        })?;
        self.0.edited.notify(usize::MAX);
        Ok(())
    }

    /// Has every subscription bootstrap again, from whichever store answers next. The rows stay
    /// readable until they are replaced.
    pub fn start_over(&self) -> Result<()> {
        self.write(|db| {
            let mut subscriptions = records::all(db)?;
            for subscription in &mut subscriptions {
                subscription.start_over("history_changed");
                records::save(db, subscription)?;
            }
            let tables: BTreeSet<_> = subscriptions.iter().map(Subscription::table).collect();
            tables
                .into_iter()
                .try_for_each(|table| Rows::new(db, table).sweep(&records::of_table(db, table)?))
        })?;
        self.0.edited.notify(usize::MAX);
        Ok(())
    }

    /// Removes a subscription, and the rows that no other needs. Returns whether there was one.
    /// This works even if its record is damaged.
    pub fn forget(&self, id: &str) -> Result<bool> {
        self.write(|db| {
            let sql = "DELETE FROM thalweg_subscriptions WHERE id = ? RETURNING table_name";
            let Some(table) = db.query_one(sql, [id], |row| row.get::<_, String>(0)).optional()?
            else {
                return Ok(false);
            };
            match records::of_table(db, &table) {
                // What a damaged one needs is not known. The rows go when it is forgotten in its
                // turn.
                Err(Error::DamagedRecord(_)) => {}
                others => {
                    let before = others?;
                    let now = without_repair(&before);
                    records::replace(db, &before, &now)?;
                    Rows::new(db, &table).sweep(&now)?;
                }
            }
            Ok(true)
        })
    }

    /// Begins a read transaction. Drop it soon: while it lives, the file's log cannot start again.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let db = file::connect(
            &self.0.path,
            &file::Options::default(),
            OpenFlags::SQLITE_OPEN_READ_ONLY,
        )?;
        // The moment is fixed by the first read, not by BEGIN.
        db.execute_batch("BEGIN")?;
        db.query_one("SELECT format FROM thalweg_replica", [], |_| Ok(()))?;
        Ok(Snapshot { db })
    }

    /// What pulls into this replica over `transport`.
    pub fn puller(&self, transport: impl Transport + 'static) -> Puller {
        Puller::new(self.clone(), Arc::new(transport))
    }

    /// Runs `work` in a transaction that commits only if it succeeds.
    pub(crate) fn write<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut db = self.0.db.lock();
        let transaction =
            db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(Error::from)?;
        let done = work(&transaction)?;
        transaction.commit().map_err(Error::from)?;
        Ok(done)
    }

    /// Runs `work` in a read transaction, on a thread that may block.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let replica = self.clone();
        blocking::unblock(move || work(&*replica.0.db.lock().transaction()?)).await
    }
}

/// The user's own subscriptions. When those change, a repair ends, since it would keep rows that they
/// have let go of. The next run finds the mismatch again.
pub(crate) fn without_repair(all: &[Subscription]) -> Vec<Subscription> {
    all.iter().filter(|one| !one.is_repair()).cloned().collect()
}

/// A replica at one moment: its rows, and how far each subscription had come.
#[derive(Debug)]
pub struct Snapshot {
    db: Connection,
}

impl Snapshot {
    /// For your own queries. It is read-only, and inside the snapshot's transaction.
    pub fn connection(&self) -> &Connection {
        &self.db
    }

    /// How far a subscription has caught up, from its stored record.
    pub fn catchup(&self, id: &str) -> Result<SubscriptionCatchup> {
        let known = records::find(&self.db, id)?.map(|subscription| subscription.catchup());
        Ok(known.unwrap_or_else(|| SubscriptionCatchup::Unknown { id: id.to_owned() }))
    }

    /// The rows that would be deleted if the subscription `id` asked only for `scopes`.
    pub fn left_out(&self, id: &str, scopes: &[Pattern]) -> Result<Loss> {
        let Some(narrowed) = records::find(&self.db, id)? else { return Ok(Loss::default()) };
        let mut others = without_repair(&records::of_table(&self.db, narrowed.table())?);
        others.retain(|other| other.id() != id);
        Loss::of(&self.db, |table, scope| {
            table == narrowed.table()
                && !scopes.iter().any(|pattern| pattern.matches(scope))
                && !others.iter().any(|other| other.holds(scope))
        })
    }

    /// Fails with [`Error::Stopped`] if the subscription was revoked or has failed.
    pub fn check_running(&self, id: &str) -> Result<()> {
        records::find(&self.db, id)?.map_or(Ok(()), |found| check_running(&found))
    }

    /// Whether it shows no row of any table.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(!self.db.prepare("SELECT 1 FROM thalweg_rows")?.exists([])?)
    }

    /// Every subscription, by id.
    pub fn subscriptions(&self) -> Result<Vec<Subscription>> {
        Ok(without_repair(&records::all(&self.db)?))
    }

    /// The writes that are pending or rejected, oldest first.
    pub fn writes(&self) -> Result<Vec<LocalWrite>> {
        writes::open(&self.db)
    }
}

pub(crate) fn check_running(subscription: &Subscription) -> Result<()> {
    match subscription.catchup() {
        SubscriptionCatchup::Known { id, status, reason_code, .. } if status != "active" => {
            Err(Error::Stopped { id, status, reason_code: reason_code.unwrap_or_default() })
        }
        _ => Ok(()),
    }
}
