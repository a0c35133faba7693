//! The order in which watched files are ingested, and when one that failed is tried again.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep_until},
};

use crate::{
    Error, File, Intake, Outcome, Source, Watch,
    checkpoint::Unread,
    naming::label_of,
    roster::Roster,
    watch::{Listing, Stamp},
};

/// How soon a file that could not be opened is tried again, though it has not changed.
const RETRY: Duration = Duration::from_mins(5);
/// The same, for one that waits for a person's approval of another.
const ASK_AGAIN: Duration = Duration::from_secs(5);

/// All watches together look at about this many files a second, which costs under 1% of a core.
const FILES_A_SECOND: usize = 250;
/// What a look costs besides its files, counted in files.
const COST_OF_A_LOOK: usize = 10;
const LONGEST_REST: Duration = Duration::from_mins(1);

/// The [`Source`] of one [`Watch`]. It polls, because a network share tells of no changes.
#[derive(Debug)]
pub struct Folder {
    watch: Arc<Watch>,
    /// All that run together, this one too, each with its only source.
    together: Arc<[(Watch, Option<String>)]>,
    files: BTreeMap<PathBuf, Sighting>,
    /// The folders that could not be looked into.
    closed: BTreeMap<PathBuf, String>,
    /// Absent until the first look.
    roster: Option<Roster>,
}

#[derive(Debug)]
struct Sighting {
    stamp: Stamp,
    source: String,
    /// When to read it, unless that is done.
    due: Option<Instant>,
}

impl Folder {
    /// A source for each watch. They are made together, so that two files of one stem are noticed
    /// whichever watches they fall under.
    pub fn of_each(watches: Vec<Watch>) -> Vec<Box<dyn Source>> {
        let together: Arc<[_]> =
            watches.into_iter().map(|watch| (watch.clone(), watch.only_source())).collect();
        let folder = |(watch, _): &(Watch, _)| -> Box<dyn Source> {
            Box::new(Self {
                watch: Arc::new(watch.clone()),
                together: together.clone(),
                files: BTreeMap::new(),
                closed: BTreeMap::new(),
                roster: None,
            })
        };
        together.iter().map(folder).collect()
    }

    async fn look(&mut self, roster: &mut Roster, intake: &Intake) {
        let watch = self.watch.clone();
        let Listing { files, closed } =
            spawn_blocking(move || watch.list()).await.unwrap_or_default();
        let seen = self.files.iter().map(|(path, seen)| (path, &seen.stamp));
        if roster.has_looked() && closed == self.closed && seen.eq(&files) {
            return;
        }
        if !roster.has_looked() && files.is_empty() && closed.is_empty() {
            tracing::warn!("no file matches {:?} yet", self.watch.glob);
        }
        roster.keep_only(files.keys(), closed.keys());
        for (path, error) in &closed {
            roster.fail(
                &self.watch.source_of_folder(path),
                path,
                format!("the folder cannot be read: {error}"),
                intake,
            );
        }
        self.closed = closed;
        self.files.retain(|path, seen| files.get(path) == Some(&seen.stamp));
        for (path, stamp) in files {
            if self.files.contains_key(&path) {
                continue;
            }
            // A single poll cannot have watched a file, and goes by when it says that it last changed.
            let settled_for =
                if intake.once.is_some() { stamp.age(intake.now().into()) } else { Duration::ZERO };
            let mut due = Instant::now().checked_add(self.watch.settle.saturating_sub(settled_for));
            let source = match self.watch.source_of(&path) {
                Ok(source) => source,
                Err(error) => {
                    let stand_in = self.watch.source_of_folder(path.parent().unwrap_or(&path));
                    roster.fail(&stand_in, &path, error, intake);
                    self.files.insert(path, Sighting { stamp, source: stand_in, due: None });
                    continue;
                }
            };
            due = due.filter(|_| intake.wants(&source));
            roster.expect(&source);
            self.files.insert(path, Sighting { stamp, source, due });
        }
    }

    /// Reads what has settled, the oldest first, so that the newest has the last word.
    async fn read_due(&mut self, roster: &mut Roster, intake: &Intake) {
        let pending = self.files.iter().filter(|(_, seen)| seen.due.is_some());
        let mut pending: Vec<_> =
            pending.map(|(path, seen)| (seen.stamp.written, path.clone())).collect();
        pending.sort_by_cached_key(|(written, path)| (*written, in_natural_order(path)));
        let looked_at = Instant::now();
        let by_source = self.files_of_stems(looked_at).await;
        // The sources whose later files wait for one that is still settling, or is to be tried again.
        let mut held_up = HashSet::new();
        for (_, path) in pending {
            let Sighting { source, due, stamp } = &self.files[&path];
            let (source, stamp) = (source.clone(), *stamp);
            if held_up.contains(&source) || *due > Some(looked_at) {
                if intake.once.is_some() {
                    tracing::warn!("{source}: {:?} is left for the next poll", label_of(&path));
                }
                held_up.insert(source);
                continue;
            }
            if let Some(other) =
                by_source.get(&source).into_iter().flatten().find(|other| **other != path)
            {
                let error = format!(
                    "{:?} is of the source {source:?} too, and one would overwrite the other; rename \
                     one, or if they are versions of one source, give their table a `name`",
                    with_its_folder(other),
                );
                // It stays due, and is read once the other has gone.
                roster.fail(&source, &path, error, intake);
                continue;
            }

            let mut ends_the_round = false;
            let retry = match self.read(&path, roster, intake).await {
                Ok(()) => {
                    roster.clear(&source, &path);
                    None
                }
                Err(Error::Stopped) => return,
                // Another scheduler is at work on this source. The next look shows what it has left.
                Err(Error::Ingest(thalweg_ingest::Error::Overtaken { .. })) => Some(Duration::ZERO),
                // A logger has written to it meanwhile, which is nobody's fault.
                Err(_) if Stamp::of(&path) != Some(stamp) => Some(Duration::ZERO),
                Err(error) => {
                    // The store may be what has failed, so every later file waits.
                    ends_the_round = error.is_transient() && matches!(error, Error::Ingest(_));
                    let (message, retry) = explain(&error);
                    roster.fail(&source, &path, message, intake);
                    retry
                }
            };
            if let Some(seen) = self.files.get_mut(&path) {
                seen.due = retry.map(|delay| Instant::now() + delay);
            }
            if ends_the_round && intake.once.is_none() {
                return;
            }
            held_up.extend(retry.map(|_| source));
        }
    }

