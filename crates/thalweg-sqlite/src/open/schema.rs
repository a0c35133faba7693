use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use rusqlite::{Connection, Transaction, TransactionBehavior, config::DbConfig};
use thalweg_log::{Tag, engine};

use super::{connect, use_wal};
use crate::{
    OpenError, Options,
    error::{Fault, Result},
};

/// What brings a store from each format to the next. The first makes format 1 of nothing.
const MIGRATIONS: [&str; 2] = [include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
const FORMAT: i64 = MIGRATIONS.len() as i64;

/// A file that holds a store of the current format.
pub(crate) struct Prepared {
    pub(crate) db: Connection,
    /// With links resolved, so that every process finds the same side file.
    pub(crate) path: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Nothing,
    OtherTables,
    Store { format: i64 },
}

/// Checks what is at `path`, and writes to it only if it is, or may become, a store.
pub(crate) fn prepare(given: &Path, options: &Options) -> Result<Prepared, OpenError> {
    let path = given.to_owned();
    let failed =
        |fault: Fault| OpenError::Storage { path: given.into(), cause: fault.into_storage() };
    if is_special_to_sqlite(given) {
        return Err(failed(Fault::other(
            "a store's path is that of a file; for a store in memory use memory://, and for a file \
             of this name begin it with ./",
        )));
    }
    if !options.create && !given.try_exists().map_err(|error| failed(error.into()))? {
        return Err(OpenError::NotFound { path });
    }
    let bytes = given.metadata().map_or(0, |file| file.len());
    let was_in_use = has_log(given);
    unlock_side_files(given);
    let db = connect_first(given, options).map_err(failed)?;
    // Closing would copy a log that we found into a file that we refuse.
    let keep_log = |keep| db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep);
    keep_log(was_in_use).map_err(|error| failed(error.into()))?;
    let contents = contents(&db).map_err(failed)?;
    if !was_in_use {
        check_length(&db, bytes).map_err(failed)?;
    }
    match contents {
        Contents::Store { format: found } if found > FORMAT => {
            return Err(OpenError::NewerFormat { path, found, supported: FORMAT });
        }
        Contents::Store { format: found @ ..1 } => {
            return Err(failed(Fault::damaged(format_args!("it claims format {found}"))));
        }
        Contents::Store { format: found @ ..FORMAT } if db.is_readonly("main") == Ok(true) => {
            return Err(failed(Fault::other(format!(
                "it has format {found}, and cannot be written to, which its upgrade to format \
                 {FORMAT} needs; open a writable copy"
            ))));
        }
        Contents::Store { .. } => {}
        Contents::OtherTables if !options.share => return Err(OpenError::Foreign { path }),
        _ if !options.create => return Err(OpenError::NotFound { path }),
        _ => {}
    }
    keep_log(false).map_err(|error| failed(error.into()))?;
    complete(db, given, options).map_err(failed)
}

/// Whether some of the store may be in a log beside it, as when it is in use or a process has died.
fn has_log(path: &Path) -> bool {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let is_filled = |suffix| beside(&path, suffix).metadata().is_ok_and(|file| file.len() > 0);
    ["-wal", "-journal"].into_iter().any(is_filled)
}

/// SQLite makes these with the store's permissions. If that was read-only then, they would go on
/// refusing writes once it is not.
fn unlock_side_files(path: &Path) {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let permissions = |path: &Path| path.metadata().ok().map(|file| file.permissions());
    let Some(wanted) = permissions(&path).filter(|own| !own.readonly()) else { return };
    for side in ["-wal", "-shm"].map(|suffix| beside(&path, suffix)) {
        if permissions(&side).is_some_and(|own| own.readonly()) {
            _ = std::fs::set_permissions(side, wanted.clone());
        }
    }
}

/// The file whose name is that of the store, and `suffix`.
pub(crate) fn beside(store: &Path, suffix: &str) -> PathBuf {
    let mut path = store.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// SQLite takes the lost part of a last page for zeros, and a file of one byte for an empty one.
/// `bytes` is the length of a file that nobody was writing.
fn check_length(db: &Connection, bytes: u64) -> Result<()> {
    let page_bytes: u32 = db.pragma_query_value(None, "page_size", |row| row.get(0))?;
    if !bytes.is_multiple_of(page_bytes.into()) {
        return Err(Fault::damaged("the file is cut short"));
    }
    Ok(())
}

fn connect_first(path: &Path, options: &Options) -> Result<Connection> {
    let path = std::path::absolute(path)?;
    // SQLite's own word for both of these is "unable to open database file".
    if path.is_dir() {
        return Err(Fault::other("it is a folder"));
    }
    if path.parent().is_some_and(|folder| !folder.is_dir()) {
        return Err(Fault::other("its folder does not exist"));
    }
    thalweg_log::locked_files::LockedFiles::now().check_not_beside(&path)?;
    connect(&path, options, options.create)
}

fn contents(db: &Connection) -> Result<Contents> {
    let sql = "SELECT count(*), total(name = 'thalweg_meta') > 0 FROM sqlite_schema";
    Ok(match db.query_one(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))? {
        (0_i64, _) => Contents::Nothing,
        (_, false) => Contents::OtherTables,
        (_, true) => {
            let format = db.query_one("SELECT format FROM thalweg_meta", [], |row| row.get(0))?;
            Contents::Store { format }
        }
    })
}

/// Adds what is missing. A store that lacks nothing is opened without the write lock.
fn complete(db: Connection, path: &Path, options: &Options) -> Result<Prepared> {
    if !db.is_readonly("main")? && !missing_statements(&db, options)?.is_empty() {
        use_wal(&db, Instant::now(), options.lock_timeout)?;
        let lock = Transaction::new_unchecked(&db, TransactionBehavior::Immediate)?;
        // Asked again under the lock, since two first starts can race.
        for statement in missing_statements(&lock, options)? {
            lock.execute_batch(&statement)?;
        }
        lock.commit()?;
    }
    Ok(Prepared { db, path: path.canonicalize()? })
}

fn missing_statements(db: &Connection, options: &Options) -> Result<Vec<String>> {
    let found = match contents(db)? {
        Contents::Store { format } => format,
        Contents::Nothing | Contents::OtherTables => 0,
    };
    let pending = MIGRATIONS.iter().skip(found as usize);
    let mut statements: Vec<_> = pending.map(|&script| script.to_owned()).collect();
    if found == 0 {
        let Tag(tag) = engine::random_tag()?;
        statements.push(format!("INSERT INTO thalweg_meta (format, tag) VALUES ({FORMAT}, {tag})"));
    } else if found < FORMAT {
        statements.push(format!("UPDATE thalweg_meta SET format = {FORMAT}"));
    }
    let mut taken = db.prepare("SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE")?;
    for (name, select) in &options.views {
        if !taken.exists([name])? {
            statements.push(format!("CREATE VIEW \"{}\" AS {select}", name.replace('"', "\"\"")));
        }
    }
    Ok(statements)
}

/// Whether SQLite's own tools would take this for a database in memory, and not for a path.
fn is_special_to_sqlite(path: &Path) -> bool {
    let text = path.to_string_lossy();
    text == ":memory:" || text.starts_with("file::memory:")
}
