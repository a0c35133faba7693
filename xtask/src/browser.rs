//! The checks of the console.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{Tool, cargo};

pub(crate) const CHROMIUM: Tool =
    Tool { programs: &["chromium", "chromedriver"], packages: "chromium chromium-driver" };
pub(crate) const TYPESCRIPT: Tool = Tool { programs: &["tsc"], packages: "node-typescript" };

/// Runs the tests whose names hold one of `filters`, or all.
pub(crate) fn test(shell: &Shell, filters: &[&str]) -> Result<()> {
    CHROMIUM.require()?;
    // With `--workspace` the features are those of the other tests, so nothing is built twice.
    cargo(shell, "test --locked --workspace --test browser -- --ignored").args(filters).run()?;
    eprintln!("screenshots are in target/tmp/screenshots");
    Ok(())
}

pub(crate) fn check_types(shell: &Shell) -> Result<()> {
    Ok(cmd!(shell, "tsc --project crates/thalweg-server/console").run()?)
}
