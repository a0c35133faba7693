//! Running the targets in `fuzz/`, which is a workspace of its own.

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::tools::cargo;

pub(crate) fn run(shell: &Shell, seconds: u64) -> Result<()> {
    let is_installed = cargo(shell, "fuzz --version").quiet().ignore_stderr().read().is_ok();
    ensure!(is_installed, "cargo-fuzz is not installed; run `cargo install --locked cargo-fuzz`");
    for target in cargo(shell, "fuzz list").read()?.lines() {
        let corpus = shell.create_dir(format!("fuzz/corpus/{target}"))?;
        // No code here is unsafe, and without a sanitizer the stable compiler will do.
        cargo(shell, "fuzz run --sanitizer none --debug-assertions")
            .arg(target)
            .arg(corpus)
            .args(Some(format!("fuzz/seeds/{target}")).filter(|seeds| shell.path_exists(seeds)))
            .args([
                "--",
                "-timeout=10",
                "-rss_limit_mb=1024",
                &format!("-max_total_time={seconds}"),
            ])
            .run()?;
    }
    Ok(())
}
