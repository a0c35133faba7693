//! Programs that some checks need, and that a contributor may not have.

use std::env;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell};

pub(crate) const STRACE: Tool = Tool { programs: &["strace"], packages: "strace" };

/// What the tests that are marked `#[ignore]` need from Debian.
pub(crate) const FOR_TESTS: [Tool; 7] = [
    Tool { programs: &["initdb", "psql"], packages: "postgresql" },
    Tool { programs: &["nats-server"], packages: "nats-server" },
    Tool { programs: &["pgbouncer"], packages: "pgbouncer" },
    Tool { programs: &["openssl"], packages: "openssl" },
    Tool { programs: &["sqlite3"], packages: "sqlite3" },
    Tool { programs: &["curl"], packages: "curl" },
    STRACE,
];

pub(crate) struct Tool {
    /// Each must be on `PATH`, or where Debian keeps servers.
    pub(crate) programs: &'static [&'static str],
    /// Debian's packages for them.
    pub(crate) packages: &'static str,
}

impl Tool {
    /// Fails by saying what is missing, and how to get it.
    pub(crate) fn require(&self) -> Result<()> {
        let missing: Vec<_> =
            self.programs.iter().copied().filter(|name| !is_installed(name)).collect();
        ensure!(
            missing.is_empty(),
            "{} is not installed; on Debian, run `sudo apt-get install {}`",
            missing.join(" or "),
            self.packages
        );
        Ok(())
    }
}

fn is_installed(program: &str) -> bool {
    let file = format!("{program}{}", env::consts::EXE_SUFFIX);
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers = versions.map(|version| version.path().join("bin")).chain(["/usr/sbin".into()]);
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(servers).any(|folder| folder.join(&file).is_file())
}

/// Cargo with these arguments, which are parted by spaces.
pub(crate) fn cargo<'s>(shell: &'s Shell, arguments: &str) -> Cmd<'s> {
    without_our_package(shell.cmd("cargo").args(arguments.split(' ')))
}

/// What `cargo run` told us of our own package would make build scripts that watch it run again.
pub(crate) fn without_our_package(command: Cmd<'_>) -> Cmd<'_> {
    let own = env::vars()
        .map(|(name, _)| name)
        .filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"));
    own.fold(command, Cmd::env_remove)
}

pub(crate) fn target_folder(shell: &Shell) -> Result<std::path::PathBuf> {
    if let Some(folder) = shell.var_os("CARGO_TARGET_DIR") {
        return Ok(shell.current_dir().join(folder));
    }
    let metadata =
        cargo_metadata::MetadataCommand::new().current_dir(shell.current_dir()).no_deps().exec()?;
    Ok(metadata.target_directory.into())
}

/// This machine's target triple.
pub(crate) fn host(shell: &Shell) -> Result<String> {
    Ok(shell.cmd("rustc").args(["--print", "host-tuple"]).read()?)
}
