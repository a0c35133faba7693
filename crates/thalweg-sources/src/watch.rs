//! A glob of files to watch, and looking at them.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use thalweg_log::locked_files::{self, LockedFiles};

use crate::{
    Error, FileOptions,
    naming::{default_source, label_of},
};

/// Files to ingest whenever they change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Watch {
    pub(crate) glob: String,
    /// How long a file must stay as it is before it is read. Five seconds by default.
    pub settle: Duration,
    /// How each is ingested. With no `source`, each is of the source that its stem names.
    pub options: FileOptions,
}

/// When a file was last written, its length, and when its owner or permissions last changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub(crate) written: SystemTime,
    length: u64,
    changed: i64,
}

/// What a look has found.
#[derive(Default)]
pub(crate) struct Listing {
    pub(crate) files: BTreeMap<PathBuf, Stamp>,
    /// The folders that could not be looked into, and why.
    pub(crate) closed: BTreeMap<PathBuf, String>,
}

impl Watch {
    /// Watches the files that a path or glob matches. A relative one starts from `folder`.
    pub fn new(folder: &Path, glob: &str) -> Result<Self, Error> {
        glob::Pattern::new(glob).map_err(Error::option)?;
        if folder.join(glob).is_dir() {
            let example = Path::new(glob).join("*.csv");
            return Err(Error::option(format_args!(
                "it is a folder; name the files in it, as in {example:?}"
            )));
        }
        let folder = glob::Pattern::escape(&folder.to_string_lossy());
        let glob = Path::new(&folder).join(glob).display().to_string();
        Ok(Self { glob, settle: Duration::from_secs(5), options: FileOptions::default() })
    }

    /// The source that all its files are of, if that does not depend on which there are.
    pub fn only_source(&self) -> Option<String> {
        let tail = self.id_of(Path::new(&self.glob));
        (self.options.source.is_some() || !has_wildcard(tail.as_os_str()))
            .then(|| self.source_of(&tail))
    }

    pub(crate) fn source_of(&self, path: &Path) -> String {
        self.options.source.clone().unwrap_or_else(|| default_source(&label_of(path)))
    }

    /// The folders of the glob before its first wildcard. Matching drops a leading `./`, and so does this.
    fn fixed_folders(&self) -> impl Iterator<Item = &OsStr> {
        let folders = Path::new(&self.glob).parent().into_iter().flatten();
        folders.filter(|folder| *folder != ".").take_while(|folder| !has_wildcard(folder))
    }

    /// The rest of a path that matches, which is the same wherever the folder is mounted.
    pub(crate) fn id_of(&self, path: &Path) -> PathBuf {
        path.iter().filter(|part| *part != ".").skip(self.fixed_folders().count()).collect()
    }

    /// Hidden files are passed over, since copying tools write under such names, and so are the store's
    /// own. This blocks.
    pub(crate) fn list(&self) -> Listing {
        let mut listing = Listing::default();
        let mut paths = Vec::new();
        for found in glob::glob(&self.glob).into_iter().flatten() {
            match found {
                Ok(path) => paths.push(path),
                Err(error) => {
                    _ = listing.closed.insert(error.path().into(), error.error().to_string())
                }
            }
        }
        // A glob matches nothing, without an error, in a folder that is gone or is not mounted.
        let root = Path::new(".").join(self.fixed_folders().collect::<PathBuf>());
        if let (Err(error), true) = (root.read_dir(), paths.is_empty() && listing.closed.is_empty())
        {
            listing.closed.insert(root, error.to_string());
        }
        paths.retain(|path| !label_of(path).starts_with('.') || path == Path::new(&self.glob));
        // Asked after the folder was listed, so that it knows of every file of the store in the list.
        let locked = LockedFiles::now();
        paths.retain(|path| !locked.contains(path));
        listing.files.extend(
            paths.into_iter().filter_map(|path| Stamp::of(&path).map(|stamp| (path, stamp))),
        );
        listing
    }

    /// A file that was seen with `stamp`, and a digest of it and of how it is to be read. This blocks.
    pub(crate) fn open(
        &self,
        path: &Path,
        stamp: Stamp,
    ) -> io::Result<(impl Read + use<>, String)> {
        let mut file = locked_files::open(path)?;
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.options.as_given().as_bytes()).update_reader(&file)?;
        file.rewind()?;
        let unchanged = Unchanged { file, path: path.to_owned(), stamp };
        Ok((io::BufReader::with_capacity(1 << 20, unchanged), hasher.finalize().to_string()))
    }
}

fn has_wildcard(part: &OsStr) -> bool {
    part.to_string_lossy().contains(['*', '?', '['])
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let about = path.metadata().ok().filter(|about| about.is_file())?;
        #[cfg(unix)]
        let changed = std::os::unix::fs::MetadataExt::ctime(&about);
        #[cfg(not(unix))]
        let changed = 0;
        Some(Self { written: about.modified().ok()?, length: about.len(), changed })
    }
}

/// Reads a file, and fails once it is no longer the one that had settled.
struct Unchanged {
    file: std::fs::File,
    path: PathBuf,
    stamp: Stamp,
}

impl Read for Unchanged {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.file.read(buffer)?;
        // Asked after the read, so that no byte of a later version, and no early end, gets through.
        if Stamp::of(&self.path) != Some(self.stamp) {
            return Err(io::Error::other("it changed or went away while it was read"));
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_the_same_path_however_its_folder_is_spelt() {
        for (glob, path) in [
            ("drop/*/*.csv", "drop/a/b.csv"),
            ("./drop/*/*.csv", "drop/a/b.csv"),
            ("./*/*.csv", "./a/b.csv"),
            ("/srv/./drop/*/b.csv", "/srv/drop/a/b.csv"),
        ] {
            let watch = Watch::new(Path::new(""), glob).unwrap();
            assert_eq!(watch.id_of(Path::new(path)), Path::new("a/b.csv"), "{glob}");
        }
    }

    #[test]
    fn a_file_that_grows_once_it_has_settled_cannot_be_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.csv");
        std::fs::write(&path, "time,v\n").unwrap();
        let watch = Watch::new(folder.path(), "*.csv").unwrap();
        let (file, _) = watch.open(&path, watch.list().files[&path]).unwrap();
        std::fs::write(&path, "time,v\n2026-03-01,1").unwrap();
        assert!(io::read_to_string(file).unwrap_err().to_string().contains("it changed"));
    }
}
