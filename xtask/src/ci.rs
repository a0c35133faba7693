//! Everything that must pass before a change lands, the quickest first.

use std::{io, time::Instant};

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use crate::{
    background::Background,
    bench, browser, floors, layers, licences, python,
    tools::{self, Tool},
};

/// Those that a plain `cargo test` ignores, but for the largest limits, the cluster and the faults' child process.
const IGNORED_TESTS: &str = "test --locked --workspace --no-fail-fast --test together --test cli \
                             --test faults -- --ignored --skip limits:: --skip child:: --skip cluster::";

pub(crate) fn run(shell: &Shell) -> Result<()> {
    let strict =
        |arguments: &str| tools::cargo(shell, arguments).env("RUSTDOCFLAGS", "-D warnings");
    let cargo = |arguments: &str| anyhow::Ok(strict(arguments).run()?);
    let mut skips = Skips { are_allowed: shell.var_os("CI").is_none(), reasons: Vec::new() };
    step("servers and tools", || tools::FOR_TESTS.iter().try_for_each(Tool::require))?;
    step("formatting", || cargo("fmt --all --check"))?;
    step("floors", || floors::check(shell))?;
    step("dependency budgets", || layers::check_budgets(shell))?;
    step("licences", || licences::notices(shell).map(drop))?;
    skips.step("console types", &browser::TYPESCRIPT, || browser::check_types(shell))?;
    step("clippy", || cargo("clippy --locked --workspace --all-targets -- -D warnings"))?;
    skips.unless("Redis in the benchmark", &bench::REDIS)?;
    step("the build", || cargo("test --locked --workspace --no-run"))?;

    // The tests often wait on a disk or a server, so the remaining checks run meanwhile.
    let tests = Background::start(strict("test --locked --workspace --no-fail-fast").into())?;
    let others = step("tests that need servers and tools", || cargo(IGNORED_TESTS))
        .and_then(|()| {
            skips.step("browser tests", &browser::BROWSERS, || browser::test(shell, &[]))
        })
        .and_then(|()| {
            skips.step("the Python package", &python::PYTHON, || python::check(shell, &[]))
        })
        .and_then(|()| step("the embedded peers", || bench::lint_embedded_peers(shell)))
        .and_then(|()| step("the benchmark, small", || bench::run(shell, &["--small"])))
        .and_then(|()| step("documentation", || cargo("doc --locked --workspace --no-deps")));
    step("the rest of the tests", || tests.finish(io::stdout()))?;
    others?;
    eprintln!("{}", skips.summary());
    Ok(())
}

pub(crate) fn step(name: &str, check: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    check().with_context(|| format!("{name} failed"))?;
    eprintln!("{name}: passed in {} s", start.elapsed().as_secs());
    Ok(())
}

/// The steps that were passed over for want of a tool, each with its reason.
struct Skips {
    are_allowed: bool,
    reasons: Vec<String>,
}

impl Skips {
    /// Returns whether `tool` is there, and notes what is skipped if not. With `CI` set, that fails.
    fn unless(&mut self, name: &str, tool: &Tool) -> Result<bool> {
        let Err(lack) = tool.require() else { return Ok(true) };
        ensure!(self.are_allowed, "{name}: {lack}");
        self.reasons.push(format!("{name}: {lack}"));
        Ok(false)
    }

    fn step(&mut self, name: &str, tool: &Tool, check: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.unless(name, tool)? { step(name, check) } else { Ok(()) }
    }

    fn summary(&self) -> String {
        if self.reasons.is_empty() {
            return "all checks passed".to_owned();
        }
        format!(
            "the checks that ran passed, and these were skipped:\n  {}",
            self.reasons.join("\n  ")
        )
    }
}
