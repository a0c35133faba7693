use std::{path::Path, time::Instant};

use rusqlite::Connection;
use thalweg_log::{StorageError, StorageErrorKind};
use thalweg_sqlite_file::{self as file, Schema};
use thalweg_wire::Pattern;

use crate::{Error, Replica, error::Result, records, rows::Rows};

const SCHEMA: Schema = Schema {
    table: "thalweg_replica",
    migrations: &[
        |db| Ok(db.execute_batch(include_str!("schema.sql"))?),
        |db| {
            let failed =
                |error: Error| StorageError::new(StorageErrorKind::Other, error.to_string());
            Ok(restart_widened_subscriptions(db).map_err(failed)?)
        },
    ],
};

/// How to open a replica.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options(file::Options);

impl Options {
    /// The defaults, which [`Replica::open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to create the replica if there is none. On by default.
    pub fn create(mut self, create: bool) -> Self {
        self.0.create = create;
        self
    }

    /// Creates a view, or replaces the one that was made so before. Anything else of that name stays.
    /// `select` must read the view `thalweg_rows`.
    pub fn view(mut self, name: impl Into<String>, select: impl Into<String>) -> Self {
        self.0.views.push((name.into(), select.into()));
        self
    }

    /// Opens the replica at `path`. A file that holds anything else is left untouched.
    pub fn open(self, path: impl AsRef<Path>) -> Result<Replica> {
        let given = path.as_ref();
        let (db, path) = file::open(given, &SCHEMA, &self.0).map_err(|error| {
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
            file::use_wal(&db, Instant::now(), self.0.lock_timeout).map_err(Error::Storage)?;
        }
        Ok(Replica::new(db, path))
    }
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
