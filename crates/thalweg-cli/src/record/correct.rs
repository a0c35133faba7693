use std::{
    collections::BTreeMap,
    io,
    num::ParseFloatError,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args};
use thalweg::{
    formats::Zone,
    ingest::{Correction, Operation, Report, Span, Target, source_of},
    replica::Editor,
    sources::{CorrectionTimes, File, read_corrections},
};

use super::Amending;
use crate::{
    Exit, Global,
    global::{Opened, user},
    opening,
    output::{self, Format, counted, say},
    replicas::writes,
};

#[derive(Args)]
#[command(group(ArgGroup::new("effect").multiple(true).conflicts_with("file")))]
pub(crate) struct Correct {
    /// The series, such as weir/stage
    #[arg(required_unless_present = "file", requires_all = ["time", "reason", "effect"])]
    series: Option<String>,

    /// An instant, a day, a month, a year, or FROM..TO. TO is outside it, and either end may be left off
    time: Option<String>,

    /// The right value of the one reading
    #[arg(long, group = "effect", allow_hyphen_values = true)]
    value: Option<f64>,

    /// The value is of a reading that the source lacks
    #[arg(long, requires = "value")]
    add: bool,

    /// Take the readings out
    #[arg(long, group = "effect")]
    withdraw: bool,

    /// Multiply each value by this, before any offset
    #[arg(long, group = "effect", value_name = "FACTOR", allow_hyphen_values = true)]
    scale: Option<f64>,

    /// Add this to each value. For drift, A..B runs linearly from A at FROM to B at TO
    #[arg(long, group = "effect", value_name = "AMOUNT|A..B", value_parser = offset, allow_hyphen_values = true)]
    offset: Option<(f64, Option<f64>)>,

    /// Give the readings this qualifier, or with "" none
    #[arg(long, group = "effect", value_name = "TEXT")]
    qualifier: Option<String>,

    /// Only the readings with this replicate
    #[arg(long, value_name = "NUMBER", conflicts_with = "file")]
    replicate: Option<u32>,

    /// Why. With --file, it is for the rows that give none
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// A table with a correction in each row; - is standard input. Its columns are series, time (or from
    /// and to), and any of the flags above
    #[arg(long, value_name = "FILE", conflicts_with = "series")]
    file: Option<PathBuf>,

    /// The zone of times that state none [default: UTC; it asks if the source has another zone, and on a replica]
    #[arg(long, allow_hyphen_values = true)]
    zone: Option<Zone>,

    #[command(flatten)]
    how: Amending,
}

fn offset(text: &str) -> Result<(f64, Option<f64>), ParseFloatError> {
    match text.split_once("..") {
        Some((start, end)) => Ok((start.trim().parse()?, Some(end.trim().parse()?))),
        None => Ok((text.parse()?, None)),
    }
}

impl Correct {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let target = match global.open_store_or_replica().await? {
            Opened::Store(database) => database.target(),
            Opened::Replica(path) => return self.run_on_replica(&path, global).await,
        };
        let mut by_source: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for correction in self.corrections(Some(&*target)).await? {
            by_source.entry(source_of(&correction.series).to_owned()).or_default().push(correction);
        }
        let all = by_source.into_iter().map(|(source, all)| (source, Operation::Correct(all)));
        let label = |report: &Report| match &report.corrections[..] {
            [first, .., last] => format!("corrections {first} to {last}"),
            [] => "no new correction".to_owned(),
            one => format!("correction {}", one.concat()),
        };
        self.how.run_each(global, &*target, all.collect(), label).await
    }

    async fn run_on_replica(self, path: &Path, global: &Global) -> Result<Exit> {
        let corrections = self.corrections(None).await?;
        let count = corrections.len();
        let correct = |editor: &mut Editor<'_>| {
            editor.author = user();
            thalweg::correct_replica(editor, corrections)
        };
        let (replica, Amending { dry_run, json }) = (opening::replica(path)?, self.how);
        let made = if dry_run { replica.rehearse(correct)? } else { replica.edit(correct)? };
        if made.len() < count {
            let twins = counted((count - made.len()) as u64, "correction");
            output::warn(format_args!("left out {twins} whose offset or scale is pending already"));
        }
        if json {
            writes::list(&made, Format::Json, usize::MAX)?;
        } else if !global.quiet && !made.is_empty() {
            writes::list(&made, Format::Table, writes::FEW_LINES)?;
            let made = counted(made.len() as u64, "correction");
            match dry_run {
                true => say!("{made} would be pending, were this not a dry run")?,
                false => say!("{made} pending, for `thalweg sync` to send")?,
            }
        }
        Ok(Exit::Done)
    }

    /// A replica has no `target`.
    async fn corrections(&self, target: Option<&dyn Target>) -> Result<Vec<Correction>> {
        let mut times = CorrectionTimes::new(target, self.zone);
        let reason = self.reason.as_deref();
        if let Some(path) = &self.file {
            let read = async {
                let file = if path == "-" { File::unnamed(io::stdin()) } else { File::at(path)? };
                read_corrections(file, times, reason).await
            };
            let corrections = read.await.with_context(|| path.display().to_string())?;
            ensure!(!corrections.is_empty(), "the file has no corrections");
            return Ok(corrections);
        }
        let [series, time] =
            [&self.series, &self.time].map(|text| text.as_deref().unwrap_or_default());
        ensure!(
            series.contains('/'),
            "{series:?} is no series; those are named SOURCE/NAME, as `thalweg series list` shows"
        );
        let span: Span = times.span(series, time).await?;
        let mut correction = Correction::new(series, span, reason.unwrap_or_default());
        correction.replicate = self.replicate;
        correction.value = self.value;
        correction.add = self.add;
        correction.withdraw = self.withdraw;
        correction.scale = self.scale;
        correction.offset = self.offset.map(|(start, _)| start);
        correction.offset_end = self.offset.and_then(|(_, end)| end);
        correction.qualifier.clone_from(&self.qualifier);
        Ok(vec![correction])
    }
}
