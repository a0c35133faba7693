//! The files on which this process holds SQLite's locks, so that nothing else in it opens them.
//!
//! On Unix, closing any descriptor of a file drops every lock that the process has on that file. The
//! next process to come then takes itself for the only one, and removes the write-ahead log from under
//! us, with writes that were confirmed. The locks belong to the process, and so does this list.
//!
//! Whatever reads a file that a user has named opens it with [`open`].

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use thalweg_wire::Mutex;

/// What is added to a database's name to make those of the files beside it.
const SUFFIXES: [&str; 4] = ["-wal", "-shm", "-journal", "-wake"];

static DATABASES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Keeps a database on the list. An engine holds one for as long as it has a connection.
#[derive(Debug)]
pub struct Registration(PathBuf);

impl Registration {
    /// Lists the database at `path`, which need not exist yet.
    pub fn new(path: &Path) -> Self {
        let resolved = path.canonicalize().or_else(|_| std::path::absolute(path));
        let path = resolved.unwrap_or_else(|_| path.to_owned());
        DATABASES.lock().push(path.clone());
        Self(path)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut all = DATABASES.lock();
        if let Some(place) = all.iter().position(|path| *path == self.0) {
            all.swap_remove(place);
        }
    }
}

/// The listed databases and the files beside them, at one moment. They are known by what they are
/// and not by name, so a link to one counts too.
#[derive(Debug, Default)]
pub struct LockedFiles {
    databases: Vec<Identity>,
    beside: Vec<Identity>,
}

impl LockedFiles {
    /// Looks, and opens nothing.
    pub fn now() -> Self {
        let mut files = Self::default();
        let paths = DATABASES.lock().clone();
        for path in paths {
            // A link that led nowhere when it was listed leads to the new database now.
            let path = path.canonicalize().unwrap_or(path);
            files.databases.extend(identity(&path));
            for suffix in SUFFIXES {
                let mut name = path.clone().into_os_string();
                name.push(suffix);
                files.beside.extend(identity(name.as_ref()));
            }
        }
        files
    }

    /// Whether `path` leads to one of them.
    pub fn contains(&self, path: &Path) -> bool {
        identity(path).is_some_and(|file| self.has(&file))
    }

    fn has(&self, file: &Identity) -> bool {
        self.databases.contains(file) || self.beside.contains(file)
    }

    /// Refuses a `path` that is about to be opened as a database, if it is a file beside another. The
    /// database itself may be opened twice, since SQLite keeps count of its own descriptors.
    pub fn check_not_beside(&self, path: &Path) -> io::Result<()> {
        match identity(path) {
            Some(file) if self.beside.contains(&file) => Err(refusal()),
            _ => Ok(()),
        }
    }
}

/// Opens a file to read, unless it is one of the [`LockedFiles`].
pub fn open(path: &Path) -> io::Result<File> {
    if LockedFiles::now().contains(path) {
        return Err(refusal());
    }
    let file = File::open(path)?;
    #[cfg(unix)]
    if LockedFiles::now().has(&identity_of(&file.metadata()?)) {
        // The path was pointed at it between the look and the opening. It is closing that does the
        // harm, so this descriptor stays open for good.
        std::mem::forget(file);
        return Err(refusal());
    }
    Ok(file)
}

fn refusal() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "it is one of the store's own files")
}

/// The device and the inode.
#[cfg(unix)]
type Identity = (u64, u64);

#[cfg(unix)]
fn identity(path: &Path) -> Option<Identity> {
    path.metadata().ok().as_ref().map(identity_of)
}

#[cfg(unix)]
fn identity_of(about: &std::fs::Metadata) -> Identity {
    use std::os::unix::fs::MetadataExt;
    (about.dev(), about.ino())
}

/// Elsewhere a lock belongs to its handle, so a hard link that goes unnoticed does no harm.
#[cfg(not(unix))]
type Identity = PathBuf;

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<Identity> {
    path.canonicalize().ok()
}
