//! The order in which watched files are ingested, and when one that failed is tried again.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use tokio::{task::spawn_blocking, time::Instant};

use crate::{
    Checkpoint, Error, Failures, Fetched, File, Source, Watch, naming::label_of, watch::Stamp,
};

/// How soon a file that could not be opened is tried again, though it has not changed.
const RETRY: Duration = Duration::from_mins(5);
/// The same, for one that waits for a person's approval of another.
const ASK_AGAIN: Duration = Duration::from_secs(5);

/// The [`Source`] of one [`Watch`]. It polls, because a network share tells of no changes.
#[derive(Debug)]
pub struct Folder {
    watch: Arc<Watch>,
    /// All that run together, this one too.
    together: Arc<[Watch]>,
    files: BTreeMap<PathBuf, Sighting>,
    /// The folders that could not be looked into, once there has been a look.
    closed: Option<Vec<PathBuf>>,
    round: Option<Round>,
}

#[derive(Debug)]
struct Sighting {
    stamp: Stamp,
    /// When to read it, unless that is done.
    due: Option<Instant>,
}

/// What is left to do of one look.
#[derive(Debug, Default)]
struct Round {
    /// The oldest comes last and is taken first, so that the newest has the last word.
    pending: Vec<PathBuf>,
    /// The file that is being ingested.
    current: PathBuf,
    /// The sources whose later files wait for one that is still settling, or is to be tried again.
    held_up: HashSet<String>,
    /// The files of each source under all watches, if this one goes by stems.
    by_source: HashMap<String, Vec<PathBuf>>,
}

impl Folder {
    /// A source for each watch. They are made together, so that two files of one stem are noticed
    /// whichever watches they fall under.
    pub fn of_each(watches: Vec<Watch>) -> Vec<Box<dyn Source>> {
        let together: Arc<[Watch]> = watches.into();
        let folder = |watch: &Watch| -> Box<dyn Source> {
            Box::new(Self {
                watch: Arc::new(watch.clone()),
                together: together.clone(),
                files: BTreeMap::new(),
                closed: None,
                round: None,
            })
        };
        together.iter().map(folder).collect()
    }

    async fn look(&mut self, failures: &Failures) -> Round {
        let watch = self.watch.clone();
        let listing = spawn_blocking(move || watch.list()).await.unwrap_or_default();
        let watch = &self.watch;
        if self.closed.is_none() && listing.files.is_empty() {
            tracing::warn!("no file matches {:?} yet", watch.glob);
        }
        let was_closed = self.closed.replace(listing.closed.keys().cloned().collect());
        let opened =
            was_closed.into_iter().flatten().filter(|path| !listing.closed.contains_key(path));
        let changed =
            self.files.extract_if(.., |path, seen| listing.files.get(path) != Some(&seen.stamp));
        for path in opened.chain(changed.map(|(path, _)| path)) {
            failures.clear(&watch.source_of(&path), &path);
        }
        for (path, error) in &listing.closed {
            failures.set(
                &watch.source_of(path),
                path,
                format!("the folder cannot be read: {error}"),
            );
        }
        let due = Instant::now().checked_add(watch.settle);
        for (path, stamp) in listing.files {
            self.files.entry(path).or_insert(Sighting { stamp, due });
        }

        let mut round = Round::default();
        let pending = self.files.iter().filter(|(_, seen)| seen.due.is_some());
        round.pending = pending.map(|(path, _)| path.clone()).collect();
        round.pending.sort_by_key(|path| self.files[path].stamp.written);
        round.pending.reverse();
        // Only a name says that several files are of one source. A stem that they share does not.
        if watch.options.source.is_none() && !round.pending.is_empty() {
            let together = self.together.clone();
            round.by_source =
                spawn_blocking(move || files_by_source(&together)).await.unwrap_or_default();
        }
        round
    }

