use std::collections::HashMap;

use anyhow::Result;
use chrono::{SubsecRound, Utc};
use clap::Args;
use thalweg::ingest::{
    Health, NoticeKind, Pattern, SeriesInfo, SourceInfo, Trouble, source_pattern,
};

use super::sources;
use crate::{
    Exit, Global,
    output::{Field, Format, FormatArgs, Listing, printable, say},
};

/// A table has its troubles below it, where they have room.
const TABLE_COLUMNS: [&str; 12] = [
    "source",
    "state",
    "series",
    "readings",
    "pass",
    "age",
    "label",
    "last_attempt",
    "last_new",
    "next_poll",
    "refused",
    "approve",
];
const COLUMNS: [&str; 18] = [
    "source",
    "series",
    "readings",
    "pass",
    "at",
    "age_seconds",
    "label",
    "refused",
    "reasons",
    "approve",
    "unreadable",
    "also_refused",
    "contested",
    "last_attempt",
    "last_new",
    "next_poll",
    "state",
    "troubles",
];

#[derive(Args)]
pub(crate) struct Status {
    /// Only this source
    source: Option<String>,

    #[command(flatten)]
    format: FormatArgs,
}

impl Status {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let database = global.open().await?;
        let target = database.target();
        let names = self.source.as_deref().map_or(Ok(Pattern::all()), Pattern::exact)?;
        let mut all = database.health(&names).await?;
        // A source that has only ever failed has no record, and asking for it by name would be an error.
        let stored = match all.is_empty() || self.source.is_none() {
            true => sources(&*target, self.source.as_deref()).await?,
            false => target.sources(&names).await?,
        };
        let mut stored: HashMap<_, _> =
            stored.into_iter().map(|info| (info.name.clone(), info)).collect();
        let is_well = all.iter().all(|health| health.troubles.is_empty());
        let exit = if is_well { Exit::Done } else { Exit::Refused };
        if global.quiet && is_well {
            return Ok(exit);
        }
        all.retain(|health| !global.quiet || !health.troubles.is_empty());

        let mut rows = Vec::new();
        for health in all {
            let series = target.series(&source_pattern(&health.source)?).await?;
            let info = stored.remove(&health.source).unwrap_or_default();
            rows.push(Row::new(health, info, &series));
        }
        match print(&rows, self.format.get()) {
            // A monitor gets its exit code, whether or not anyone is reading.
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(exit),
        }
    }
}

fn print(rows: &[Row], format: Format) -> std::io::Result<()> {
    let columns = if format == Format::Table { &TABLE_COLUMNS[..] } else { &COLUMNS };
    let mut listing = Listing::new(format, columns)?;
    for row in rows {
        listing.row(&columns.iter().map(|column| row.field(column)).collect::<Vec<_>>())?;
    }
    listing.finish()?;
    if format == Format::Table {
        for Row { health, troubles, unreadable, also_refused, .. } in
            rows.iter().filter(|row| !row.troubles.is_empty())
        {
            say!("")?;
            let others = (!also_refused.is_empty())
                .then(|| format!("also refused: pass {}", also_refused.join(", ")));
            // The failure itself names a lone file.
            let files = unreadable
                .iter()
                .filter(|_| unreadable.len() > 1)
                .map(|file| format!("unreadable: {file}"));
            for line in troubles.iter().cloned().chain(others).chain(files) {
                say!("{}", printable(&format!("{}: {line}", health.source)))?;
            }
        }
    }
    Ok(())
}

/// One source, with what its columns show in words.
struct Row {
    health: Health,
    info: SourceInfo,
    series: u64,
    readings: u64,
    age: Option<std::time::Duration>,
    age_in_words: Option<String>,
    state: String,
    troubles: Vec<String>,
    unreadable: Vec<String>,
    also_refused: Vec<String>,
}

impl Row {
    fn new(health: Health, info: SourceInfo, series: &[SeriesInfo]) -> Self {
        let age =
            info.applied.as_ref().map(|pass| (Utc::now() - pass.at).to_std().unwrap_or_default());
        let worst = health.troubles.first().map(|trouble| trouble.kind);
        let in_words = |Trouble { kind, message, .. }: &Trouble| format!("{kind}: {message}");
        Self {
            series: series.iter().filter(|series| series.readings > 0).count() as u64,
            readings: series.iter().map(|series| series.readings).sum(),
            age,
            age_in_words: age.map(|age| indicatif::HumanDuration(age).to_string()),
            state: worst.as_ref().map_or("ok".to_owned(), NoticeKind::to_string),
            troubles: health.troubles.iter().map(in_words).collect(),
            unreadable: health
                .unreadable
                .iter()
                .map(|file| format!("{}: {}", file.file, file.error))
                .collect(),
            also_refused: info.refusals.iter().rev().skip(1).rev().map(u64::to_string).collect(),
            health,
            info,
        }
    }

    fn field(&self, column: &str) -> Field<'_> {
        let (applied, refused) = (self.info.applied.as_ref(), self.info.refused.as_ref());
        let second =
            |time: Option<chrono::DateTime<Utc>>| time.map(|time| time.trunc_subsecs(0)).into();
        match column {
            "source" => (&self.health.source).into(),
            "state" => (&self.state).into(),
            "series" => self.series.into(),
            "readings" => self.readings.into(),
            "pass" => applied.map(|pass| pass.pass).into(),
            "at" => applied.map(|pass| pass.at).into(),
            "age" => self.age_in_words.as_ref().into(),
            "age_seconds" => self.age.map(|age| age.as_secs()).into(),
            "label" => applied.and_then(|pass| pass.label.as_ref()).into(),
            "refused" => refused.map(|pass| pass.pass).into(),
            "reasons" => refused.map(|pass| &pass.reasons[..]).into(),
            "approve" => refused.and_then(|pass| pass.approve.as_ref()).into(),
            "unreadable" => Some(&self.unreadable[..]).filter(|files| !files.is_empty()).into(),
            "also_refused" => self.also_refused[..].into(),
            "contested" => Some(self.info.contested).filter(|&count| count > 0).into(),
            "last_attempt" => second(self.health.last_attempt),
            "last_new" => second(self.health.last_new),
            "next_poll" => second(self.health.next_poll),
            _ => self.troubles[..].into(),
        }
    }
}
