//! That taking one layer costs little, and that each crate builds without its neighbours.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::{floors::published, tools::cargo};

/// The most crates that a program compiles for each layer without its default features, on Linux.
/// Thalweg's own, build dependencies and macros all count.
const BUDGETS: [(&str, usize); 12] = [
    ("thalweg-wire", 20),
    ("thalweg-log", 42),
    ("thalweg-feed", 45),
    ("thalweg-tap", 35),
    ("thalweg-store", 43),
    ("thalweg-dump", 55),
    ("thalweg-routes", 52),
    ("thalweg-bus", 56),
    ("thalweg-ingest", 55),
    ("thalweg-sync", 45),
    ("thalweg-formats", 105),
    ("thalweg-api", 66),
];

/// The same for a durable feed with its workers, as `cargo add` gives it.
const DURABLE_JOBS: usize = 60;

/// Whoever takes a layer gets no database, network or runtime with it.
const HEAVY: [&str; 7] =
    ["rusqlite", "tokio", "tokio-postgres", "async-nats", "axum", "reqwest", "rustls"];

pub(crate) fn check_budgets(shell: &Shell) -> Result<()> {
    let tree = "tree --locked --edges normal,build --prefix none \
                --target x86_64-unknown-linux-gnu";
    for (layer, budget) in BUDGETS {
        let tree = cargo(shell, tree).args(["--no-default-features", "-p", layer]).read()?;
        check_budget(layer, budget, &HEAVY, &tree)?;
    }
    let jobs = cargo(shell, tree).args(["-p", "thalweg-feed", "-p", "thalweg-sqlite"]).read()?;
    check_budget("thalweg-feed with thalweg-sqlite", DURABLE_JOBS, &[], &jobs)
}

/// Each line of `tree` begins with a crate's name and version.
fn check_budget(layer: &str, budget: usize, heavy: &[&str], tree: &str) -> Result<()> {
    let crates: BTreeSet<_> =
        tree.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>()).collect();
    for name in crates.iter().map(|one| one[0]) {
        ensure!(!heavy.contains(&name), "{layer} brings {name}, which is too heavy for a layer");
    }
    ensure!(
        crates.len() <= budget,
        "{layer} brings {} crates, and its budget in xtask/src/layers.rs is {budget}",
        crates.len()
    );
    Ok(())
}

/// Built together, a crate can lean on a feature that only its neighbour turns on. `sources` has a
/// folder for each crate, and they are built from the ground up.
pub(crate) fn build_each_alone(shell: &Shell, sources: &Path) -> Result<()> {
    let (scratch, lock) = (shell.create_temp_dir()?, shell.read_file("Cargo.lock")?);
    let (target, _inside) = (crate::tools::target_folder(shell)?, shell.push_dir(scratch.path()));
    for name in libraries() {
        let manifest = format!(
            "[package]\nname = 'scratch'\nedition = '2024'\n[workspace]\n\
             [dependencies]\n{name} = {{ path = {:?}, default-features = false }}\n{}",
            sources.join(name),
            patch(sources)
        );
        shell.write_file("Cargo.toml", manifest)?;
        shell.write_file("Cargo.lock", &lock)?;
        shell.write_file("src/lib.rs", format!("pub use {};\n", name.replace('-', "_")))?;
        cargo(shell, "check --quiet --target-dir").arg(&target).quiet().run()?;
        eprintln!("{name} builds alone");
    }
    Ok(())
}

/// The workspace locks one version of rusqlite. This builds on the ends of the range, and beside diesel.
pub(crate) fn build_beside_neighbours(shell: &Shell, sources: &Path) -> Result<()> {
    let scratch = shell.create_temp_dir()?;
    let (target, _inside) = (crate::tools::target_folder(shell)?, shell.push_dir(scratch.path()));
    for neighbour in [
        "rusqlite = '0.39'",
        "rusqlite = '0.44'",
        "diesel = { version = '2', features = ['sqlite'] }",
    ] {
        let manifest = format!(
            "[package]\nname = 'scratch'\nedition = '2024'\n[workspace]\n[dependencies]\n{neighbour}\n\
             thalweg = {{ path = {:?}, default-features = false, features = ['bundled', 'connectors', 'replica', 'sqlite'] }}\n",
            sources.join("thalweg"),
        );
        shell.write_file("Cargo.toml", manifest)?;
        shell.write_file("src/lib.rs", "pub use thalweg;\n")?;
        shell.remove_path("Cargo.lock")?;
        cargo(shell, "check --quiet --target-dir").arg(&target).quiet().run()?;
        eprintln!("it builds beside {neighbour}");
    }
    Ok(())
}

fn libraries() -> impl Iterator<Item = &'static str> {
    published().filter(|name| *name != "thalweg-cli")
}

/// The TOML that takes Thalweg's crates from `sources`, and not from a registry.
pub(crate) fn patch(sources: &Path) -> String {
    let lines = libraries().map(|name| format!("{name}.path = {:?}\n", sources.join(name)));
    format!("[patch.crates-io]\n{}", lines.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_may_bring_neither_too_much_nor_anything_heavy() {
        let tree = "layer v1 (here)\nsyn v1\nsyn v2\nsyn v2 (*)\n";
        assert!(check_budget("layer", 3, &HEAVY, tree).is_ok());
        assert!(
            check_budget("layer", 2, &HEAVY, tree).unwrap_err().to_string().contains("brings 3")
        );
        assert!(
            check_budget("layer", 9, &HEAVY, "tokio v1").unwrap_err().to_string().contains("heavy")
        );
    }
}
