use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use thalweg::{
    ingest::Target,
    sources::{File, FileOptions, check_sources_differ, ingest_file},
};

use super::{input, options::FileArgs};
use crate::{
    Exit, Global,
    output::{self, report},
};

#[derive(Args)]
pub(crate) struct Ingest {
    /// The files, in order; - is standard input. One that fails does not stop the rest
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The source that the files are versions or parts of [default: each file's stem]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,

    /// Report what would happen, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Let through the one pass whose refusal gave this token
    #[arg(long, value_name = "TOKEN")]
    approve: Option<String>,

    /// Take back these passes in the same step, as when they read this file in the wrong zone
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    replace: Vec<u64>,

    /// Print one JSON object for each pass
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: FileArgs<true>,
}

impl Ingest {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        self.files.iter().for_each(|path| input::require_source(path, self.source.as_deref()));
        if self.source.is_none() {
            check_sources_differ(self.files.iter().map(PathBuf::as_path))?;
        }
        if !self.replace.is_empty() && self.files.len() > 1 {
            crate::usage_error("--replace is for one file at a time");
        }
        let mut options = input::complete(self.options.0, self.source)?;
        options.submit.dry_run = self.dry_run;
        options.submit.approve = self.approve;
        options.submit.replace = self.replace;
        options.submit.max_differences = if self.json { 0 } else { report::FEW_DIFFERENCES };

        let mut target = None;
        let mut exit = Exit::Done;
        for path in &self.files {
            let outcome = match input::find(path, &options) {
                Ok(file) => {
                    // Opened only now, so that a mistyped file leaves no store behind.
                    let opened = match target.take() {
                        Some(opened) => opened,
                        None if self.dry_run => global.open_or_imagine().await?.target(),
                        None => global.open_or_create().await?.target(),
                    };
                    ingest(&**target.insert(opened), file, &options, self.json, global.quiet).await
                }
                Err(error) => Err(error),
            };
            let outcome = outcome.with_context(|| input::shown(path));
            exit = exit.max(outcome.unwrap_or_else(|error| output::fail(&error)));
        }
        Ok(exit)
    }
}

async fn ingest(
    target: &dyn Target,
    file: File<'_>,
    options: &FileOptions,
    json: bool,
    quiet: bool,
) -> Result<Exit> {
    let label = file.label().unwrap_or_default().to_owned();
    let ingested =
        input::with_progress(file, async |file| ingest_file(target, file, options).await);
    report::print(&ingested.await?.report, &label, report::Kind::OfSource, json, quiet)
}
