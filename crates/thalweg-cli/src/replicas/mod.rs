//! The commands on replicas.

mod catchup;
mod pull;
mod subscribe;
pub(crate) mod writes;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

pub(crate) use self::{
    catchup::Catchup,
    pull::Pull,
    writes::{Settle, Writes},
};

#[derive(Args)]
pub(crate) struct Forget {
    /// The replica's file
    replica: PathBuf,

    /// The subscription
    id: String,
}

impl Forget {
    pub(crate) fn run(self) -> Result<()> {
        let was_known = crate::opening::existing_replica(self.replica)?.forget(&self.id)?;
        ensure!(was_known, "there is no subscription {:?}; `thalweg catchup` lists them", self.id);
        Ok(())
    }
}
