use std::{
    path::Path,
    time::{Instant, SystemTime},
};

use rusqlite::{Connection, config::DbConfig};
use thalweg_log::{StorageError, StorageErrorKind, engine::Clock};
use thalweg_sqlite_file::{self as file, Schema};
use thalweg_wire::Pattern;

use crate::{Error, Replica, error::Result, partition::Partition, records, rows::Rows};

const SCHEMA: Schema = Schema {
    table: "thalweg_replica",
    migrations: &[
        |db, _| Ok(db.execute_batch(include_str!("migrations/1.sql"))?),
        |db, _| {
            db.execute_batch(include_str!("migrations/2.sql"))?;
            let done = fill_in_checksums(db).and_then(|()| restart_widened_subscriptions(db));
            Ok(done
                .map_err(|error| StorageError::new(StorageErrorKind::Other, error.to_string()))?)
        },
    ],
};

/// How to open a replica.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    file: file::Options,
    clock: Clock,
}

impl Options {
    /// The defaults, which [`Replica::open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to create the replica if there is none. On by default.
    pub fn create(mut self, create: bool) -> Self {
        self.file.create = create;
        self
    }

    /// Creates a view, or replaces the one that was made so before. Anything else of that name stays.
    /// `select` must read the view `thalweg_rows`.
    pub fn view(mut self, name: impl Into<String>, select: impl Into<String>) -> Self {
        self.file.views.push((name.into(), select.into()));
        self
    }

    /// Asks `now` for the time, in place of the system.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Clock::new(now);
        self
    }

    /// Opens the replica at `path`. A file that holds anything else is left untouched.
    pub fn open(self, path: impl AsRef<Path>) -> Result<Replica> {
        let given = path.as_ref();
        let (db, path) = file::open(given, &SCHEMA, &self.file).map_err(|error| {
            let path = given.to_owned();
            match error {
                file::Error::NotFound => Error::NotFound { path },
                file::Error::Foreign | file::Error::NotSqlite(_) => Error::Foreign { path },
                file::Error::NewerFormat { found, supported } => {
                    Error::NewerFormat { path, found, supported }
                }
                file::Error::Storage(cause) => Error::Storage(cause),
            }
        })?;
        // A copy may have lost the mode, and a snapshot would then block every pull.
        if !db.is_readonly("main")? {
            file::use_wal(&db, Instant::now(), self.file.lock_timeout).map_err(Error::Storage)?;
        }
        // The schema's triggers are there to tell of other programs' changes.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        Ok(Replica::new(db, path, self.clock))
    }
}

fn fill_in_checksums(db: &Connection) -> Result<()> {
    Partition::select(db, "", [])?.into_iter().try_for_each(|mut partition| {
        partition.checksum = partition.count(db, "")?;
        partition.save(db)
    })
}

/// In format 1 only a final `*` was a wildcard. A scope with another now holds more rows than were
/// pulled for it, so its subscription bootstraps again.
fn restart_widened_subscriptions(db: &Connection) -> Result<()> {
    let mut ids = db.prepare("SELECT id FROM thalweg_subscriptions")?;
    for id in ids.query_map([], |row| row.get::<_, String>(0))?.collect::<Vec<_>>() {
        // A damaged record is left to be reported when it is used.
        let Ok(Some(mut subscription)) = records::find(db, &id?) else { continue };
        let means_more = |scope: &Pattern| {
            let text = scope.as_str();
            text.strip_suffix('*').unwrap_or(text).contains('*')
        };
        if subscription.effective_scopes().iter().any(means_more) {
            subscription.start_over("scopes_changed");
            records::save(db, &subscription)?;
            let table = subscription.table();
            Rows::new(db, table).sweep(&records::of_table(db, table)?)?;
        }
    }
    Ok(())
}
