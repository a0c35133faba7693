//! What each artefact is tried on, outside the checkout: a file and its revision, into a new store.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::semver::Version;
use xshell::{Shell, cmd};

fn files(shell: &Shell) -> [PathBuf; 2] {
    ["monday", "tuesday"]
        .map(|day| shell.current_dir().join(format!("docs/examples/weir-{day}.csv")))
}

pub(super) fn by_command(shell: &Shell, binary: &Path, version: &Version) -> Result<()> {
    let (files, folder) = (files(shell), shell.create_temp_dir()?);
    let _inside = shell.push_dir(folder.path());
    let said = cmd!(shell, "{binary} --version").read()?;
    ensure!(said == format!("thalweg {version}"), "{} says that it is {said}", binary.display());
    cmd!(shell, "{binary} --db store.db ingest --source weir {files...}").read()?;
    let past = cmd!(shell, "{binary} --db store.db history weir/stage_m --format csv").read()?;
    ensure!(past.contains(",changed,0.9,"), "the revision was not applied:\n{past}");
    Ok(cmd!(shell, "{binary} --db store.db check").quiet().run()?)
}

pub(super) fn from_python(shell: &Shell, python: &Path) -> Result<()> {
    let (files, folder) = (files(shell), shell.create_temp_dir()?);
    let _inside = shell.push_dir(folder.path());
    let script = "import sys, thalweg\n\
                  db = thalweg.open('store.db')\n\
                  print([db.ingest(file, 'weir').changed for file in sys.argv[1:]], len(db.read()))";
    let said = cmd!(shell, "{python} -c {script} {files...}").read()?;
    ensure!(said == "[0, 1] 11", "the wheel finds other changes or readings: {said}");
    Ok(())
}
