//! The files that every contender is given. They are the same from run to run.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::Result;
use chrono::{DateTime, Utc};

pub(crate) const SERIES: usize = 10;

pub(crate) fn minute(n: usize) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + chrono::TimeDelta::minutes(16_000_000 + n as i64)
}

/// How a revision differs from the file before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Differences {
    pub(crate) new: u64,
    pub(crate) changed: u64,
    pub(crate) withdrawn: u64,
}

/// Writes a logger's file: a row a minute, a column for each series, and random values with two
/// decimals. A thousandth of its cells are blank, and its revision fills those, blanks as many others,
/// and changes one in a hundred. Returns how it differs from nothing, or from the unrevised file.
pub(crate) fn write_csv(path: &Path, readings: usize, is_revised: bool) -> Result<Differences> {
    let (mut out, mut random) = (BufWriter::new(File::create(path)?), fastrand::Rng::with_seed(2));
    let mut differences = Differences::default();
    writeln!(out, "time{}", (0..SERIES).map(|series| format!(",s{series}")).collect::<String>())?;
    for row in 0..readings / SERIES {
        write!(out, "{:?}", minute(row))?;
        for _ in 0..SERIES {
            let (hundredths, fate) = (random.u32(..50_000), random.u32(..1000));
            let (cell, count) = match (is_revised, fate) {
                (false, 0) => (None, None),
                (false, _) | (true, 0) => (Some(hundredths), Some(&mut differences.new)),
                (true, 1) => (None, Some(&mut differences.withdrawn)),
                (true, 2..12) => (Some(hundredths + 1), Some(&mut differences.changed)),
                (true, _) => (Some(hundredths), None),
            };
            count.into_iter().for_each(|count| *count += 1);
            match cell {
                Some(cell) => write!(out, ",{}.{:02}", cell / 100, cell % 100),
                None => write!(out, ","),
            }?;
        }
        writeln!(out)?;
    }
    out.into_inner()?.sync_all()?;
    Ok(differences)
}
