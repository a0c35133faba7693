//! What users get: the packages and the binary. Each is tried outside the checkout.

use std::{env::consts::EXE_SUFFIX, path::Path};

use anyhow::{Result, ensure};
use cargo_metadata::semver::Version;
use xshell::{Shell, cmd};

use crate::{
    floors::published,
    layers, licences,
    tools::{self, cargo},
};

/// Packages every crate, and builds each from its package alone, and then the binary from them all.
pub(super) fn verify_packages(shell: &Shell, version: &Version) -> Result<()> {
    let (scratch, target) = (shell.create_temp_dir()?, tools::target_folder(shell)?);
    let sources = scratch.path();
    // Cargo's own verification would compile every dependency afresh, and run nothing.
    cargo(shell, "package --locked --no-verify").args(super::each_crate()).run()?;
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
    run_the_main_job(shell, &target.join(format!("debug/thalweg{EXE_SUFFIX}")), version)
}

/// Installs the binary from git as a user would, and packs it with its licences and the manual.
pub(super) fn archive(shell: &Shell, version: &Version, to: &Path) -> Result<()> {
    let scratch = shell.create_temp_dir()?;
    let (root, name) = (scratch.path(), format!("thalweg-{version}-{}", tools::host(shell)?));
    // Cargo takes a git checkout never to change, and would reuse another commit's build of this version.
    cargo(shell, "clean --quiet --release").args(super::each_crate()).run()?;
    let url = format!("file://{}", shell.current_dir().display());
    cargo(shell, "install --locked --quiet thalweg-cli --git")
        .arg(url)
        .arg("--root")
        .arg(root)
        .run()?;
    let binary = root.join(format!("bin/thalweg{EXE_SUFFIX}"));
    run_the_main_job(shell, &binary, version)?;

    let folder = shell.create_dir(root.join(&name))?;
    cmd!(shell, "cp -R {binary} README.md LICENSE-APACHE LICENSE-MIT docs {folder}")
        .quiet()
        .run()?;
    shell.write_file(folder.join("THIRD-PARTY-LICENSES"), licences::notices(shell)?)?;
    let archive = shell.create_dir(to)?.join(format!("{name}.tar.gz"));
    Ok(cmd!(shell, "tar -czf {archive} -C {root} {name}").run()?)
}

/// Ingests a file and its revision into a new store.
fn run_the_main_job(shell: &Shell, binary: &Path, version: &Version) -> Result<()> {
    let files = ["monday", "tuesday"]
        .map(|day| shell.current_dir().join(format!("docs/examples/weir-{day}.csv")));
    let folder = shell.create_temp_dir()?;
    let _inside = shell.push_dir(folder.path());
    let said = cmd!(shell, "{binary} --version").read()?;
    ensure!(said == format!("thalweg {version}"), "{} says that it is {said}", binary.display());
    cmd!(shell, "{binary} --db store.db ingest --source weir {files...}").read()?;
    let past = cmd!(shell, "{binary} --db store.db history weir/stage_m --format csv").read()?;
    ensure!(past.contains(",changed,0.9,"), "the revision was not applied:\n{past}");
    Ok(cmd!(shell, "{binary} --db store.db check").quiet().run()?)
}
