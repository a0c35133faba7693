use std::path::{Path, PathBuf};

use crate::error::{Fault, Result};

/// Which file a store's path led to when it was opened.
///
/// On Unix an open file lives on when it is removed or replaced. SQLite would go on confirming writes
/// that nobody can ever read, and a follower would wait for ever.
#[derive(Clone)]
pub(crate) struct Anchor {
    path: PathBuf,
    file: (u64, u64),
}

impl Anchor {
    pub(crate) fn at(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), file: identity(path)? })
    }

    pub(crate) fn check(&self) -> Result<()> {
        match identity(&self.path) {
            Ok(file) if file == self.file => Ok(()),
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
            _ => Err(Fault::other(format!(
                "{} was removed or replaced while it was open; start again to use what is there",
                self.path.display()
            ))),
        }
    }
}

/// This opens nothing, since closing a descriptor would drop SQLite's locks.
#[cfg(unix)]
fn identity(path: &Path) -> std::io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|about| (about.dev(), about.ino()))
}

/// Elsewhere SQLite keeps the file from being removed.
#[cfg(not(unix))]
fn identity(_: &Path) -> std::io::Result<(u64, u64)> {
    Ok((0, 0))
}
