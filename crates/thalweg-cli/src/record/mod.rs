//! The commands by which people change a source's record.

mod correct;
mod corrections;
mod refusals;
mod series;
mod source;
mod undo;

use anyhow::Result;
use clap::Args;
use thalweg::ingest::{Amendment, Operation, Report, SubmitOptions, Target};

pub(crate) use self::{
    correct::Correct,
    corrections::Corrections,
    refusals::{Approve, Reject},
    series::Series,
    source::Source,
    undo::{Revert, Undo},
};
use crate::{
    Exit, Global,
    global::user,
    output::{Progress, report},
};

/// The flags that every such command has.
#[derive(Args, Clone, Copy)]
pub(crate) struct Amending {
    /// Report what would happen, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Amending {
    async fn send(self, target: &dyn Target, source: &str, operation: Operation) -> Result<Report> {
        let mut amendment = Amendment::new(source, operation);
        amendment.author = user();
        let mut options = SubmitOptions::default();
        options.dry_run = self.dry_run;
        options.max_differences = report::FEW_DIFFERENCES;
        let _progress = Progress::start(format!("changing {source}"));
        Ok(target.amend(&amendment, &options).await?)
    }

    fn print(self, report: &Report, label: &str, global: &Global) -> Result<Exit> {
        report::print(report, label, report::Kind::OfPerson, self.json, global.quiet)
    }

    /// Sends one amendment, and prints its report under `label`.
    async fn run(
        self,
        global: &Global,
        source: &str,
        operation: Operation,
        label: &str,
    ) -> Result<Exit> {
        let target = global.open().await?.target();
        self.print(&self.send(&*target, source, operation).await?, label, global)
    }

    /// Sends an amendment to each of several sources. Each is a commit of its own, so all are tried first.
    async fn run_each(
        self,
        global: &Global,
        target: &dyn Target,
        all: Vec<(String, Operation)>,
        label: impl Fn(&Report) -> String,
    ) -> Result<Exit> {
        for (source, operation) in all.iter().filter(|_| all.len() > 1 && !self.dry_run) {
            let tried =
                Self { dry_run: true, ..self }.send(target, source, operation.clone()).await;
            // A token that may not read has no dry run.
            if let Some(error) = tried.err().filter(|error| !is_denied(error)) {
                return Err(error);
            }
        }
        for (source, operation) in all {
            let report = self.send(target, &source, operation).await?;
            self.print(&report, &label(&report), global)?;
        }
        Ok(Exit::Done)
    }
}

fn is_denied(error: &anyhow::Error) -> bool {
    use thalweg::{ingest, log};
    matches!(
        error.downcast_ref(),
        Some(ingest::Error::Store(log::Error::Storage(cause))) if cause.kind == log::StorageErrorKind::Denied
    )
}
