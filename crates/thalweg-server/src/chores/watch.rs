//! Ingesting files as they change.
//!
//! It polls, because a watch is told nothing on a network share.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::File,
    io::{self, Seek},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use thalweg_api::{Code, Problem};
use thalweg_formats::{default_source, label_of};
use thalweg_ingest::Status;
use thalweg_log::locked_files::{self, LockedFiles};
use tokio::{task::spawn_blocking, time::Instant};

use super::bookmark::Unread;
use crate::{
    app::App,
    config::{Watched, past_fixed_folders},
    recipe::Origin,
};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How soon a file that failed is tried again, though it has not changed.
const RETRY: Duration = Duration::from_mins(5);

/// When a file was last written, its length, and when its owner or permissions last changed.
type Stamp = (SystemTime, u64, i64);

struct Sighting {
    stamp: Stamp,
    /// When to read it, unless that is done.
    due: Option<Instant>,
}

pub(super) async fn run(app: Arc<App>, watched: Watched) {
    let (watched, mut files) = (Arc::new(watched), BTreeMap::<PathBuf, Sighting>::new());
    let mut is_first_look = true;
    loop {
        let glob = watched.glob.clone();
        let found = spawn_blocking(move || find(&glob)).await.unwrap_or_default();
        if std::mem::take(&mut is_first_look) && found.is_empty() {
            tracing::warn!("no file matches {:?} yet", watched.glob);
        }
        for (path, _) in files.extract_if(.., |path, seen| found.get(path) != Some(&seen.stamp)) {
            app.troubles.clear(&source_for(&watched, &path), &path);
        }
        for (path, stamp) in found {
            files
                .entry(path)
                .or_insert(Sighting { stamp, due: Instant::now().checked_add(watched.settle) });
        }
        ingest_due(&app, &watched, &mut files).await;
        if !super::rest(&app, LOOK_EVERY).await {
            return;
        }
    }
}

/// Hidden files are passed over, since copying tools write under such names, and so are the store's own.
fn find(glob: &str) -> BTreeMap<PathBuf, Stamp> {
    let mut paths: Vec<_> = glob::glob(glob).into_iter().flatten().flatten().collect();
    paths.retain(|path| !label_of(path).starts_with('.') || path == Path::new(glob));
    // Asked after the folder was listed, so that it knows of every file of the store in the list.
    let locked = LockedFiles::now();
    paths.retain(|path| !locked.contains(path));
    paths.into_iter().filter_map(|path| stamp(&path).map(|stamp| (path, stamp))).collect()
}

/// The files of each source, under all the tables.
async fn files_by_source(app: &Arc<App>) -> HashMap<String, Vec<PathBuf>> {
    let app = app.clone();
    let look = move || {
        let mut files: HashMap<_, Vec<_>> = HashMap::new();
        for watched in &app.config.sources {
            for path in find(&watched.glob).into_keys() {
                files.entry(source_for(watched, &path)).or_default().push(path);
            }
        }
        files
    };
    spawn_blocking(look).await.unwrap_or_default()
}

fn stamp(path: &Path) -> Option<Stamp> {
    let about = path.metadata().ok().filter(|about| about.is_file())?;
    #[cfg(unix)]
    let changed = std::os::unix::fs::MetadataExt::ctime(&about);
    #[cfg(not(unix))]
    let changed = 0;
    Some((about.modified().ok()?, about.len(), changed))
}

