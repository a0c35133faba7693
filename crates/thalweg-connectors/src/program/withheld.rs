//! Keeping a process's credentials from the programs that it runs.

use std::{env, ffi::OsString, path::Path, process::Command};

use crate::{
    secrets::{is_secret_name, looks_like_a_key},
    template::secret_variables,
};

/// Names those that were withheld, parted by commas.
const WITHHELD: &str = "THALWEG_WITHHELD";

/// Those that may let a program into the store.
const OF_THE_STORE: [&str; 4] = ["THALWEG_DB", "THALWEG_TOKEN", "THALWEG_FEED_URL", "PGPASSWORD"];

/// The variables of this process that a [`Program`](crate::Program) does not get: those that let it into the
/// store, and those that any source or webhook takes a [credential](crate::Endpoint) from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Withheld {
    passed: Vec<String>,
}

impl Withheld {
    /// All of them.
    pub fn all() -> Self {
        Self::all_but(Vec::new())
    }

    /// All but the ones that are `passed` on.
    pub fn all_but(passed: Vec<String>) -> Self {
        Self { passed }
    }

    /// Whether the process that runs this one has withheld `variable`. Going on with a default would then use
    /// another store than that one's, and say nothing.
    pub fn from_this_process(variable: &str) -> bool {
        env::var(WITHHELD).unwrap_or_default().split(',').any(|name| name == variable)
    }

    /// `arguments` are the command's. A secret that they name is meant for it.
    pub(super) fn remove_from(&self, command: &mut Command, arguments: &[OsString]) {
        let arguments = arguments.join(" ".as_ref());
        let mut names = secret_variables();
        names.retain(|name| is_credential(name) && !expands(&arguments.to_string_lossy(), name));
        names.extend(OF_THE_STORE.map(str::to_owned));
        names.retain(|name| {
            !self.passed.contains(name) && env::var_os(name).is_some_and(|value| !value.is_empty())
        });

        for name in &names {
            command.env_remove(name);
        }
        if !names.is_empty() {
            command.env(WITHHELD, Vec::from_iter(names).join(","));
        }
    }
}

/// A setting may as well take a station's name or `HOME` from the environment, and a script would go wrong without.
fn is_credential(name: &str) -> bool {
    let value = env::var(name).unwrap_or_default();
    let is_folder = Path::new(&value).is_absolute() && Path::new(&value).is_dir();
    !is_folder && (is_secret_name(name) || value.contains("://") || looks_like_a_key(&value))
}

/// Whether `script` has `$name` or `${name}`.
fn expands(script: &str, name: &str) -> bool {
    let mut after_dollars = script.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
    after_dollars.any(|rest| {
        rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next() == Some(name)
    })
}
