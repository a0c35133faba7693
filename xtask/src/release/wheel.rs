//! The Python package.

use std::path::Path;

use anyhow::Result;
use cargo_metadata::semver::Version;
use xshell::Shell;

use super::main_job;
use crate::python::{self, Environment};

/// Builds the wheel, and tries it where nothing else is installed.
pub(super) fn build(shell: &Shell, version: &Version, to: &Path) -> Result<()> {
    let (wheel, scratch) = (python::wheel(shell, "release")?, shell.create_temp_dir()?);
    let fresh = Environment::fresh(shell, scratch.path().to_owned())?;
    fresh.install(shell, &[&wheel])?;
    main_job::from_python(shell, &fresh.python())?;
    main_job::by_command(shell, &fresh.program("thalweg"), version)?;
    Ok(shell.copy_file(wheel, shell.create_dir(to)?)?)
}
