//! The project's own tasks, run as `cargo xtask <task>`.

mod bench;
mod browser;
mod ci;
mod floors;
mod tools;

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result, bail};
use xshell::Shell;

const USAGE: &str = "usage: cargo xtask <task>

  ci                 run every check and test
  bench [NAME...]    measure against the peers; --help lists its options
  browser [NAME...]  test the console in headless Chromium
  floors             check that every dependency points down";

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let shell = Shell::new()?;
    // Read now and not when compiled, since checkouts can share a target folder.
    let own_folder = std::env::var("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?;
    shell.change_dir(Path::new(&own_folder).join(".."));
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ci"] => ci::run(&shell),
        ["browser", ref filters @ ..] => browser::test(&shell, filters),
        ["bench", ref arguments @ ..] => bench::run(&shell, arguments),
        ["floors"] => floors::check(&floors::crates(&shell)?),
        _ => bail!(USAGE),
    }
}