    /// The round's next file that may be read now.
    fn next_due(&mut self, failures: &Failures) -> Option<PathBuf> {
        let round = self.round.as_mut()?;
        while let Some(path) = round.pending.pop() {
            let source = self.watch.source_of(&path);
            let namesake =
                round.by_source.get(&source).into_iter().flatten().find(|other| **other != path);
            if round.held_up.contains(&source) || self.files[&path].due > Some(Instant::now()) {
                round.held_up.insert(source);
            } else if let Some(other) = namesake {
                let error = format!(
                    "{:?} is of the source {source:?} too, and one would overwrite the other; rename \
                     one, or if they are versions of one source, give their table a `name`",
                    with_its_folder(other),
                );
                // It stays due, and is read once the other has gone.
                failures.set(&source, &path, error);
            } else {
                round.current.clone_from(&path);
                return Some(path);
            }
        }
        None
    }

    async fn open(&self, path: PathBuf, checkpoint: &Checkpoint) -> Result<Option<Fetched>, Error> {
        let source = self.watch.source_of(&path);
        let id = self.watch.id_of(&path);
        let label = label_of(&path);
        let stamp = self.files[&path].stamp;
        let watch = self.watch.clone();
        let opened = spawn_blocking(move || watch.open(&path, stamp)).await;
        let (bytes, digest) =
            opened.unwrap_or_else(|error| Err(error.into())).map_err(Error::Open)?;
        let unread = checkpoint.unread(&source, id.as_os_str(), digest, stamp.written).await?;
        Ok(unread.map(|unread| Fetched {
            file: File {
                modified: Some(stamp.written),
                ..File::new(label, bytes).bookmarked(unread)
            },
            options: self.watch.options.clone(),
        }))
    }
}

#[async_trait]
impl Source for Folder {
    async fn fetch(&mut self, checkpoint: &Checkpoint, failures: &Failures) -> Option<Fetched> {
        if self.round.is_none() {
            self.round = Some(self.look(failures).await);
        }
        while let Some(path) = self.next_due(failures) {
            match self.open(path, checkpoint).await {
                Ok(Some(fetched)) => return Some(fetched),
                outcome => self.finished(outcome.map(drop), failures),
            }
        }
        self.round = None;
        None
    }

    fn finished(&mut self, outcome: Result<(), Error>, failures: &Failures) {
        let Some(Round { pending, current: path, held_up, .. }) = &mut self.round else { return };
        let Some(seen) = self.files.get_mut(path) else { return };
        let source = self.watch.source_of(path);
        match outcome {
            Ok(()) => {
                seen.due = None;
                failures.clear(&source, path);
            }
            // Another scheduler is at work on this source. The next look shows what it has left.
            Err(Error::Ingest(thalweg_ingest::Error::Overtaken { .. })) => {
                _ = held_up.insert(source)
            }
            Err(error @ Error::Ingest(thalweg_ingest::Error::AwaitingApproval { .. })) => {
                seen.due = Some(Instant::now() + ASK_AGAIN);
                failures.set(&source, path, error.to_string());
                held_up.insert(source);
            }
            // It stays due. All later files wait, since the store may be what has failed.
            Err(error) if error.is_transient() => {
                pending.clear();
                failures.set(&source, path, error.to_string());
            }
            // These may pass with no change to the file. Other sources go on.
            Err(error @ (Error::Open(_) | Error::Ingest(thalweg_ingest::Error::Store(_)))) => {
                seen.due = Some(Instant::now() + RETRY);
                let note = "the source's newer files wait until it is mended or removed";
                failures.set(&source, path, format!("{error}; {note}"));
                held_up.insert(source);
            }
            Err(error) => {
                seen.due = None;
                failures.set(&source, path, error.to_string());
            }
        }
    }
}

fn files_by_source(watches: &[Watch]) -> HashMap<String, Vec<PathBuf>> {
    let mut files: HashMap<_, Vec<_>> = HashMap::new();
    for watch in watches {
        for path in watch.list().files.into_keys() {
            files.entry(watch.source_of(&path)).or_default().push(path);
        }
    }
    files
}

/// Enough of a path to tell it from its namesake, and no more for a token to see.
fn with_its_folder(path: &Path) -> PathBuf {
    path.iter().skip(path.iter().count().saturating_sub(2)).collect()
}
