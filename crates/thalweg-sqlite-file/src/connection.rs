use std::{
    fmt,
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};
use thalweg_log::StorageError;

use crate::error::{other, storage_error};

/// How to open a file.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to create it if there is none.
    pub create: bool,
    /// Whether it may be created in a database that has other tables.
    pub share: bool,
    /// Whether each commit is synced.
    pub sync: bool,
    /// How long to wait for another process's write.
    pub lock_timeout: Duration,
    /// The name and the `SELECT` of each view that it is to have.
    pub views: Vec<(String, String)>,
    /// Hears of a migration.
    pub on_upgrade: Progress,
}

/// Is told the share of some work that is done, from 0 to 1.
#[derive(Clone)]
pub struct Progress(pub Arc<dyn Fn(f64) + Send + Sync>);

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            create: true,
            share: false,
            sync: true,
            lock_timeout: Duration::from_secs(120),
            views: Vec::new(),
            on_upgrade: Progress(Arc::new(|_| {})),
        }
    }
}

/// Connects to the file at `path`, which must be absolute so that SQLite cannot take it for a URI.
pub fn connect(path: &Path, options: &Options, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let db = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    db.busy_timeout(options.lock_timeout.min(Duration::from_secs(3600)))?;
    db.set_prepared_statement_cache_capacity(128);
    // Otherwise SQLite plans a cached statement afresh whenever a bound of a range is bound anew.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    db.pragma_update(None, "synchronous", if options.sync { "FULL" } else { "NORMAL" })?;
    // On macOS a plain fsync stops at the drive's cache.
    db.pragma_update(None, "fullfsync", true)?;
    // One large pass must not leave a write-ahead log of its size behind.
    db.pragma_update(None, "journal_size_limit", 64 << 20)?;
    db.pragma_update(None, "wal_autocheckpoint", 4000)?;
    db.pragma_update(None, "cache_size", -8192)?;
    Ok(db)
}

/// Switches to write-ahead logging. A backup is not in that mode until it is first written to.
pub fn use_wal(db: &Connection, since: Instant, timeout: Duration) -> Result<(), StorageError> {
    let switch = || db.pragma_update_and_check(None, "journal_mode", "wal", |row| row.get(0));
    let mode: String = retry_while_busy(since, timeout, switch).map_err(storage_error)?;
    if mode != "wal" {
        return Err(other("its file system cannot hold a write-ahead log"));
    }
    Ok(())
}

/// Repeats `attempt` while the database is locked, until `timeout` has passed `since`.
///
/// SQLite's own handler backs off to 100 ms, which lets a busy neighbour starve a writer, and it
/// is not called at all for a change of journal mode.
pub fn retry_while_busy<T>(
    since: Instant,
    timeout: Duration,
    mut attempt: impl FnMut() -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    let mut pause = Duration::from_micros(50);
    loop {
        match attempt() {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && since.elapsed() < timeout =>
            {
                thread::sleep(pause);
                pause = (pause * 2).min(Duration::from_millis(2));
            }
            result => return result,
        }
    }
}
