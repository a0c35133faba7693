//! Checking what is at a path before anything is written to it.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, config::DbConfig};
use thalweg_log::locked_files::LockedFiles;

use crate::{Error, Options, Schema, connect, damaged, error::other};

/// Opens the file at `path` in the current format of `schema`. Beside the connection it returns the
/// path with links resolved, so that every process finds the same side files.
pub fn open(
    path: &Path,
    schema: &Schema,
    options: &Options,
) -> Result<(Connection, PathBuf), Error> {
    if !keeps_a_wal_safe(rusqlite::version_number()) {
        let why = format!(
            "this program has SQLite {}, which can corrupt a database that several connections write; link \
             3.51.3 or later, as the feature `bundled` does",
            rusqlite::version()
        );
        return Err(other(why).into());
    }
    if is_special_to_sqlite(path) {
        let why = "this path must be that of a file; for a store in memory use memory://, and for a \
                   file of this name begin it with ./";
        return Err(other(why).into());
    }
    if !options.create && !path.try_exists()? {
        return Err(Error::NotFound);
    }
    let bytes = path.metadata().map_or(0, |file| file.len());
    let was_in_use = has_log(path);
    unlock_side_files(path);
    let db = connect_first(path, options)?;

    // Closing would copy a log that we found into a file that we refuse.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, was_in_use)?;
    let format = schema.check(&db, options);
    // A file that is cut short may look empty, so this comes before whatever else was found.
    if !was_in_use && !matches!(format, Err(Error::NotSqlite(_))) {
        check_length(&db, bytes)?;
    }
    let format = format?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    schema.upgrade(&db, format, options)?;
    Ok((db, path.canonicalize()?))
}

/// Whether this version has the fix for a checkpoint that races with a reset of the write-ahead log. It was also
/// made in two older lines.
fn keeps_a_wal_safe(version: i32) -> bool {
    matches!(version, 3_044_006..3_045_000 | 3_050_007..3_051_000 | 3_051_003..)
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
pub fn beside(store: &Path, suffix: &str) -> PathBuf {
    let mut path = store.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// SQLite takes the lost part of a last page for zeros, and a file of one byte for an empty one.
/// `bytes` is the length of a file that nobody was writing.
fn check_length(db: &Connection, bytes: u64) -> Result<(), Error> {
    let page_bytes: u32 = db.pragma_query_value(None, "page_size", |row| row.get(0))?;
    if !bytes.is_multiple_of(page_bytes.into()) {
        return Err(damaged("the file is cut short").into());
    }
    Ok(())
}

fn connect_first(path: &Path, options: &Options) -> Result<Connection, Error> {
    let path = std::path::absolute(path)?;
    // SQLite's own word for both of these is "unable to open database file".
    if path.is_dir() {
        return Err(other("it is a folder").into());
    }
    if path.parent().is_some_and(|folder| !folder.is_dir()) {
        return Err(other("its folder does not exist").into());
    }
    LockedFiles::now().check_not_beside(&path)?;
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, options.create);
    Ok(connect(&path, options, flags)?)
}

/// Whether SQLite's own tools would take this for a database in memory, and not for a path.
fn is_special_to_sqlite(path: &Path) -> bool {
    let text = path.to_string_lossy();
    text == ":memory:" || text.starts_with("file::memory:")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_sqlite_with_the_fix_is_accepted() {
        let accepts = |versions: [i32; 4]| versions.map(super::keeps_a_wal_safe);
        assert_eq!(accepts([3_040_001, 3_045_001, 3_050_006, 3_051_002]), [false; 4]);
        assert_eq!(accepts([3_044_006, 3_050_007, 3_051_003, 3_053_000]), [true; 4]);
    }
}
