use anyhow::Result;
use clap::Args;
use thalweg::ingest::Operation;

use super::Amending;
use crate::{Exit, Global};

#[derive(Args)]
pub(crate) struct Undo {
    /// The source
    source: String,

    /// The applied pass to take back
    pass: u64,

    #[command(flatten)]
    how: Amending,
}

impl Undo {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let label = format!("undo of pass {}", self.pass);
        self.how.run(global, &self.source, Operation::Undo(self.pass), &label).await
    }
}

#[derive(Args)]
pub(crate) struct Revert {
    /// The source
    source: String,

    /// The applied pass whose result is to stand again
    #[arg(long, value_name = "PASS")]
    to: u64,

    #[command(flatten)]
    how: Amending,
}

impl Revert {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let label = format!("revert to pass {}", self.to);
        self.how.run(global, &self.source, Operation::Revert(self.to), &label).await
    }
}
