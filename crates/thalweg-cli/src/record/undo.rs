use anyhow::Result;
use clap::Args;
use thalweg::ingest::{Operation, PassId};

use super::Amending;
use crate::{Exit, Global};

#[derive(Args)]
pub(crate) struct Undo {
    /// The source
    source: String,

    /// The applied pass to take back, by number or name
    pass: PassId,

    #[command(flatten)]
    how: Amending,
}

impl Undo {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        self.how.run_on_pass(global, &self.source, &self.pass, Operation::Undo, "undo of").await
    }
}

#[derive(Args)]
pub(crate) struct Revert {
    /// The source
    source: String,

    /// The applied pass whose result is to stand again, by number or name
    #[arg(long, value_name = "PASS")]
    to: PassId,

    #[command(flatten)]
    how: Amending,
}

impl Revert {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        self.how.run_on_pass(global, &self.source, &self.to, Operation::Revert, "revert to").await
    }
}
