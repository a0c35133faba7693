//! The project's own tasks, run as `cargo xtask <task>`.

mod background;
mod bench;
mod browser;
mod ci;
mod floors;
mod freeze;
mod fuzz;
mod layers;
mod licences;
mod python;
mod release;
mod soak;
mod tools;

use std::{path::Path, process::ExitCode};

use anyhow::{Context, Result, bail};
use xshell::Shell;

const USAGE: &str = "usage: cargo xtask <task>

  ci                 run every check and test
  bench [NAME...]    measure against the peers; --help lists its options
  browser [NAME...]  test the console in headless Chromium and Firefox
  python [ARG...]    install the Python package afresh, lint it, and run pytest
  wheel              build the Python package for release, and print its path
  floors             check that every dependency points down, and each layer's budget
  layers             build a scratch crate on each crate alone, and beside other users of SQLite
  soak [SEED]        run twenty rounds of each fault
  soak --limits      try every limit, the largest too
  cluster [SEED]     fail PostgreSQL and NATS over a hundred times under load
  fuzz [SECONDS]     fuzz each reader of foreign bytes, for three minutes by default
  release [--dry-run | --publish] [VERSION]
                     build and try all that a version ships; then run ci, and tag it
  freeze REVISION    keep the examples of a release's manual, for the tests to run";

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
    shell.change_dir(Path::new(&own_folder).parent().context("xtask has no parent folder")?);
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |text: &str| text.parse().ok().context(USAGE);
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ci"] => ci::run(&shell),
        ["browser", ref filters @ ..] => browser::test(&shell, filters),
        ["bench", ref arguments @ ..] => bench::run(&shell, arguments),
        ["python", ref arguments @ ..] => python::check(&shell, arguments),
        ["wheel"] => python::wheel(&shell, "release").map(|path| println!("{}", path.display())),
        ["floors"] => floors::check(&shell).and_then(|()| layers::check_budgets(&shell)),
        ["layers"] => {
            let sources = shell.current_dir().join("crates");
            layers::build_each_alone(&shell, &sources)?;
            layers::build_beside_neighbours(&shell, &sources)
        }
        ["soak"] => soak::faults(&shell, None),
        ["soak", "--limits"] => soak::limits(&shell),
        ["soak", seed] => soak::faults(&shell, Some(number(seed)?)),
        ["cluster"] => soak::cluster(&shell, None),
        ["cluster", seed] => soak::cluster(&shell, Some(number(seed)?)),
        ["fuzz"] => fuzz::run(&shell, 180),
        ["fuzz", seconds] => fuzz::run(&shell, number(seconds)?),
        ["release", ref arguments @ ..] => release::run(&shell, arguments),
        ["freeze", revision] => freeze::run(&shell, revision),
        _ => bail!(USAGE),
    }
}
