use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use clap::Args;
use thalweg::{
    ingest::{PassId, Target},
    sources::{At, File, FileOptions, check_sources_differ, git_versions, ingest_file},
    wire::limits::MAX_REPLACED,
};

use super::{input, options::FileArgs};
use crate::{
    Exit, Global,
    output::{self, report},
};

#[derive(Args)]
pub(crate) struct Ingest {
    /// The files, in order, or by date with --at name or mtime; - is standard input. One that fails does not
    /// stop the rest
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// The source that the files are versions or parts of [default: each file's stem]
    #[arg(long, value_name = "NAME")]
    source: Option<String>,

    /// Every version that the file's git repository has and the source lacks, under its commit's date
    #[arg(long, conflicts_with_all = ["at", "replace"])]
    git: bool,

    /// Report what would happen, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Let through the one pass whose refusal gave this token, or with `all` any pass
    #[arg(long, value_name = "TOKEN")]
    approve: Option<String>,

    /// Take back these passes in the same step, as when they read this file in the wrong zone. 3-9 is a run of them
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = passes)]
    replace: Vec<Passes>,

    /// Print one JSON object for each pass
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: FileArgs<true>,
}

/// To clap this is one value.
type Passes = Box<[PassId]>;

fn passes(text: &str) -> Result<Passes> {
    let run =
        text.split_once('-').and_then(|(first, last)| first.parse().ok().zip(last.parse().ok()));
    Ok(match run {
        Some((first, last)) if first <= last => {
            (first..=last).take(MAX_REPLACED + 1).map(PassId::Number).collect()
        }
        _ => [text.parse()?].into(),
    })
}

impl Ingest {
    pub(crate) async fn run(mut self, global: &Global) -> Result<Exit> {
        self.files.iter().for_each(|path| input::require_source(path, self.source.as_deref()));
        if self.source.is_none() {
            // Other commands take the source first. The rest would be stored under their own stems.
            if let [first, _, ..] = &self.files[..]
                && !first.exists()
                && !first.to_string_lossy().contains(['.', '/'])
            {
                let first = first.display();
                crate::usage_error(&format!(
                    "there is no file {first}; if that is the source, give --source {first}"
                ));
            }
            check_sources_differ(self.files.iter().map(PathBuf::as_path))?;
        }
        if !self.replace.is_empty() && self.files.len() > 1 {
            crate::usage_error("--replace is for one file at a time");
        }
        let mut options = input::complete(std::mem::take(&mut self.options.0), self.source.take())?;
        options.submit.dry_run = self.dry_run;
        options.submit.approve = self.approve.take();
        options.submit.max_differences = if self.json { 0 } else { report::FEW_DIFFERENCES };
        if let Some(at) = options.at {
            self.files.sort_by_cached_key(|path| at.of_path(path).ok());
        }

        let mut target: Option<Arc<dyn Target>> = None;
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
                    let target = &**target.insert(opened);
                    match self.git {
                        true => {
                            self.each_version(global, target, path, file, options.clone()).await
                        }
                        false => self.one(global, target, file, options.clone()).await,
                    }
                }
                Err(error) => Err(error),
            };
            let outcome = outcome.with_context(|| input::shown(path));
            exit = exit.max(outcome.unwrap_or_else(|error| output::fail(&error)));
        }
        Ok(exit)
    }

    async fn each_version(
        &self,
        global: &Global,
        target: &dyn Target,
        path: &Path,
        file: File<'_>,
        mut options: FileOptions,
    ) -> Result<Exit> {
        let source = options.source_for(file.label())?;
        let versions = git_versions(target, &source, path).await?;
        if versions.is_empty() && !global.quiet && !self.json {
            output::say!("{source}: it has had every commit")?;
        }
        options.source = Some(source);
        let mut exit = Exit::Done;
        for version in versions {
            options.at = Some(At::Time(version.at));
            let outcome = self.one(global, target, version.open()?, options.clone()).await;
            exit = exit
                .max(outcome.context(version.label).unwrap_or_else(|error| output::fail(&error)));
        }
        Ok(exit)
    }

    async fn one(
        &self,
        global: &Global,
        target: &dyn Target,
        file: File<'_>,
        mut options: FileOptions,
    ) -> Result<Exit> {
        let source = options.source_for(file.label())?;
        for pass in self.replace.iter().flatten() {
            options.submit.replace.push(pass.number(target, &source).await?);
        }
        let label = file.label().unwrap_or_default().to_owned();
        let ingested =
            input::with_progress(file, async |file| ingest_file(target, file, &options).await)
                .await?;
        let mut exit = Exit::Done;
        for report in ingested.earlier.iter().chain([&ingested.report]) {
            exit = exit.max(report::print(
                report,
                &label,
                report::Kind::File,
                self.json,
                global.quiet,
            )?);
        }
        Ok(exit)
    }
}
