//! The long runs of the tests in `crates/thalweg-cli/tests/faults`.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use xshell::Shell;

use crate::tools::{STRACE, cargo};

const TESTS: &str = "test --locked --release -p thalweg-cli --test faults -- --test-threads 1";

pub(crate) fn faults(shell: &Shell, seed: Option<u64>) -> Result<()> {
    STRACE.require()?;
    let seed = seed.unwrap_or(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs());
    eprintln!("twenty rounds, from seed {seed}");
    let tests = cargo(shell, TESTS).args(["--nocapture", "--include-ignored"]);
    let tests = tests.args(["--skip", "limits::", "--skip", "child::"]);
    let tests = tests.env("THALWEG_SEED", seed.to_string()).env("THALWEG_ROUNDS", "20");
    tests.run().with_context(|| format!("a round failed; `cargo xtask soak {seed}` repeats them"))
}

pub(crate) fn limits(shell: &Shell) -> Result<()> {
    Ok(cargo(shell, TESTS).args(["--include-ignored", "limits::"]).run()?)
}
