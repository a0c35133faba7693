use anyhow::Result;
use clap::Args;

use crate::{
    Exit, Global,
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
        let progress = Progress::start(format!("reverting {}", self.source));
        let mut pass = thalweg::ingest::revert(&*target, &self.source, self.to).await?;
        // Whoever names the state to return to has approved of what it lacks.
        pass.dry_run = true;
        pass.approve = target.submit(&pass).await?.approve;
        pass.dry_run = self.dry_run;
        pass.max_differences = if self.json { 0 } else { report::FEW_DIFFERENCES };
        let report = target.submit(&pass).await?;
        drop(progress);
        report::print(&report, pass.label.as_deref().unwrap_or_default(), self.json, global.quiet)
    }
}
