//! Building and running the benchmark.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{
    python::{self, Environment},
    tools::{Tool, cargo},
};

pub(crate) const REDIS: Tool = Tool { programs: &["redis-server"], packages: "redis-server" };

const EMBEDDED: [&str; 2] = ["--manifest-path", "bench/embedded/Cargo.toml"];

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
    let embedded = embedded_peers(shell, arguments)?.map(|path| ("THALWEG_BENCH_EMBEDDED", path));
    Ok(bench
        .args(arguments)
        .env("PYTHONPATH", python)
        .envs(for_frames)
        .envs(embedded)
        .quiet()
        .run()?)
}

/// A Python with the wheel, if a workload of frames is wanted. A small run takes that of the checks.
fn python_for_frames(shell: &Shell, arguments: &[&str]) -> Result<Option<PathBuf>> {
    if arguments.contains(&"--small") {
        return Ok(Some(Environment::of_checks(shell)?.python()).filter(|path| path.exists()));
    }
    if !is_wanted(arguments, "frame-") {
        return Ok(None);
    }
    let environment =
        Environment::with(shell, "bench", &["arcticdb", "deltalake", "pandas", "pyarrow"])?;
    environment
        .install(shell, &[PathBuf::from("--force-reinstall"), python::wheel(shell, "release")?])?;
    Ok(Some(environment.python()))
}

/// The program that runs them, if a full run of their workloads is wanted.
fn embedded_peers(shell: &Shell, arguments: &[&str]) -> Result<Option<PathBuf>> {
    if arguments.contains(&"--small")
        || !is_wanted(arguments, "append-") && !is_wanted(arguments, "feed-100")
    {
        return Ok(None);
    }
    let target = crate::tools::target_folder(shell)?;
    cargo(shell, "build --release --features bundled")
        .args(EMBEDDED)
        .arg("--target-dir")
        .arg(&target)
        .quiet()
        .run()?;
    Ok(Some(target.join("release/embedded-peers")))
}

/// They are no part of the workspace, and so need checks of their own.
pub(crate) fn lint_embedded_peers(shell: &Shell) -> Result<()> {
    let target = crate::tools::target_folder(shell)?;
    cargo(shell, "fmt --check").args(EMBEDDED).run()?;
    Ok(cargo(shell, "clippy")
        .args(EMBEDDED)
        .arg("--target-dir")
        .arg(target)
        .args(["--", "-D", "warnings"])
        .run()?)
}

/// Whether these arguments choose a workload whose name begins so.
fn is_wanted(arguments: &[&str], start: &str) -> bool {
    let mut names =
        arguments.iter().filter(|word| word.starts_with(char::is_alphabetic)).peekable();
    !arguments.contains(&"--help")
        && (names.peek().is_none()
            || names.any(|name| name.starts_with(start) || start.starts_with(name)))
}
