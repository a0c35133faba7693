//! The variables that let a process into a store, and keeping them from the programs that it runs.

use std::{env, process::Command};

use crate::Error;

/// Names those that were withheld, parted by commas.
const WITHHELD: &str = "THALWEG_WITHHELD";

/// The variables of this process that a [`Program`](crate::Program) does not get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Withheld(Vec<&'static str>);

impl Withheld {
    /// Those that may let a program into the store.
    pub const VARIABLES: [&str; 4] =
        ["THALWEG_DB", "THALWEG_TOKEN", "THALWEG_FEED_URL", "PGPASSWORD"];

    /// All of those that are set.
    pub fn all() -> Self {
        let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
        Self(Self::VARIABLES.into_iter().filter(is_set).collect())
    }

    /// The same, but for the ones that are `passed` on.
    pub fn all_but(passed: &[String]) -> Result<Self, Error> {
        if let Some(other) = passed.iter().find(|name| !Self::VARIABLES.contains(&name.as_str())) {
            let all = Self::VARIABLES.join(", ");
            return Err(Error::new(format_args!(
                "{other} is handed on anyway; only these are not: {all}"
            )));
        }
        let Self(mut names) = Self::all();
        names.retain(|name| !passed.iter().any(|passed| passed == name));
        Ok(Self(names))
    }

    /// Whether the process that runs this one has withheld `variable`. Going on with a default would then use
    /// another store than that one's, and say nothing.
    pub fn from_this_process(variable: &str) -> bool {
        env::var(WITHHELD).unwrap_or_default().split(',').any(|name| name == variable)
    }

    pub(super) fn remove_from(&self, command: &mut Command) {
        for name in &self.0 {
            command.env_remove(name);
        }
        if !self.0.is_empty() {
            command.env(WITHHELD, self.0.join(","));
        }
    }
}
