use std::{path::Path, thread, time::Duration};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use thalweg_wire::Pattern;

use crate::{Error, Replica, error::Result, records, rows::Rows};

const FORMAT: i64 = 2;

/// How to open a replica.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    create: bool,
    views: Vec<(String, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Self { create: true, views: Vec::new() }
    }
}

impl Options {
    /// The defaults, which [`Replica::open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to create the replica if there is none. On by default.
    pub fn create(mut self, create: bool) -> Self {
        self.create = create;
        self
    }

    /// Creates a view, unless the name is taken. `select` should read the view `thalweg_rows`.
    pub fn view(mut self, name: impl Into<String>, select: impl Into<String>) -> Self {
        self.views.push((name.into(), select.into()));
        self
    }

    /// Opens the replica at `path`. A file that holds anything else is left untouched.
    pub fn open(self, path: impl AsRef<Path>) -> Result<Replica> {
        let given = path.as_ref();
        if given.as_os_str() == ":memory:" {
            let why = "a replica is always a file; for a file of this name, begin it with ./";
            return Err(Error::storage(thalweg_log::StorageErrorKind::Other, why));
        }
        if !self.create && !given.exists() {
            return Err(Error::NotFound { path: given.into() });
        }
        // Absolute, so that SQLite cannot take it for a URI.
        let path = thalweg_log::locked_files::LockedFiles::now()
            .check_not_beside(given)
            .and_then(|()| std::path::absolute(given))
            .map_err(|error| Error::storage(thalweg_log::StorageErrorKind::Other, error))?;
        let mut db =
            connect(&path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        if !is_replica(&db, given)? && !self.create {
            return Err(Error::NotFound { path: given.into() });
        }
        db.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864",
        )?;
        // SQLite does not wait for the lock here, and two first starts can race.
        for tries_left in (0..1000).rev() {
            match db.pragma_update(None, "journal_mode", "wal") {
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                        && tries_left > 0 =>
                {
                    thread::sleep(Duration::from_millis(5));
                }
                result => {
                    result?;
                    break;
                }
            }
        }
        if !self.missing(&db, given)?.is_empty() || format(&db)? < FORMAT {
            let lock = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            lock.execute_batch(&self.missing(&lock, given)?)?;
            if format(&lock)? < 2 {
                migrate_to_format_2(&lock)?;
            }
            lock.commit()?;
        }
        Ok(Replica::new(db, path))
    }

    /// The SQL that creates what is not there yet.
    fn missing(&self, db: &Connection, path: &Path) -> Result<String> {
        let mut sql = String::new();
        if !is_replica(db, path)? {
            sql = format!(
                "{}INSERT INTO thalweg_replica VALUES ({FORMAT});",
                include_str!("schema.sql")
            );
        }
        for (name, select) in &self.views {
            if !db
                .prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE")?
                .exists([name])?
            {
                sql += &format!("CREATE VIEW \"{}\" AS {select};", name.replace('"', "\"\""));
            }
        }
        Ok(sql)
    }
}

fn format(db: &Connection) -> Result<i64> {
    Ok(db.query_one("SELECT format FROM thalweg_replica", [], |row| row.get(0))?)
}

/// In format 1 only a final `*` was a wildcard. A scope with another now holds more rows than were
/// pulled for it, so its subscription bootstraps again.
fn migrate_to_format_2(db: &Connection) -> Result<()> {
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
    Ok(db.execute_batch("UPDATE thalweg_replica SET format = 2")?)
}

pub(crate) fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let db = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_timeout(Duration::from_secs(120))?;
    Ok(db)
}

/// Whether the database is a replica. It is `false` only for an empty one.
fn is_replica(db: &Connection, path: &Path) -> Result<bool> {
    let sql = "SELECT count(*) > 0, total(name = 'thalweg_replica') > 0 FROM sqlite_schema";
    match db.query_one(sql, [], |row| Ok((row.get(0)?, row.get(1)?))) {
        Ok((false, _)) => Ok(false),
        Ok((true, true)) => match format(db)? {
            found if found > FORMAT => {
                Err(Error::NewerFormat { path: path.into(), found, supported: FORMAT })
            }
            ..1 => Err(Error::Foreign { path: path.into() }),
            _ => Ok(true),
        },
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
            Err(error.into())
        }
        _ => Err(Error::Foreign { path: path.into() }),
    }
}
