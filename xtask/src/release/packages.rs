//! The crates, as a registry would get them.

use std::env::consts::EXE_SUFFIX;

use anyhow::Result;
use cargo_metadata::semver::Version;
use xshell::{Shell, cmd};

use super::main_job;
use crate::{
    floors::published,
    layers,
    tools::{self, cargo},
};

/// Packages every crate, and builds each from its package alone, and then the binary from them all.
pub(super) fn verify(shell: &Shell, version: &Version) -> Result<()> {
    let (scratch, target) = (shell.create_temp_dir()?, tools::target_folder(shell)?);
    let sources = scratch.path();
    // Cargo's own verification would compile every dependency afresh, and run nothing.
    cargo(shell, "package --quiet --locked --no-verify").args(super::each_crate()).run()?;
    for name in published() {
        let package = target.join(format!("package/{name}-{version}.crate"));
        let folder = shell.create_dir(sources.join(name))?;
        // With the time of now, so that no earlier build can pass for this one.
        cmd!(shell, "tar -xzmf {package} --strip-components 1 -C {folder}").quiet().run()?;
    }
    layers::build_each_alone(shell, sources)?;

    shell.write_file(sources.join("patch.toml"), layers::patch(sources))?;
    let build =
        cargo(shell, "build --quiet --manifest-path").arg(sources.join("thalweg-cli/Cargo.toml"));
    build.arg("--config").arg(sources.join("patch.toml")).run()?;
    main_job::by_command(shell, &target.join(format!("debug/thalweg{EXE_SUFFIX}")), version)
}
