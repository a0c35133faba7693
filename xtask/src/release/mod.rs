//! Making a release. All is done in a clone, so the checkout changes only once everything has passed.

mod archive;
mod main_job;
mod packages;
mod wheel;

use anyhow::{Context, Result, ensure};
use cargo_metadata::semver::Version;
use xshell::{Shell, cmd};

use crate::{
    ci::{self, step},
    floors::published,
    tools::{self, cargo},
};

/// How far to go.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    DryRun,
    Tag,
    Publish,
}

/// The arguments are a flag for the extent and a version, in any order. By default that is the workspace's.
pub(crate) fn run(checkout: &Shell, arguments: &[&str]) -> Result<()> {
    let (mut version, mut extent) = (env!("CARGO_PKG_VERSION").parse::<Version>()?, Extent::Tag);
    for &word in arguments {
        match word {
            "--dry-run" => extent = Extent::DryRun,
            "--publish" if extent == Extent::Tag => extent = Extent::Publish,
            _ => {
                version = word
                    .parse()
                    .context("give --dry-run or --publish, and a version such as 0.2.0")?
            }
        }
    }
    let tag = format!("v{version}");
    let changes = cmd!(checkout, "git status --porcelain").read()?;
    ensure!(changes.is_empty(), "commit or remove these first:\n{changes}");
    let previous = previous(&cmd!(checkout, "git tag --list").read()?, &version)?;
    if previous.is_some() {
        let is_installed =
            cargo(checkout, "semver-checks --version").ignore_stderr().read().is_ok();
        ensure!(is_installed, "run `cargo install --locked cargo-semver-checks` first");
    }

    archive::require_tools(checkout)?;

    let scratch = checkout.create_temp_dir()?;
    let (clone, shell) = (scratch.path().join("thalweg"), checkout.clone());
    cmd!(checkout, "git clone --quiet . {clone}").run()?;
    // Cargo would take the clone's builds for the checkout's own, though they hold the clone's paths.
    let target = tools::target_folder(checkout)?;
    shell.set_var("CARGO_TARGET_DIR", target.join("release-task"));
    shell.change_dir(&clone);
    // Whoever the checkout commits as, the clone does too.
    for key in ["user.name", "user.email"] {
        if let Ok(value) = cmd!(checkout, "git config {key}").read() {
            cmd!(shell, "git config {key} {value}").quiet().run()?;
        }
    }
    shell.write_file("Cargo.toml", with_version(&shell.read_file("Cargo.toml")?, &version))?;
    cargo(&shell, "update --workspace").run()?;
    let message = format!("Release {version}");
    cmd!(shell, "git commit --quiet --all --allow-empty --message {message}").run()?;

    match previous {
        Some(previous) => step("compatibility", || check_compatibility(&shell, &previous))?,
        None => eprintln!("compatibility: there is no earlier tag to compare with"),
    }
    let dist = target.join("dist");
    shell.remove_path(&dist)?;
    step("packages", || packages::verify(&shell, &version))?;
    step("the static binary", || archive::build(&shell, &version, &dist))?;
    step("the wheel", || wheel::build(&shell, &version, &dist))?;
    if extent == Extent::DryRun {
        eprintln!(
            "what {tag} ships is in {}, and works; the checkout is unchanged",
            dist.display()
        );
        return Ok(());
    }
    // Nothing may be passed over for want of a tool.
    shell.set_var("CI", "true");
    ci::run(&shell)?;
    cmd!(checkout, "git pull --quiet --ff-only {clone} HEAD").run()?;
    cmd!(checkout, "git tag --annotate {tag} --message {message}").run()?;
    if extent == Extent::Publish {
        cargo(checkout, "publish --locked").args(each_crate()).run()?;
    }
    eprintln!("{tag} is tagged, and is not pushed");
    Ok(())
}

fn each_crate() -> impl Iterator<Item = &'static str> {
    published().flat_map(|name| ["--package", name])
}

/// A release that changes the Rust API incompatibly must have a number that tells Cargo so.
fn check_compatibility(shell: &Shell, previous: &Version) -> Result<()> {
    let check = format!("semver-checks --baseline-rev v{previous}");
    let is_known = |name: &&str| {
        let manifest = format!("v{previous}:crates/{name}/src/lib.rs");
        cmd!(shell, "git cat-file -e {manifest}").quiet().ignore_stderr().run().is_ok()
    };
    let libraries = published().filter(is_known);
    Ok(cargo(shell, &check).args(libraries.flat_map(|name| ["--package", name])).run()?)
}

/// The latest version among `tags`, which must be before `version`.
fn previous(tags: &str, version: &Version) -> Result<Option<Version>> {
    let latest = tags.lines().filter_map(|tag| tag.strip_prefix('v')?.parse().ok()).max();
    if let Some(latest) = &latest {
        ensure!(latest < version, "v{latest} is released already; give a later version");
    }
    Ok(latest)
}

/// The workspace's manifest, with its own version and those of its crates set. They are pinned to each
/// other exactly, since they share items that are hidden from users.
fn with_version(manifest: &str, version: &Version) -> String {
    let set = |line: &str| {
        let pin = match line {
            _ if line.starts_with("version =") => "",
            _ if line.contains("path = \"crates/") => "=",
            _ => return None,
        };
        let (before, rest) = line.split_once("version = \"")?;
        Some(format!("{before}version = \"{pin}{version}\"{}", rest.split_once('"')?.1))
    };
    manifest.lines().map(|line| set(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_versions_are_set() {
        let manifest = "version = \"0.1.0\"\nrust-version = \"1.95\"\nb = { version = \"0.1.0\" }\n\
                        a = { path = \"crates/a\", version = \"=0.1.0\", optional = true }\n";
        let expected = manifest.replacen("0.1.0", "1.2.3", 1).replace("=0.1.0", "=1.2.3");
        assert_eq!(with_version(manifest, &Version::new(1, 2, 3)), expected);
    }

    #[test]
    fn a_version_must_follow_the_latest_tag() {
        let tags = "v0.10.0\nv0.9.0\nother\n";
        assert_eq!(previous(tags, &Version::new(1, 0, 0)).unwrap(), Some(Version::new(0, 10, 0)));
        assert!(previous(tags, &Version::new(0, 10, 0)).is_err());
        assert_eq!(previous("", &Version::new(0, 1, 0)).unwrap(), None);
    }
}
