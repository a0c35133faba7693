//! Everything that must pass before a change lands, the quickest first.

use std::time::Instant;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::floors;

pub(crate) fn run(shell: &Shell) -> Result<()> {
    let crates = floors::crates(shell)?;
    let cargo = |arguments: &str| {
        let arguments = arguments.split(' ');
        anyhow::Ok(cmd!(shell, "cargo {arguments...}").env("RUSTDOCFLAGS", "-D warnings").run()?)
    };
    step("formatting", || cargo("fmt --all --check"))?;
    step("floors", || floors::check(&crates))?;
    step("clippy", || cargo("clippy --locked --workspace --all-targets -- -D warnings"))?;
    // Built together, a crate can lean on a feature that only its neighbour turns on.
    step("each crate alone", || {
        let alone =
            |name| cargo(&format!("check --locked --quiet --no-default-features -p {name}"));
        crates.iter().map(|one| &one.name).try_for_each(alone)
    })?;
    step("tests and doctests", || cargo("test --locked --workspace"))?;
    step("documentation", || cargo("doc --locked --workspace --no-deps"))?;
    eprintln!("all checks passed");
    Ok(())
}

fn step(name: &str, check: impl FnOnce() -> Result<()>) -> Result<()> {
    let start = Instant::now();
    check().with_context(|| format!("{name} failed"))?;
    eprintln!("{name}: passed in {} s", start.elapsed().as_secs());
    Ok(())
}
