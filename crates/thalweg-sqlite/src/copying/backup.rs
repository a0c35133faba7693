//! A backup is written in a hidden folder beside its place, and moved there once it is whole.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use rusqlite::Connection;
use tempfile::TempDir;
use thalweg_log::StorageError;

use thalweg_sqlite_file::beside;

use crate::{SqliteStore, error::Fault};

const FOLDER_PREFIX: &str = ".thalweg-backup-";
/// The file that a backup keeps locked for as long as it runs. It is not the copy itself, since on
/// some systems our lock would shut out SQLite's.
const LOCK: &str = "lock";
const COPY: &str = "copy";

impl SqliteStore {
    /// Writes one snapshot of the store to a new file, while others go on writing. The file appears
    /// only once it is whole and synced, and never in place of another.
    ///
    /// Dropping the future removes the partial copy. One that a killed process left is removed by the
    /// next backup to the same folder.
    pub async fn backup(&self, path: impl AsRef<Path>) -> Result<(), StorageError> {
        self.try_backup(path.as_ref()).await.map_err(Fault::into_storage)
    }

    async fn try_backup(&self, path: &Path) -> Result<(), Fault> {
        let path = std::path::absolute(path)?;
        let folder = vacant_place(&path)?.to_owned();
        // The future owns this, and not the thread, which a process that is ending does not wait for.
        let scratch = Scratch::new(&folder)?;
        let inside = scratch.folder.path().to_owned();
        self.apart(move |db| {
            remove_abandoned(&folder);
            write(db, &inside, &path)?;
            if cfg!(unix) {
                File::open(folder)?.sync_all()?;
            }
            Ok(())
        })
        .await
    }
}

/// The folder that `path` is in, if a backup may be put there.
fn vacant_place(path: &Path) -> Result<&Path, Fault> {
    // SQLite would play an old store's log into the new file.
    let is_taken = |suffix| beside(path, suffix).symlink_metadata().is_ok();
    let Some(folder) = path.parent().filter(|_| !["", "-wal"].into_iter().any(is_taken)) else {
        return Err(Fault::other("it or its write-ahead log exists; a backup replaces no file"));
    };
    if !folder.is_dir() {
        return Err(Fault::other("its folder does not exist"));
    }
    Ok(folder)
}

fn write(db: &Connection, scratch: &Path, path: &Path) -> Result<(), Fault> {
    let copy = tempfile::Builder::new().prefix(COPY).rand_bytes(0).tempfile_in(scratch)?;
    db.execute("VACUUM INTO CAST(? AS TEXT)", [copy.path().as_os_str().as_encoded_bytes()])?;
    copy.as_file().sync_all()?;
    copy.persist_noclobber(path).map_err(|failed| failed.error)?;
    Ok(())
}

/// A running backup's folder, which goes when this is dropped.
struct Scratch {
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    fn new(parent: &Path) -> io::Result<Self> {
        // Until the lock is held, another backup can take the folder for abandoned and remove it.
        loop {
            let folder = tempfile::Builder::new().prefix(FOLDER_PREFIX).tempdir_in(parent)?;
            let lock = match File::create(folder.path().join(LOCK)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                created => created?,
            };
            // On a file system without locks nobody else gets it either, so the folder is as safe.
            _ = lock.lock();
            if folder.path().try_exists()? {
                return Ok(Self { _lock: lock, folder });
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        discard(self.folder.path());
    }
}

/// A backup's thread may still be adding files, and one that came while the folder was being emptied
/// would keep it there. Under another name, the folder can get no more.
fn discard(folder: &Path) {
    let moved = beside(folder, "-ended");
    _ = fs::remove_dir_all(if fs::rename(folder, &moved).is_ok() { &moved } else { folder });
}

/// Removes what killed backups left in `folder`. What is another user's stays, and stops nothing.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if !is_folder || !entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX) {
            continue;
        }
        let scratch = entry.path();
        match File::open(scratch.join(LOCK)) {
            Ok(lock) if lock.try_lock().is_ok() => discard(&scratch),
            Ok(_) => {}
            // This removes only a folder that is still empty.
            Err(_) => _ = fs::remove_dir(scratch),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_of_a_backup_that_is_running_is_not_taken_for_abandoned() {
        let parent = tempfile::tempdir().unwrap();
        let running = Scratch::new(parent.path()).unwrap();
        let copy = running.folder.path().join(COPY);
        fs::write(&copy, "").unwrap();
        remove_abandoned(parent.path());
        assert!(copy.exists());

        running._lock.unlock().unwrap();
        remove_abandoned(parent.path());
        assert!(!copy.exists());
    }

    #[test]
    fn the_folder_of_a_backup_that_was_killed_before_it_had_a_lock_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        fs::create_dir(parent.path().join(format!("{FOLDER_PREFIX}a"))).unwrap();
        remove_abandoned(parent.path());
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }
}
