//! The static binary, and the archive in which it is shipped.

use std::{
    env::consts::ARCH,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use cargo_metadata::semver::Version;
use xshell::{Shell, cmd};

use super::main_job;
use crate::{
    licences,
    tools::{Tool, cargo},
};

const TOOLS: Tool = Tool {
    programs: &["musl-gcc", "strip", "readelf", "man", "systemd-analyze", "unshare"],
    packages: "musl-tools binutils man-db systemd util-linux",
};

/// With glibc, even a static binary loads the machine's libraries to look up a host.
fn target() -> String {
    format!("{ARCH}-unknown-linux-musl")
}

pub(super) fn require_tools(shell: &Shell) -> Result<()> {
    TOOLS.require()?;
    let target = target();
    let library = cmd!(shell, "rustc --print target-libdir --target {target}").read()?;
    ensure!(shell.path_exists(library), "run `rustup target add {target}` first");
    Ok(())
}

/// Installs the binary from git as a user would, packs it, and tries what comes out of the archive.
pub(super) fn build(shell: &Shell, version: &Version, to: &Path) -> Result<()> {
    let scratch = shell.create_temp_dir()?;
    let (packed, name) = (scratch.path().join("packed"), format!("thalweg-{version}-{}", target()));
    fill(shell, &install(shell, scratch.path())?, &shell.create_dir(packed.join(&name))?)?;
    let archive = shell.create_dir(to)?.join(format!("{name}.tar.gz"));
    cmd!(shell, "tar -czf {archive} -C {packed} {name}").run()?;

    cmd!(shell, "tar -xzf {archive} -C").arg(scratch.path()).quiet().run()?;
    let folder = scratch.path().join(name);
    let binary = folder.join("bin/thalweg");
    let needs = cmd!(shell, "readelf --program-headers --dynamic {binary}").read()?;
    ensure!(!needs.contains("INTERP") && !needs.contains("NEEDED"), "the binary is not static");
    main_job::by_command(shell, &binary, version)?;
    check_help(shell, &folder)?;
    check_service(shell, &folder)?;
    check_image(shell, &binary)
}

fn install(shell: &Shell, root: &Path) -> Result<PathBuf> {
    let (url, target) = (format!("file://{}", shell.current_dir().display()), target());
    // Cargo takes a git checkout never to change, and would reuse another commit's build of this version.
    cargo(shell, "clean --quiet --release --target")
        .arg(&target)
        .args(super::each_crate())
        .run()?;
    let install = cargo(shell, "install --locked --quiet thalweg-cli --git").arg(url);
    install.args(["--target", &target]).arg("--root").arg(root).run()?;
    let binary = root.join("bin/thalweg");
    cmd!(shell, "strip {binary}").quiet().run()?;
    Ok(binary)
}

/// Lays it out as `/usr/local` is.
fn fill(shell: &Shell, binary: &Path, folder: &Path) -> Result<()> {
    shell.copy_file(binary, shell.create_dir(folder.join("bin"))?)?;
    shell.copy_file(
        "packaging/thalweg.service",
        shell.create_dir(folder.join("lib/systemd/system"))?,
    )?;
    let share = folder.join("share");
    for (kind, file) in [
        ("bash", "bash-completion/completions/thalweg"),
        ("fish", "fish/vendor_completions.d/thalweg.fish"),
        ("zsh", "zsh/site-functions/_thalweg"),
    ] {
        shell.write_file(share.join(file), cmd!(shell, "{binary} completions {kind}").read()?)?;
    }
    cmd!(shell, "{binary} manpages {share}/man/man1").quiet().run()?;
    let manual = shell.create_dir(share.join("doc/thalweg"))?;
    cmd!(shell, "cp -R README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs {manual}")
        .quiet()
        .run()?;
    Ok(shell.write_file(manual.join("THIRD-PARTY-LICENSES"), licences::notices(shell)?)?)
}

fn check_help(shell: &Shell, folder: &Path) -> Result<()> {
    let page = cmd!(shell, "man --manpath {folder}/share/man thalweg-ingest").read()?;
    ensure!(page.contains("--zone"), "the manual page lacks an option:\n{page}");
    let script = "source \"$0\"; COMP_WORDS=(thalweg ing); COMP_CWORD=1; _thalweg thalweg ing thalweg; echo $COMPREPLY";
    let offered =
        cmd!(shell, "bash -c {script} {folder}/share/bash-completion/completions/thalweg")
            .read()?;
    ensure!(offered == "ingest", "bash completes `thalweg ing` as {offered:?}");
    Ok(())
}

fn check_service(shell: &Shell, folder: &Path) -> Result<()> {
    let unit = shell.read_file(folder.join("lib/systemd/system/thalweg.service"))?;
    let here = folder.join("thalweg.service");
    shell.write_file(&here, unit.replace("/usr/local", &folder.to_string_lossy()))?;
    // It only warns of a key that it does not know.
    let complaints = cmd!(shell, "systemd-analyze verify {here}").read_stderr()?;
    ensure!(complaints.is_empty(), "systemd finds fault with the unit:\n{complaints}");
    Ok(())
}

/// Runs the main job with nothing but the image's files in sight, which needs no container engine.
fn check_image(shell: &Shell, binary: &Path) -> Result<()> {
    let image = shell.create_temp_dir()?;
    let image = image.path();
    cmd!(shell, "sh packaging/fill-image {binary} {image}").quiet().run()?;
    for day in ["monday", "tuesday"] {
        let file = shell.read_binary_file(format!("docs/examples/weir-{day}.csv"))?;
        let inside = cmd!(shell, "unshare --map-root-user --root {image} --wd /data /thalweg");
        let report = inside.args(["ingest", "-", "--source", "weir"]).stdin(file).read()?;
        ensure!(report.contains("applied"), "in the image, {day}'s file gives:\n{report}");
    }
    Ok(())
}
