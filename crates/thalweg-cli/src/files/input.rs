//! A path on the command line as a file to read.

use std::{io, path::Path};

use anyhow::Result;
use thalweg::ingest::{Pattern, Target};
use thalweg::sources::{File, FileOptions};

use crate::{global, output::Progress};

fn is_stdin(path: &Path) -> bool {
    path == "-"
}

/// The path as errors name it.
pub(super) fn shown(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() }
}

/// Standard input has no name to call the source by.
pub(super) fn require_source(path: &Path, source: Option<&str>) {
    if is_stdin(path) && source.is_none() {
        crate::usage_error("reading standard input needs --source NAME");
    }
}

/// The options of the flags, with those that the surroundings give.
pub(super) fn complete(mut options: FileOptions, source: Option<String>) -> Result<FileOptions> {
    options.source = source;
    options.default_zone = global::default_zone()?;
    options.author = global::user();
    Ok(options)
}

/// The file, if it is there and its source has a name.
pub(super) fn find(path: &Path, options: &FileOptions) -> Result<File<'static>> {
    anyhow::ensure!(
        !path.to_string_lossy().contains("://") || path.exists(),
        "a URL is not fetched here; pipe it in, as in `curl URL | thalweg ingest - --source NAME`, or poll it as a [[source]]"
    );
    let file = if is_stdin(path) { File::new(shown(path), io::stdin()) } else { File::at(path)? };
    options.source_for(file.label())?;
    Ok(file)
}

/// For a command that writes nothing, where a misspelt source would make every reading look new.
pub(super) async fn warn_if_unknown(target: &dyn Target, source: Option<&str>) -> Result<()> {
    if let Some(source) = source
        && target.sources(&Pattern::exact(source)?).await?.is_empty()
    {
        crate::output::warn(format_args!("the store has no source named {source:?} yet"));
    }
    Ok(())
}

/// Does `work` on a file, under a bar that shows how much of it is read.
pub(super) async fn with_progress<T>(file: File<'_>, work: impl AsyncFnOnce(File<'_>) -> T) -> T {
    let progress = Progress::start(format!("reading {}", file.label().unwrap_or_default()));
    let show = |done| if done < 1.0 { progress.set(done) } else { progress.note("read".into()) };
    work(file.on_progress(show)).await
}
