//! The commands by which people change a source's record.

mod correct;
mod corrections;
mod derive;
mod past;
mod refusals;
mod series;
mod source;
mod undo;

use std::fmt::Display;

use anyhow::Result;
use clap::Args;
use thalweg::ingest::{Amendment, Operation, PassId, Report, SubmitOptions, Target};

pub(crate) use self::{
    correct::Correct,
    corrections::Corrections,
    derive::Derive,
    past::{Name, Prune},
    refusals::{Approve, Reject},
    series::Series,
    source::Source,
    undo::{Revert, Undo},
};
use crate::{
    Exit, Global,
    global::user,
    output::{self, Progress, report, say},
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
        report::print(report, label, report::Kind::Person, self.json, global.quiet)
    }

    /// Prints the report of an amendment that changes no reading, as what now holds.
    fn confirm(self, report: &Report, outcome: impl Display, global: &Global) -> Result<Exit> {
        report.warnings.iter().for_each(output::warn);
        if self.json {
            output::say_json(report)?;
        } else if !global.quiet {
            say!(
                "{}: {outcome}{}",
                report.source,
                if self.dry_run { ", were this not a dry run" } else { "" }
            )?;
        }
        Ok(Exit::Done)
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

    /// The same, for one that is about a pass. Its label is `words` and that pass.
    async fn run_on_pass(
        self,
        global: &Global,
        source: &str,
        pass: &PassId,
        operation: impl FnOnce(u64) -> Operation,
        words: &str,
    ) -> Result<Exit> {
        let target = global.open().await?.target();
        let pass = pass.number(&*target, source).await?;
        self.print(
            &self.send(&*target, source, operation(pass)).await?,
            &format!("{words} pass {pass}"),
            global,
        )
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
