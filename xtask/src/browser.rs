//! The checks of the console.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{Tool, cargo};

pub(crate) const BROWSERS: Tool = Tool {
    programs: &["chromium", "chromedriver", "firefox"],
    packages: "chromium chromium-driver firefox-esr",
};
pub(crate) const TYPESCRIPT: Tool = Tool { programs: &["tsc"], packages: "node-typescript" };

/// Runs the tests whose names hold one of `filters`, or all.
pub(crate) fn test(shell: &Shell, filters: &[&str]) -> Result<()> {
    BROWSERS.require()?;
    // Two runs cover both browsers, both sets of engines, and a server with a prefix and without.
    for (browser, site) in [("chromium", "file"), ("firefox", "servers")] {
        // With `--workspace` the features are those of the other tests, so nothing is built twice.
        let tests = cargo(shell, "test --locked --workspace --test browser -- --ignored");
        tests.args(filters).env("CONSOLE_BROWSER", browser).env("CONSOLE_SITE", site).run()?;
    }
    eprintln!("screenshots are in target/tmp/screenshots");
    Ok(())
}

pub(crate) fn check_types(shell: &Shell) -> Result<()> {
    Ok(cmd!(shell, "tsc --project crates/thalweg-server/console").run()?)
}
