//! The licences of what goes into the binary and the wheel.

use std::{collections::BTreeSet, fmt::Write};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{MetadataCommand, Package};
use spdx::{Expression, ParseMode};
use xshell::Shell;

use crate::tools::cargo;

/// None of these asks more of a user than to pass on a notice.
const ALLOWED: [&str; 10] = [
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Zlib",
];

/// Fails unless every dependency may be used under allowed licences. Returns their notices.
pub(crate) fn notices(shell: &Shell) -> Result<String> {
    let tree =
        cargo(shell, "tree --locked -p thalweg-python --edges normal --prefix none").read()?;
    let used: BTreeSet<Vec<_>> =
        tree.lines().map(|line| line.split(' ').take(2).collect()).collect();
    let host = crate::tools::host(shell)?;
    let mut metadata = MetadataCommand::new();
    metadata.current_dir(shell.current_dir()).other_options(["--filter-platform".into(), host]);

    let mut notices = String::new();
    for Package { name, version, license, manifest_path, source, .. } in metadata.exec()?.packages {
        if source.is_none() || !used.contains(&vec![&**name, &format!("v{version}")]) {
            continue;
        }
        let license = license.with_context(|| format!("{name} states no licence"))?;
        ensure!(is_allowed(&license), "the licence of {name}, {license}, is not allowed");
        writeln!(notices, "==== {name} {version} ({license})\n")?;
        for file in shell.read_dir(manifest_path.with_file_name(""))? {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
            if file.is_file()
                && ["LICEN", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start))
            {
                writeln!(notices, "{}", String::from_utf8_lossy(&shell.read_binary_file(file)?))?;
            }
        }
    }
    let charts = shell.read_file("crates/thalweg-server/console/vendor/uPlot.LICENSE")?;
    Ok(format!("{notices}==== uPlot (MIT)\n\n{charts}"))
}

fn is_allowed(license: &str) -> bool {
    Expression::parse_mode(license, ParseMode::LAX).is_ok_and(|expression| {
        expression.evaluate(|term| term.license.id().is_some_and(|id| ALLOWED.contains(&id.name)))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_choice_needs_one_allowed_licence_and_a_combination_all() {
        let licences = ["MIT/Apache-2.0", "GPL-3.0-only OR MIT", "MIT AND GPL-3.0-only", "Ours"];
        assert_eq!(licences.map(super::is_allowed), [true, true, false, false]);
    }
}
