//! The variables that let a process into a store, and keeping them from the commands that `work` runs.

use std::{env, process::Command};

use anyhow::{Result, ensure};

pub(crate) const VARIABLES: [&str; 4] =
    ["THALWEG_DB", "THALWEG_TOKEN", "THALWEG_FEED_URL", "PGPASSWORD"];

/// Names those that were withheld, parted by commas.
const WITHHELD: &str = "THALWEG_WITHHELD";

/// The variables of this process that its commands do not get.
pub(crate) struct Withheld(Vec<&'static str>);

impl Withheld {
    /// `PGPASSWORD` is ours only if the store is in PostgreSQL. Otherwise it was set for the command.
    pub(crate) fn all_but(passed: &[String], is_store_in_postgres: bool) -> Self {
        let mut names = VARIABLES.to_vec();
        names.retain(|&name| name != "PGPASSWORD" || is_store_in_postgres);
        names.retain(|name| env::var_os(name).is_some_and(|value| !value.is_empty()));
        names.retain(|name| !passed.iter().any(|passed| passed == name));
        Self(names)
    }

    pub(crate) fn remove_from(&self, command: &mut Command) {
        for name in &self.0 {
            command.env_remove(name);
        }
        if !self.0.is_empty() {
            command.env(WITHHELD, self.0.join(","));
        }
    }
}

/// For a process that lacks `variable`, and was not given `flag` in its place. If a worker withheld it,
/// going on with the default would use another store than the worker's, and say nothing.
pub(crate) fn check_not_withheld(variable: &str, flag: &str) -> Result<()> {
    let withheld = env::var(WITHHELD).unwrap_or_default();
    ensure!(
        !withheld.split(',').any(|name| name == variable),
        "the worker that runs this command did not hand on {variable}; start it with \
         `--pass-env {variable}`, or give this command {flag}"
    );
    Ok(())
}
