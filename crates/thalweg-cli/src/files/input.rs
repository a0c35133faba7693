use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, bail};
use thalweg::{
    formats::{self, Parsed, Reader},
    ingest::{self, Pass, Target},
    wire::limits::MAX_FILE_BYTES,
};

use super::options::{PassArgs, ReadArgs};
use crate::output::Progress;

/// A file that is open, and the source that it is of.
pub(super) struct Input {
    pub(super) source: String,
    /// The file's name, without its folder.
    pub(super) label: String,
    bytes: Box<dyn Read>,
}

pub(super) fn is_stdin(path: &Path) -> bool {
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

impl Input {
    pub(super) fn open(path: &Path, source: Option<&str>) -> Result<Self> {
        let label = if is_stdin(path) { shown(path) } else { formats::label_of(path) };
        let source = source.map_or_else(|| formats::default_source(&label), str::to_owned);
        ingest::check_source(&source).context("give another --source")?;
        if is_stdin(path) {
            return Ok(Self { source, label, bytes: Box::new(io::stdin()) });
        }
        let file = File::open(path)?;
        match file.metadata()? {
            about if about.is_dir() => bail!("it is a folder; name the files in it"),
            about if about.len() > MAX_FILE_BYTES => {
                bail!("the file is over the limit of {MAX_FILE_BYTES} bytes")
            }
            _ => Ok(Self { source, label, bytes: Box::new(file) }),
        }
    }

    /// Reads it with the options given and those that its source remembers.
    pub(super) async fn read(&mut self, target: &dyn Target, args: &ReadArgs) -> Result<Parsed> {
        let mut reader = Reader::new(&self.source, args.options()).recall(target).await?;
        if args.forget_options {
            reader = reader.forget_options();
        }
        let progress = Progress::start(format!("reading {}", self.label));
        Ok(reader.read_with_progress(&mut self.bytes, |done| progress.set(done))?)
    }

    /// Reads it into a pass, and returns the reader's warnings beside that.
    pub(super) async fn pass(
        &mut self,
        target: &dyn Target,
        read: &ReadArgs,
        pass: &PassArgs,
    ) -> Result<(Pass, Vec<String>)> {
        let mut parsed = self.read(target, read).await?;
        let warnings = std::mem::take(&mut parsed.warnings);
        Ok((pass.pass(parsed)?, warnings))
    }
}
