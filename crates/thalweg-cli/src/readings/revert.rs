use anyhow::Result;
use clap::Args;
use thalweg::ingest::SubmitOptions;

use crate::{
    Exit, Global,
    global::user,
    output::{Progress, report},
};

#[derive(Args)]
pub(crate) struct Revert {
    /// The source
    source: String,

    /// The applied pass whose result is to stand again
    #[arg(long, value_name = "PASS")]
    to: u64,

    /// Report what would happen, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Revert {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let target = global.open().await?.target();
        let mut options = SubmitOptions::default();
        options.dry_run = self.dry_run;
        options.max_differences = if self.json { 0 } else { report::FEW_DIFFERENCES };
        let progress = Progress::start(format!("reverting {}", self.source));
        let report = target.revert(&self.source, self.to, user().as_deref(), &options).await?;
        drop(progress);
        report::print(&report, &format!("revert to pass {}", self.to), self.json, global.quiet)
    }
}
