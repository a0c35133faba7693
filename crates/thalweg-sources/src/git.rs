//! The versions of a file in a git repository. This runs the program `git`.

use std::{
    collections::HashSet,
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use chrono::{DateTime, Utc};
use thalweg_ingest::{Pattern, Status, Target, passes_after};

use crate::{Error, File, naming::label_of};

/// A file as one commit left it.
#[derive(Clone, Debug)]
pub struct GitVersion {
    /// The file's name and the commit, as in `rates.csv@4f2a9c01d3`.
    pub label: String,
    /// The commit's date, or that of an earlier commit if that is later.
    pub at: DateTime<Utc>,
    folder: PathBuf,
    /// The commit and the path that the file had there.
    object: String,
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).stdin(Stdio::null());
    git
}

/// The versions of the file at `path` that `source` has yet to have, the oldest first. They are those on
/// the current branch's own line, through any renames. This blocks.
pub async fn git_versions(
    target: &(impl Target + ?Sized),
    source: &str,
    path: &Path,
) -> Result<Vec<GitVersion>, Error> {
    let mut versions = versions_of(path)?;
    if !target.sources(&Pattern::exact(source)?).await?.is_empty() {
        let passes = passes_after(target, source, 0).await?;
        let applied = passes.iter().filter(|pass| pass.status == Status::Applied);
        let commits: HashSet<_> =
            applied.filter_map(|pass| commit_in(pass.label.as_ref()?)).collect();
        let is_done = |version: &GitVersion| {
            commit_in(&version.label).is_some_and(|own| commits.contains(own))
        };
        let done = versions.iter().rposition(is_done);
        versions.drain(..done.map_or(0, |last| last + 1));
    }
    Ok(versions)
}

/// A label's commit, which stays the same when its file is renamed.
fn commit_in(label: &str) -> Option<&str> {
    Some(label.rsplit_once('@')?.1)
}

fn versions_of(path: &Path) -> Result<Vec<GitVersion>, Error> {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let mut versions = Vec::new();
    let mut start = Some(("HEAD".to_owned(), format!(":(literal){}", label_of(path))));
    while let Some((from, file)) = start.take() {
        for entry in log(folder, &from, &file)?.split('\u{1}').filter(|entry| !entry.is_empty()) {
            let fields: Vec<_> = entry.split('\0').filter(|field| !field.is_empty()).collect();
            let parsed = || {
                let [head, change, .., inside] = fields[..] else { return None };
                let (commit, seconds) = head.split_once(' ')?;
                Some((
                    commit,
                    DateTime::from_timestamp(seconds.parse().ok()?, 0)?,
                    change.trim(),
                    inside,
                ))
            };
            let (commit, at, change, inside) =
                parsed().ok_or_else(|| Error::option("git's log is not as expected"))?;
            let label = format!("{}@{commit:.10}", label_of(path));
            versions.push(GitVersion {
                label,
                at,
                folder: folder.to_owned(),
                object: format!("{commit}:{inside}"),
            });
            // Git would go on with the file that this one is much like, which is another's history.
            if change.starts_with('C') {
                start = Some((format!("{commit}^"), format!(":(top,literal){inside}")));
                break;
            }
        }
    }
    versions.reverse();
    let Some(mut latest) = versions.first().map(|first| first.at) else {
        return Err(Error::option("no commit of this branch has the file"));
    };
    for version in &mut versions {
        latest = latest.max(version.at);
        version.at = latest;
    }
    Ok(versions)
}

/// For each commit that left the file changed, the newest first: its name and time, how, and the file's path.
fn log(folder: &Path, from: &str, file: &str) -> Result<String, Error> {
    let options = "log --first-parent --diff-merges=first-parent --follow --diff-filter=d --no-relative \
                   --no-show-signature --name-status -z";
    let mut log = git(folder);
    log.args(options.split(' ')).args(["--format=%x01%H %ct", from, "--", file]);
    let log =
        log.output().map_err(|error| Error::option(format_args!("cannot run git: {error}")))?;
    match log.status.success() {
        true => Ok(String::from_utf8_lossy(&log.stdout).into_owned()),
        false => {
            Err(Error::option(format_args!("git: {}", String::from_utf8_lossy(&log.stderr).trim())))
        }
    }
}

impl GitVersion {
    /// Its bytes, under its label.
    pub fn open(&self) -> Result<File<'static>, Error> {
        let mut show = git(&self.folder);
        show.args(["cat-file", "blob", &self.object]).stdout(Stdio::piped());
        Ok(File::new(&self.label, Output(show.spawn().map_err(Error::Open)?)))
    }
}

/// What a program prints. If the program fails, so does the read, since half a file must not pass for one.
struct Output(Child);

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.stdout.as_mut().map_or(Ok(0), |out| out.read(buffer))?;
        if bytes == 0 && !buffer.is_empty() && !self.0.wait()?.success() {
            return Err(io::Error::other("git could not show it"));
        }
        Ok(bytes)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