    /// The files under all watches, of the sources that are due here by their stems. Only a name or a capture
    /// says that several files are of one source, and a stem that they share does not.
    async fn files_of_stems(&self, now: Instant) -> HashMap<String, Vec<PathBuf>> {
        let due = self.files.values().filter(|seen| seen.due.is_some_and(|due| due <= now));
        let mut files: HashMap<_, _> = due.map(|seen| (seen.source.clone(), Vec::new())).collect();
        if files.is_empty() || !self.watch.goes_by_stems() {
            return HashMap::new();
        }
        let together = self.together.clone();
        let listing = spawn_blocking(move || {
            for (watch, only_source) in &*together {
                if only_source.as_ref().is_some_and(|source| !files.contains_key(source)) {
                    continue;
                }
                for path in watch.list().files.into_keys() {
                    if let Some(own) =
                        watch.source_of(&path).ok().and_then(|source| files.get_mut(&source))
                    {
                        own.push(path);
                    }
                }
            }
            files
        });
        listing.await.unwrap_or_default()
    }

    /// Ingests a file, unless the store has had it.
    async fn read(&self, path: &Path, roster: &mut Roster, intake: &Intake) -> Result<(), Error> {
        if intake.stop.is_cancelled() {
            return Err(Error::Stopped);
        }
        let Sighting { source, stamp, .. } = &self.files[path];
        let (watch, own_path, stamp) = (self.watch.clone(), path.to_owned(), *stamp);
        let opened = spawn_blocking(move || watch.open(&own_path, stamp)).await;
        let (bytes, digest) =
            opened.unwrap_or_else(|error| Err(error.into())).map_err(Error::Open)?;
        let id = self.watch.id_of(path);
        let Some(unread) =
            Unread::find(&*intake.store, source, id.as_os_str(), digest, stamp.written).await?
        else {
            return Ok(());
        };

        let label = label_of(path);
        let file = File {
            modified: Some(stamp.written),
            bookmark: Some(unread),
            ..File::new(&label, bytes)
        };
        let mut options = self.watch.options.clone();
        if !self.watch.goes_by_stems() {
            options.source = Some(source.clone());
        }
        roster.attempt(source, intake);
        for report in intake.ingest(file, options).await? {
            intake.tell(source, Outcome::Passed(&label, &report));
        }
        Ok(())
    }

    /// When the files that have yet to settle will have.
    fn due_times(&self) -> impl Iterator<Item = Instant> {
        self.files.values().filter_map(|seen| seen.due)
    }

    /// A second, unless there is so much to look at that it would keep the machine busy.
    fn rest(&self) -> Duration {
        let second = Duration::from_secs(1);
        let cost = (self.files.len() + COST_OF_A_LOOK) * self.together.len();
        let idle = Duration::from_secs((cost / FILES_A_SECOND) as u64).min(LONGEST_REST);
        let now = Instant::now();
        let settling = self.due_times().filter(|due| *due > now).map(|due| due - now);
        settling.fold(self.watch.every.unwrap_or(idle), Duration::min).max(second)
    }
}

/// What to say of a file that failed, and how soon to try it again if it does not change.
fn explain(error: &Error) -> (String, Option<Duration>) {
    match error {
        Error::Ingest(thalweg_ingest::Error::AwaitingApproval { .. }) => {
            (error.to_string(), Some(ASK_AGAIN))
        }
        _ if error.is_transient() => (error.to_string(), Some(Duration::ZERO)),
        Error::Open(_) | Error::Ingest(thalweg_ingest::Error::Store(_)) => (
            format!("{error}; the source's newer files wait until it is mended or removed"),
            Some(RETRY),
        ),
        _ => (error.to_string(), None),
    }
}

#[async_trait]
impl Source for Folder {
    fn id(&self) -> String {
        self.watch.id()
    }

    async fn poll(&mut self, intake: &Intake) -> Duration {
        let mut roster =
            self.roster.take().unwrap_or_else(|| Roster::new(self.watch.clone(), intake));
        self.look(&mut roster, intake).await;
        let settled = self.due_times().max().filter(|due| *due > Instant::now());
        if let Some(settled) = settled.filter(|_| intake.once.is_some()) {
            intake.stop.run_until_cancelled(sleep_until(settled)).await;
            self.look(&mut roster, intake).await;
        }
        self.read_due(&mut roster, intake).await;
        roster.record(intake).await;
        self.roster = Some(roster);
        self.rest()
    }
}

/// Enough of a path to tell it from its namesake, and no more for a token to see.
/// Of files that were written in one instant, as from an archive, `d9` comes before `d10`.
fn in_natural_order(path: &Path) -> Vec<(usize, Vec<u8>)> {
    let runs = path
        .as_os_str()
        .as_encoded_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| (run.len(), run.to_vec())).collect()
}

fn with_its_folder(path: &Path) -> PathBuf {
    path.iter().skip(path.iter().count().saturating_sub(2)).collect()
}
