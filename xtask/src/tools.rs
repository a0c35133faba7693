//! Programs that some checks need, and that a contributor may not have.

use std::env;

use anyhow::{Result, ensure};

pub(crate) struct Tool {
    /// Each must be on `PATH`.
    pub(crate) programs: &'static [&'static str],
    /// Debian's packages for them.
    pub(crate) packages: &'static str,
}

impl Tool {
    /// Fails by saying what is missing, and how to get it.
    pub(crate) fn require(&self) -> Result<()> {
        let missing: Vec<_> =
            self.programs.iter().copied().filter(|name| !is_on_path(name)).collect();
        ensure!(
            missing.is_empty(),
            "no {} on PATH; on Debian, run `sudo apt-get install {}`",
            missing.join(" or "),
            self.packages
        );
        Ok(())
    }
}

fn is_on_path(program: &str) -> bool {
    let file = format!("{program}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(&file).is_file())
}
