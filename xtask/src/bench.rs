//! Building and running the benchmark.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{
    python::{self, Environment},
    tools::{Tool, cargo},
};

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
    let for_frames =
        python_for_frames(shell, arguments)?.map(|path| ("THALWEG_BENCH_PYTHON", path));
    Ok(bench.args(arguments).env("PYTHONPATH", python).envs(for_frames).quiet().run()?)
}

/// A Python with the wheel, if a workload of frames is wanted. A small run takes that of the checks.
fn python_for_frames(shell: &Shell, arguments: &[&str]) -> Result<Option<PathBuf>> {
    if arguments.contains(&"--small") {
        return Ok(Some(Environment::of_checks(shell)?.python()).filter(|path| path.exists()));
    }
    let mut names =
        arguments.iter().filter(|word| word.starts_with(char::is_alphabetic)).peekable();
    if arguments.contains(&"--help")
        || names.peek().is_some() && !names.any(|name| name.starts_with("fr"))
    {
        return Ok(None);
    }
    let environment =
        Environment::with(shell, "bench", &["arcticdb", "deltalake", "pandas", "pyarrow"])?;
    environment
        .install(shell, &[PathBuf::from("--force-reinstall"), python::wheel(shell, "release")?])?;
    Ok(Some(environment.python()))
}
