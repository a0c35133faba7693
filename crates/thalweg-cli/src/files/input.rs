use std::{
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use thalweg::{
    formats::{self, Parsed, Reader, Zone},
    ingest::{self, Pass, Target},
    log::locked_files,
    wire::limits::MAX_FILE_BYTES,
};

use super::options::{PassArgs, ReadArgs};
use crate::{global::default_zone, output::Progress};

/// A file that is there, and the source that it is of. It is opened only to be read, by when the store
/// is open and its own files are known.
pub(super) struct Input<'a> {
    path: &'a Path,
    source: String,
    is_named_by_file: bool,
    /// The file's name, without its folder.
    pub(super) label: String,
    default_zone: Option<Zone>,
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

impl<'a> Input<'a> {
    pub(super) fn find(path: &'a Path, source: Option<&str>) -> Result<Self> {
        let label = if is_stdin(path) { shown(path) } else { formats::label_of(path) };
        let is_named_by_file = source.is_none();
        let source = source.map_or_else(|| formats::default_source(&label), str::to_owned);
        ingest::check_source(&source).context("give another --source")?;
        if !is_stdin(path) {
            let about = path.metadata()?;
            ensure!(!about.is_dir(), "it is a folder; name the files in it");
            if about.len() > MAX_FILE_BYTES {
                bail!("the file is over the limit of {MAX_FILE_BYTES} bytes");
            }
        }
        Ok(Self { path, source, is_named_by_file, label, default_zone: default_zone()? })
    }

    /// Reads it with the options given and those that its source remembers.
    pub(super) async fn read(&self, target: &dyn Target, args: &ReadArgs) -> Result<Parsed> {
        let bytes: Box<dyn Read> = match is_stdin(self.path) {
            true => Box::new(io::stdin()),
            false => Box::new(locked_files::open(self.path)?),
        };
        let mut reader = Reader::new(&self.source, args.options())
            .default_zone(self.default_zone)
            .named_by_file(self.is_named_by_file)
            .recall(target)
            .await?;
        if args.forget_options {
            reader = reader.forget_options();
        }
        let progress = Progress::start(format!("reading {}", self.label));
        Ok(reader.read_for(target, bytes, |done| progress.set(done)).await?)
    }

    /// Reads it into a pass, and returns the reader's warnings beside that.
    pub(super) async fn pass(
        &self,
        target: &dyn Target,
        read: &ReadArgs,
        pass: &PassArgs,
    ) -> Result<(Pass, Vec<String>)> {
        let mut parsed = self.read(target, read).await?;
        let warnings = std::mem::take(&mut parsed.warnings);
        Ok((pass.pass(parsed)?, warnings))
    }
}
