//! Building the Python package, and checking it as users get it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools::{self, Tool};

pub(crate) const PYTHON: Tool = Tool { programs: &["python3"], packages: "python3-venv" };

const PACKAGE: &str = "crates/thalweg-python";

/// A virtual environment.
pub(crate) struct Environment(PathBuf);

impl Environment {
    /// The one in which the package is checked.
    pub(crate) fn of_checks(shell: &Shell) -> Result<Self> {
        Ok(Self(tools::target_folder(shell)?.join("python/checks")))
    }

    /// One of this name that has these packages. It is kept from run to run.
    pub(crate) fn with(shell: &Shell, name: &str, packages: &[&str]) -> Result<Self> {
        let mut environment = Self(tools::target_folder(shell)?.join("python").join(name));
        if !environment.python().exists() {
            environment = Self::fresh(shell, environment.0)?;
        }
        environment.install(shell, packages).map(|()| environment)
    }

    /// An empty one, in place of whatever `folder` holds.
    pub(crate) fn fresh(shell: &Shell, folder: PathBuf) -> Result<Self> {
        cmd!(shell, "python3 -m venv --clear {folder}").run()?;
        Ok(Self(folder))
    }

    pub(crate) fn python(&self) -> PathBuf {
        self.program("python")
    }

    pub(crate) fn program(&self, name: &str) -> PathBuf {
        self.0.join(if cfg!(windows) { "Scripts" } else { "bin" }).join(name)
    }

    pub(crate) fn install(&self, shell: &Shell, arguments: &[impl AsRef<Path>]) -> Result<()> {
        let pip = shell.cmd(self.python()).args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
        ]);
        Ok(pip.arg("--no-compile").args(arguments.iter().map(AsRef::as_ref)).quiet().run()?)
    }
}

/// Builds the wheel with one of cargo's profiles, and returns its path.
pub(crate) fn wheel(shell: &Shell, profile: &str) -> Result<PathBuf> {
    let maturin = Environment::with(shell, "maturin", &["maturin>=1.17,<2"])?.program("maturin");
    let folder = tools::target_folder(shell)?.join("wheels").join(profile);
    shell.remove_path(&folder)?;
    let build = cmd!(
        shell,
        "{maturin} build --locked --quiet -m {PACKAGE}/Cargo.toml --profile {profile} -o {folder}"
    );
    tools::without_our_package(build).quiet().run()?;
    shell.read_dir(folder)?.pop().context("maturin has made no wheel")
}

/// Installs a wheel in a fresh environment, and tests that. `filters` are for pytest.
pub(crate) fn check(shell: &Shell, filters: &[&str]) -> Result<()> {
    let wheel = wheel(shell, "dev")?;
    let fresh = Environment::fresh(shell, Environment::of_checks(shell)?.0)?;
    fresh.install(shell, &[wheel])?;
    let (python, command) = (fresh.python(), fresh.program("thalweg"));
    // Before anything else is installed, so that it cannot lean on that.
    cmd!(shell, "{command} --version").run()?;

    fresh.install(shell, &["-r", &format!("{PACKAGE}/tests/requirements.txt")])?;
    let (settings, cache) = (format!("{PACKAGE}/pyproject.toml"), fresh.0.join("mypy"));
    let sources = [PACKAGE, "bench/src/frames.py"];
    cmd!(shell, "{python} -m ruff format --no-cache --config {settings} --check {sources...}")
        .run()?;
    cmd!(shell, "{python} -m ruff check --no-cache --config {settings} {sources...}").run()?;
    let _inside = shell.push_dir(PACKAGE);
    cmd!(shell, "{python} -m mypy --cache-dir {cache}").run()?;
    Ok(cmd!(shell, "{python} -B -m pytest --quiet -p no:cacheprovider {filters...}").run()?)
}
