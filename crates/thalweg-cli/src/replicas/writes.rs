//! Listing and settling a replica's writes.

use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, SubsecRound};
use clap::{ArgGroup, Args};
use thalweg::{
    ingest::{Correction, READINGS_TABLE, Reading, Version},
    replica::{LocalWrite, Settlement},
    sync::{Verdict, Write},
};

use crate::{
    Global, opening,
    output::{Field, Format, FormatArgs, Listing, counted, say},
};

#[derive(Args)]
pub(crate) struct Writes {
    /// The replica's file
    replica: PathBuf,

    /// Only those that the store has rejected: conflicts, and what is forbidden or invalid
    #[arg(long)]
    rejected: bool,

    #[command(flatten)]
    format: FormatArgs,
}

impl Writes {
    pub(crate) fn run(self) -> Result<()> {
        let mut writes = opening::existing_replica(self.replica)?.snapshot()?.writes()?;
        writes.retain(|local| !self.rejected || local.rejection().is_some());
        list(&writes, self.format.get(), usize::MAX)
    }
}

/// How many lines another command shows of them.
pub(crate) const FEW_LINES: usize = 10;

/// A line for each row that is in conflict, and for the first row of any other write.
pub(crate) fn list(writes: &[LocalWrite], format: Format, mut lines: usize) -> Result<()> {
    let columns = [
        "write",
        "state",
        "table",
        "scope",
        "key",
        "was",
        "mine",
        "store",
        "rows",
        "reason",
        "author",
        "made_at",
        "rejected_because",
    ];
    let mut listing = Listing::new(format, &columns)?;
    for local @ LocalWrite { number, write, verdict, .. } in writes {
        let state = match verdict {
            None => "pending",
            Some(Verdict::Applied) => "sent",
            Some(Verdict::Rejected(why)) => &why.code,
        };
        let found = local.rejection().map(|why| &why.found).filter(|found| !found.is_empty());
        let keys: Vec<_> = match found {
            Some(found) => found.keys().take(lines).collect(),
            None => write.rows.iter().map(|row| &row.key).take(lines.min(1)).collect(),
        };
        lines -= keys.len();
        let reason = Correction::in_write(write).map(|correction| correction.reason);
        let made_at = DateTime::from_timestamp_millis(write.made_at_ms);
        for key in keys {
            // A correction's period may hold a reading that the replica did not have.
            let row =
                write.rows.binary_search_by(|row| row.key.cmp(key)).ok().map(|at| &write.rows[at]);
            let was = Value::of(write, key, row.map_or(&None, |row| &row.base));
            let mine = row.map(|row| Value::of(write, key, &row.value));
            let theirs = found.map(|found| Value::of(write, key, &found[key]));
            listing.row(&[
                (*number).into(),
                state.into(),
                (&write.table).into(),
                (&write.scope).into(),
                key.into(),
                was.field(),
                mine.as_ref().map(Value::field).into(),
                theirs.as_ref().map(Value::field).into(),
                (write.rows.len() as u64).into(),
                reason.as_ref().into(),
                write.author.as_ref().into(),
                made_at.map(|time| time.trunc_subsecs(0)).into(),
                local.rejection().map(|why| &why.reason).into(),
            ])?;
        }
    }
    Ok(listing.finish()?)
}

/// A row's value, as a person knows it.
enum Value {
    Number(f64),
    Text(String),
}

impl Value {
    fn of(write: &Write, key: &str, json: &Option<String>) -> Self {
        let Some(json) = json else { return Self::Text("none".into()) };
        let version = Version::from_row(key, json).filter(|_| write.table == READINGS_TABLE);
        match version.map(|version| version.reading) {
            Some(Reading { value, qualifier: None, .. }) => Self::Number(value),
            Some(Reading { value, qualifier: Some(text), .. }) => {
                Self::Text(format!("{value} {text}"))
            }
            None => Self::Text(json.clone()),
        }
    }

    fn field(&self) -> Field<'_> {
        match self {
            Self::Number(value) => (*value).into(),
            Self::Text(text) => text.into(),
        }
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("settlement").required(true)))]
#[command(group(ArgGroup::new("which").required(true)))]
pub(crate) struct Settle {
    /// The replica's file
    replica: PathBuf,

    /// The writes, by the numbers that `thalweg writes` gives
    #[arg(value_name = "WRITE", group = "which")]
    numbers: Vec<u64>,

    /// All that are rejected
    #[arg(long, group = "which")]
    all: bool,

    /// Let them stand against the store's values as listed. An offset or a scale is applied to those.
    /// The next sync sends them again
    #[arg(long, group = "settlement")]
    keep: bool,

    /// Give them up. One that is still pending can be dropped too
    #[arg(long, group = "settlement")]
    drop: bool,
}

impl Settle {
    pub(crate) fn run(self, global: &Global) -> Result<()> {
        let (settled, kept) = opening::existing_replica(&self.replica)?.edit(|editor| {
            let mut numbers = self.numbers;
            if self.all {
                let rejected =
                    editor.writes()?.into_iter().filter(|local| local.rejection().is_some());
                numbers.extend(rejected.map(|local| local.number));
            }
            // A write may be based on an earlier one, so it is dropped before that, and kept after it.
            numbers.sort_unstable();
            numbers.dedup();
            if self.drop {
                numbers.reverse();
            }
            for &number in &numbers {
                match self.drop {
                    true => editor.settle(number, Settlement::Drop)?,
                    false => thalweg::keep_write(editor, number)?,
                }
            }
            let kept = numbers.iter().filter_map(|&number| editor.find(number).transpose());
            anyhow::Ok((
                counted(numbers.len() as u64, "write"),
                kept.collect::<Result<Vec<_>, _>>()?,
            ))
        })?;
        match (global.quiet, self.keep) {
            (true, _) => Ok(()),
            (_, true) => {
                list(&kept, Format::Table, FEW_LINES)?;
                Ok(say!("kept {settled}, for `thalweg sync` to send")?)
            }
            (_, false) => Ok(say!("dropped {settled}")?),
        }
    }
}