/// Takes the oldest first, so that the newest has the last word.
async fn ingest_due(
    app: &Arc<App>,
    watched: &Arc<Watched>,
    files: &mut BTreeMap<PathBuf, Sighting>,
) {
    let now = Instant::now();
    let mut pending: Vec<_> = files.iter_mut().filter(|(_, seen)| seen.due.is_some()).collect();
    pending.sort_by_key(|(_, seen)| seen.stamp.0);
    // Only a `name` says that several files are of one source. A stem that they share does not.
    let needs_own_stem = watched.name.is_none() && !pending.is_empty();
    let namesakes = if needs_own_stem { files_by_source(app).await } else { HashMap::new() };
    let mut held_up = HashSet::new();
    for (path, seen) in pending.into_iter().take_while(|_| !app.stopping.is_cancelled()) {
        // A source's later files wait for one that is still settling, or is to be tried again.
        let source = source_for(watched, path);
        if held_up.contains(&source) || seen.due > Some(now) {
            held_up.insert(source);
            continue;
        }
        if let Some(other) = namesakes.get(&source).into_iter().flatten().find(|o| *o != path) {
            let error = format!(
                "{:?} is of the source {source:?} too, and one would overwrite the other; rename \
                 one, or if they are versions of one source, give their table a `name`",
                with_its_folder(other),
            );
            // It stays due, and is read once the other has gone.
            app.troubles.set(&source, path, error);
            continue;
        }
        let job = (watched.clone(), path.clone(), seen.stamp);
        let outcome = app.run_pass(async move |app| ingest(app, &job.0, &job.1, job.2).await).await;
        let (due, note) = match &outcome {
            Ok(()) => (None, ""),
            // These may pass with no change to the file. Other sources go on.
            Err(Problem { code: Code::NotFound | Code::Internal | Code::Damaged, .. }) => {
                held_up.insert(source.clone());
                (Some(now + RETRY), "; the source's newer files wait until it is mended or removed")
            }
            Err(problem) if problem.status < 500 => (None, ""),
            Err(_) => (Some(now), ""),
        };
        match outcome {
            Ok(()) => app.troubles.clear(&source, path),
            Err(problem) => app.troubles.set(&source, path, format!("{problem}{note}")),
        }
        seen.due = due;
        if due == Some(now) {
            // The store failed. Later files wait, to keep the order.
            return;
        }
    }
}

/// Enough of a path to tell it from its namesake, and no more for a token to see.
fn with_its_folder(path: &Path) -> PathBuf {
    path.iter().skip(path.iter().count().saturating_sub(2)).collect()
}

fn source_for(watched: &Watched, path: &Path) -> String {
    watched.name.clone().unwrap_or_else(|| default_source(&label_of(path)))
}

/// This blocks.
async fn ingest(app: &App, watched: &Watched, path: &Path, seen: Stamp) -> Result<(), Problem> {
    let (source, name) = (source_for(watched, path), past_fixed_folders(&watched.glob, path));
    let (mut file, digest) =
        open(watched, path).map_err(|error| Problem::new(Code::NotFound, error))?;
    loop {
        let Some(unread) = Unread::find(&*app.store, &source, &name, &digest).await? else {
            return Ok(());
        };
        file.rewind().map_err(|error| Problem::new(Code::NotFound, error))?;
        let origin = Origin {
            source: &source,
            is_named_by_file: watched.name.is_none(),
            sees_readings: true,
        };
        let read = watched.recipe.read(app, origin, &file).await;
        let has_gone = || Problem::new(Code::Unavailable, "it went away while it was read");
        if stamp(path).ok_or_else(has_gone)? != seen {
            // It has begun to grow again, and the next look will see that.
            return Ok(());
        }
        let mut read = read?;
        let Some(bookmark) = unread.mark(&read.pass, seen.0.into()).await? else { return Ok(()) };
        read.pass.label = Some(label_of(path));
        let report = match app.target.submit_with(&read.pass, &bookmark).await {
            Err(thalweg_ingest::Error::Overtaken { .. }) => continue,
            report => report?,
        };
        app.metrics.pass(&report);
        read.warnings
            .iter()
            .chain(&report.warnings)
            .for_each(|warning| tracing::warn!("{path:?}: {warning}"));
        match report.status {
            Status::Refused => {
                tracing::warn!("{source}: refused {path:?}: {}", report.reasons.join("; "))
            }
            status => tracing::info!("{source}: {status} {path:?}"),
        }
        return Ok(());
    }
}

/// The file, and a digest of it and of how it is to be read.
fn open(watched: &Watched, path: &Path) -> io::Result<(File, String)> {
    let file = locked_files::open(path)?;
    let mut hasher = blake3::Hasher::new();
    hasher.update(watched.recipe.as_given().as_bytes()).update_reader(&file)?;
    Ok((file, hasher.finalize().to_string()))
}
