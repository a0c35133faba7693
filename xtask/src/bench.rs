//! Building and running the benchmark.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{Tool, cargo};

pub(crate) const REDIS: Tool = Tool { programs: &["redis-server"], packages: "redis-server" };

pub(crate) fn run(shell: &Shell, arguments: &[&str]) -> Result<()> {
    // A small run measures nothing, and shares the build of the tests.
    let (build, folder) = match arguments.contains(&"--small") {
        true => ("build --locked --quiet --workspace --all-targets", "debug"),
        false => ("build --locked --release -p thalweg-bench", "release"),
    };
    cargo(shell, build).quiet().run()?;
    let target = crate::tools::target_folder(shell)?;
    let python = target.join("duckdb");
    if !python.join("duckdb").exists() {
        // If this fails, the benchmark says that DuckDB is missing.
        _ = cmd!(shell, "python3 -m pip install --quiet --target {python} duckdb>=1.4")
            .quiet()
            .ignore_stdout()
            .run();
    }
    let bench = shell.cmd(target.join(folder).join("thalweg-bench"));
    Ok(bench.args(arguments).env("PYTHONPATH", python).quiet().run()?)
}
