use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use thalweg::{Database, formats, ingest::Driver};

use super::{
    input::{self, Input},
    options::{PassArgs, ReadArgs},
};
use crate::{
    Exit, Global,
    output::{self, Progress, report},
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

    /// Print one JSON object for each pass
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pass: PassArgs,

    #[command(flatten)]
    read: ReadArgs,
}

impl Ingest {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        self.files.iter().for_each(|path| input::require_source(path, self.source.as_deref()));
        if self.source.is_none() {
            formats::check_sources_differ(self.files.iter().map(PathBuf::as_path))?;
        }
        let mut database = None::<Database>;
        let mut exit = Exit::Done;
        for path in &self.files {
            let outcome = match Input::find(path, self.source.as_deref()) {
                Ok(input) => {
                    // Opened only now, so that a mistyped file leaves no store behind.
                    let opened = match database.take() {
                        Some(opened) => opened,
                        None if self.dry_run => global.open_or_imagine().await?,
                        None => global.open_or_create().await?,
                    };
                    self.ingest(input, database.insert(opened), global.quiet).await
                }
                Err(error) => Err(error),
            };
            exit = exit.max(report_failure(outcome, path));
        }
        Ok(exit)
    }

    async fn ingest(&self, input: Input<'_>, database: &Database, quiet: bool) -> Result<Exit> {
        let target = database.target();
        let (mut pass, warnings) = input.pass(&*target, &self.read, &self.pass).await?;
        pass.label = Some(input.label.clone());
        pass.dry_run = self.dry_run;
        pass.max_differences = if self.json { 0 } else { report::FEW_DIFFERENCES };

        let progress = Progress::start(format!("comparing and storing {}", input.label));
        let mut report = if self.approve.is_some() {
            pass.approve = self.approve.clone();
            pass.stamp()?;
            target.submit(&pass).await?
        } else {
            // The engine has already waited for its lock, and whoever runs this can run it again.
            Driver::new(target).retries(0, Default::default()).submit(pass).await?
        };
        drop(progress);
        report.warnings.splice(..0, warnings);
        report::print(&report, &input.label, self.json, quiet)
    }
}

fn report_failure(outcome: Result<Exit>, path: &Path) -> Exit {
    outcome.with_context(|| input::shown(path)).unwrap_or_else(|error| output::fail(&error))
}
