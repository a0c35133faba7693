use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;
use clap::Args;
use thalweg::{
    Database,
    ingest::{SourceInfo, source_pattern},
};

use super::sources;
use crate::{
    Global,
    output::{Field, Format, FormatArgs, Listing},
};

#[derive(Args)]
pub(crate) struct Status {
    /// Only this source
    source: Option<String>,

    #[command(flatten)]
    format: FormatArgs,
}

/// Each watched file that could not be read, with the cause, by source.
type Unreadable = BTreeMap<String, Vec<String>>;

impl Status {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let database = global.open().await?;
        let target = database.target();
        let unreadable = self.unreadable(&database).await?;
        let mut sources = self.sources(&database, &unreadable).await?;
        if global.quiet {
            sources.retain(|one| {
                one.refused.is_some() || one.contested > 0 || unreadable.contains_key(&one.name)
            });
            if sources.is_empty() {
                return Ok(());
            }
        }
        let format = self.format.get();
        let age_column = if format == Format::Table { "age" } else { "age_seconds" };
        let columns = [
            "source",
            "series",
            "readings",
            "pass",
            "at",
            age_column,
            "label",
            "refused",
            "reasons",
            "approve",
            "unreadable",
            "also_refused",
            "contested",
        ];
        let mut listing = Listing::new(format, &columns)?;
        for source in sources {
            // A file's stem need not be fit for a source's name.
            let series = match source_pattern(&source.name) {
                Ok(pattern) => target.series(&pattern).await?,
                Err(_) => Vec::new(),
            };
            let (applied, refused) = (source.applied.as_ref(), source.refused.as_ref());
            let age = applied.map(|pass| (Utc::now() - pass.at).to_std().unwrap_or_default());
            let age_in_words = age.map(|age| indicatif::HumanDuration(age).to_string());
            let older = source.refusals.iter().rev().skip(1).rev();
            let also_refused: Vec<_> = older.map(u64::to_string).collect();

            listing.row(&[
                (&source.name).into(),
                (series.iter().filter(|series| series.readings > 0).count() as u64).into(),
                series.iter().map(|series| series.readings).sum::<u64>().into(),
                applied.map(|pass| pass.pass).into(),
                applied.map(|pass| pass.at).into(),
                if format == Format::Table {
                    age_in_words.as_ref().into()
                } else {
                    Field::from(age.map(|age| age.as_secs()))
                },
                applied.and_then(|pass| pass.label.as_ref()).into(),
                refused.map(|pass| pass.pass).into(),
                refused.map(|pass| &pass.reasons[..]).into(),
                refused.and_then(|pass| pass.approve.as_ref()).into(),
                unreadable.get(&source.name).map(Vec::as_slice).into(),
                also_refused[..].into(),
                Some(source.contested).filter(|&count| count > 0).into(),
            ])?;
        }
        Ok(listing.finish()?)
    }

    async fn unreadable(&self, database: &Database) -> Result<Unreadable> {
        let mut by_source = Unreadable::new();
        for file in database.unreadable_files().await? {
            if self.source.as_ref().is_none_or(|wanted| *wanted == file.source) {
                let text = format!("{}: {}", file.file, file.error);
                by_source.entry(file.source).or_default().push(text);
            }
        }
        Ok(by_source)
    }

    /// A source whose only files could not be read has had no pass, and is listed all the same.
    async fn sources(
        &self,
        database: &Database,
        unreadable: &Unreadable,
    ) -> Result<Vec<SourceInfo>> {
        // Asking for such a source by name would be an error.
        let name = self.source.as_deref().filter(|_| unreadable.is_empty());
        let mut all = sources(&*database.target(), name).await?;
        all.retain(|source| self.source.as_ref().is_none_or(|wanted| *wanted == source.name));
        for name in unreadable.keys() {
            if let Err(place) = all.binary_search_by(|source| source.name.cmp(name)) {
                let mut source = SourceInfo::default();
                source.name.clone_from(name);
                all.insert(place, source);
            }
        }
        Ok(all)
    }
}
