//! The rule of the workspace: a crate depends only on lower floors, and a layer on no engine.

use anyhow::{Result, ensure};
use cargo_metadata::{DependencyKind, MetadataCommand};
use xshell::Shell;

/// From the ground up.
const FLOORS: [&[&str]; 10] = [
    &["thalweg-wire"],
    &["thalweg-log", "thalweg-feed", "thalweg-tap", "thalweg-formats"],
    &["thalweg-store", "thalweg-dump", "thalweg-sqlite-file", "thalweg-postgres-connect"],
    &[
        "thalweg-routes",
        "thalweg-ingest",
        "thalweg-sync",
        "thalweg-sqlite",
        "thalweg-postgres",
        "thalweg-nats",
        "thalweg-testkit",
    ],
    &[
        "thalweg-bus",
        "thalweg-sources",
        "thalweg-derive",
        "thalweg-export",
        "thalweg-replica",
        "thalweg-api",
    ],
    &["thalweg-connectors"],
    &["thalweg-server", "thalweg-client"],
    &["thalweg"],
    &["thalweg-cli"],
    &[PYTHON],
];

/// It is released as a wheel, and not as a crate.
const PYTHON: &str = "thalweg-python";

/// The crates that are published, from the ground up.
pub(crate) fn published() -> impl Iterator<Item = &'static str> {
    FLOORS.concat().into_iter().filter(|name| *name != PYTHON)
}

/// Only the facade may choose an engine.
const ENGINES: [&str; 3] = ["thalweg-sqlite", "thalweg-postgres", "thalweg-nats"];
const FACADE: &str = "thalweg";

struct Crate {
    name: String,
    folder: String,
    /// Those for development only are left out.
    dependencies: Vec<String>,
}

/// The packages in `crates/`.
fn crates(shell: &Shell) -> Result<Vec<Crate>> {
    let metadata = MetadataCommand::new().current_dir(shell.current_dir()).no_deps().exec()?;
    let home = metadata.workspace_root.join("crates");
    let describe = |package: cargo_metadata::Package| {
        let folder = package.manifest_path.parent()?.strip_prefix(&home).ok()?.to_string();
        let used =
            package.dependencies.into_iter().filter(|d| d.kind != DependencyKind::Development);
        let dependencies = used.map(|dependency| dependency.name).collect();
        Some(Crate { name: package.name.to_string(), folder, dependencies })
    };
    Ok(metadata.packages.into_iter().filter_map(describe).collect())
}

pub(crate) fn check(shell: &Shell) -> Result<()> {
    let faults: Vec<_> = crates(shell)?.iter().flat_map(faults).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn faults(Crate { name, folder, dependencies }: &Crate) -> Vec<String> {
    let floor_of = |name: &str| FLOORS.iter().position(|floor| floor.contains(&name));
    let Some(floor) = floor_of(name) else {
        return vec![format!("{name} has no floor; give it one in xtask/src/floors.rs")];
    };
    let misplaced = (folder != name).then(|| format!("{name} belongs in crates/{name}"));
    let fault = |other: &String| {
        let why = if floor_of(other).is_some_and(|theirs| theirs >= floor) {
            "which is not on a lower floor"
        } else if ENGINES.contains(&&**other) && name != FACADE {
            "and only the facade may choose an engine"
        } else {
            return None;
        };
        Some(format!("{name} depends on {other}, {why}"))
    };
    misplaced.into_iter().chain(dependencies.iter().filter_map(fault)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(name: &str, dependency: &str) -> Option<String> {
        let dependencies = vec![dependency.to_owned()];
        faults(&Crate { name: name.into(), folder: name.into(), dependencies }).pop()
    }

    #[test]
    fn each_way_of_breaking_the_rule_is_caught() {
        assert_eq!(fault("thalweg-store", "thalweg-log"), None);
        for (name, dependency, cause) in [
            ("thalweg-log", "thalweg-store", "not on a lower floor"),
            ("thalweg-sqlite", "thalweg-ingest", "not on a lower floor"),
            ("thalweg-sources", "thalweg-sqlite", "only the facade"),
            ("thalweg-new", "serde", "has no floor"),
        ] {
            assert!(fault(name, dependency).unwrap().contains(cause));
        }
    }
}
