//! From a CSV file to a store that agrees with it, with a change event for each difference.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use tempfile::TempDir;
use thalweg::{
    Database,
    ingest::Counts,
    sources::{File, FileOptions, ingest_file},
};

use crate::{
    data::{Differences, write_csv},
    race::{Outcome, Race, Role, Setup, note_missing},
};

/// What the store holds when the timed file comes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Before {
    Nothing,
    Earlier,
    Same,
}

pub(crate) async fn race(before: Before, readings: usize, setup: &Setup) -> Result<Outcome> {
    let folder = TempDir::new()?;
    let (first, second) = (folder.path().join("first.csv"), folder.path().join("second.csv"));
    let loaded = write_csv(&first, readings, false)?;
    let (files, expected): (&[&Path], _) = match before {
        Before::Nothing => (&[&first], loaded),
        Before::Earlier => (&[&first, &second], write_csv(&second, readings, true)?),
        Before::Same => (&[&first, &first], Differences::default()),
    };
    let checked = move |(took, found): (Duration, Differences)| {
        ensure!(found == expected, "it found {found:?}, not {expected:?}");
        Ok(took)
    };
    let mut race = Race::default();
    race.enter("Thalweg", Role::Ours, || async { checked(ours(files).await?) });
    if Command::new("python3")
        .args(["-c", "import duckdb"])
        .output()
        .is_ok_and(|ran| ran.status.success())
    {
        race.enter("DuckDB", Role::Peer, || async { checked(duckdb(files)?) });
    } else {
        note_missing("DuckDB", "it needs python3 with pip");
    }
    race.run(readings, setup).await
}

/// As `thalweg ingest` does it.
pub(crate) async fn ingest(database: &Database, file: &Path) -> Result<Differences> {
    let mut options = FileOptions::default();
    options.source = Some("logger".into());
    let ingested = ingest_file(&*database.target(), File::at(file)?, &options).await?;
    let Counts { new, changed, withdrawn, .. } = ingested.report.counts;
    Ok(Differences { new, changed, withdrawn })
}

/// Each of these opens the store afresh for each file, and times the last without the opening.
async fn ours(files: &[&Path]) -> Result<(Duration, Differences)> {
    let (folder, mut last) = (TempDir::new()?, Default::default());
    for file in files {
        let database = thalweg::open(&folder.path().join("store.db").display().to_string()).await?;
        let began = Instant::now();
        let found = ingest(&database, file).await?;
        last = (began.elapsed(), found);
    }
    Ok(last)
}

fn duckdb(files: &[&Path]) -> Result<(Duration, Differences)> {
    let folder = TempDir::new()?;
    let mut python = Command::new("python3");
    let ran = python
        .args(["-c", include_str!("ingest_with_duckdb.py")])
        .arg(folder.path().join("duck.db"))
        .args(files)
        .output()?;
    ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let (seconds, new, changed, withdrawn) = serde_json::from_slice(&ran.stdout)?;
    Ok((Duration::from_secs_f64(seconds), Differences { new, changed, withdrawn }))
}
