//! The long runs of the tests in `crates/thalweg-cli/tests/faults`.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use xshell::Shell;

use crate::tools::{STRACE, Tool, cargo};

const TESTS: &str = "test --locked --release -p thalweg-cli --test faults -- --test-threads 1";

const CLUSTER: Tool = Tool {
    programs: &["patroni", "etcd", "initdb", "nats-server"],
    packages: "patroni python3-etcd etcd-server postgresql nats-server",
};

fn seed_or_new(seed: Option<u64>) -> Result<u64> {
    Ok(seed.unwrap_or(SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs()))
}

pub(crate) fn faults(shell: &Shell, seed: Option<u64>) -> Result<()> {
    STRACE.require()?;
    let seed = seed_or_new(seed)?;
    eprintln!("twenty rounds, from seed {seed}");
    let tests = cargo(shell, TESTS).args(["--nocapture", "--include-ignored"]);
    let tests = tests.args(["--skip", "limits::", "--skip", "child::", "--skip", "cluster::"]);
    let tests = tests.env("THALWEG_SEED", seed.to_string()).env("THALWEG_ROUNDS", "20");
    tests.run().with_context(|| format!("a round failed; `cargo xtask soak {seed}` repeats them"))
}

pub(crate) fn limits(shell: &Shell) -> Result<()> {
    Ok(cargo(shell, TESTS).args(["--include-ignored", "limits::"]).run()?)
}

pub(crate) fn cluster(shell: &Shell, seed: Option<u64>) -> Result<()> {
    CLUSTER.require()?;
    let seed = seed_or_new(seed)?;
    eprintln!("nine rounds of twelve faults, from seed {seed}");
    // It mostly waits for elections, so the build of the other tests will do.
    let test =
        cargo(shell, "test --locked --workspace --test faults -- --nocapture --ignored cluster::");
    let test = test.env("THALWEG_SEED", seed.to_string()).env("THALWEG_ROUNDS", "9");
    test.run().with_context(|| format!("a round failed; `cargo xtask cluster {seed}` repeats them"))
}
