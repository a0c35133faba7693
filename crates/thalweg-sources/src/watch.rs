//! A glob of files to watch, and looking at them.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use thalweg_ingest::check_source;
use thalweg_log::locked_files::{self, LockedFiles};

use crate::{
    Error, FileOptions,
    capture::{Capture, MATCHING, PLACEHOLDER},
    naming::{default_source, label_of},
};

/// Files to ingest whenever they change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Watch {
    /// As it was given.
    given: String,
    /// With its folder, and with a `*` for any `{source}`.
    pub(crate) glob: String,
    capture: Option<Capture>,
    /// How long a file must stay as it is before it is read. Five seconds by default.
    pub settle: Duration,
    /// How often the files are looked at. By default each second, or less often where there are hundreds.
    pub every: Option<Duration>,
    /// How long each source may go without a new reading before it is silent.
    pub expect_every: Option<Duration>,
    /// How each is ingested. With no `source`, each is of the source that its path's `{source}` names, or else
    /// its stem. A `source` may hold `{source}` too.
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
    /// Watches the files that a path or glob matches. A relative one starts from `folder`. In it, `{source}`
    /// matches as a `*` does, and names the source.
    pub fn new(folder: &Path, glob: &str) -> Result<Self, Error> {
        let mut others = glob.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        let is_placeholder = |word: &&str| word.chars().all(|c| c.is_ascii_alphabetic());
        if let Some(word) = others.find(|word| *word != "source" && is_placeholder(word)) {
            return Err(Error::option(format_args!(
                "{{{word}}} means nothing here; only {{source}} does"
            )));
        }
        Capture::of(glob)?;
        glob::Pattern::new(&glob.replace(PLACEHOLDER, "*")).map_err(Error::option)?;
        if folder.join(glob).is_dir() {
            let example = Path::new(glob).join("*.csv");
            return Err(Error::option(format_args!(
                "it is a folder; name the files in it, as in {example:?}"
            )));
        }
        let folder = glob::Pattern::escape(&folder.to_string_lossy());
        let whole = |glob: &str| Path::new(&folder).join(glob).display().to_string();
        let mut watch = Self {
            given: glob.to_owned(),
            glob: whole(&glob.replace(PLACEHOLDER, "*")),
            capture: None,
            settle: Duration::from_secs(5),
            every: None,
            expect_every: None,
            options: FileOptions::default(),
        };
        watch.capture = Capture::of(&watch.id_of(Path::new(&whole(glob))).to_string_lossy())?;
        Ok(watch)
    }

    /// Fails if the source's name and the path disagree on whether there are many sources.
    pub fn check(&self) -> Result<(), Error> {
        match (&self.capture, self.options.source.as_ref().map(|name| name.contains(PLACEHOLDER))) {
            (Some(_), Some(false)) => Err(Error::option(
                "the path names its sources, so `name` must hold {source} too, or be left out",
            )),
            (None, Some(true)) => {
                Err(Error::option("`name` holds {source}, and the path does not"))
            }
            _ => Ok(()),
        }
    }

    /// No source's name has a slash, so this is never the id of a polled one.
    pub(crate) fn id(&self) -> String {
        format!("{}/{}", self.options.source.as_deref().unwrap_or_default(), self.given)
    }

    /// The source that all its files are of, if that does not depend on which there are.
    #[doc(hidden)]
    pub fn only_source(&self) -> Option<String> {
        let tail = self.id_of(Path::new(&self.glob));
        let is_one = self.capture.is_none()
            && (self.options.source.is_some() || !has_wildcard(tail.as_os_str()));
        is_one.then(|| self.source_of(&tail).ok())?
    }

    pub(crate) fn goes_by_stems(&self) -> bool {
        self.options.source.is_none() && self.capture.is_none()
    }

    pub(crate) fn source_of(&self, path: &Path) -> Result<String, String> {
        let source = match (&self.capture, &self.options.source) {
            (None, None) => default_source(&label_of(path)),
            (None, Some(name)) => name.clone(),
            (Some(capture), name) => {
                let id = self.id_of(path);
                name.as_deref()
                    .unwrap_or(PLACEHOLDER)
                    .replace(PLACEHOLDER, capture.in_path(&id.to_string_lossy())?)
            }
        };
        check_source(&source).map_err(|error| format!("give the source another name: {error}"))?;
        Ok(source)
    }

    /// The name under which to show what is wrong with a folder, or with a file in it that is of no source.
    pub(crate) fn source_of_folder(&self, path: &Path) -> String {
        let own = Some(label_of(path)).filter(|name| check_source(name).is_ok());
        self.only_source().or(own).unwrap_or_else(|| ".".to_owned())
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

    /// Hidden files are passed over, since copying tools write under such names, and so are a spreadsheet's lock
    /// files, hidden folders that would be sources, and the store's own files. This blocks.
    pub(crate) fn list(&self) -> Listing {
        let mut listing = Listing::default();
        let mut paths = Vec::new();
        for found in glob::glob_with(&self.glob, MATCHING).into_iter().flatten() {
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
        let is_hidden = |name: &OsStr| {
            [&b"."[..], b"~$"].iter().any(|start| name.as_encoded_bytes().starts_with(start))
        };
        paths.retain(|path| match self.capture {
            Some(_) => !self.id_of(path).iter().any(is_hidden),
            None => !path.file_name().is_some_and(is_hidden) || path == Path::new(&self.glob),
        });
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
    /// For how long the file has been as it is, by its own account.
    pub(crate) fn age(self, now: SystemTime) -> Duration {
        // That is in whole seconds, so the change may have been up to one later.
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(self.changed.max(0) as u64 + 1);
        now.duration_since(self.written.max(changed)).unwrap_or_default()
    }

    pub(crate) fn of(path: &Path) -> Option<Self> {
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
