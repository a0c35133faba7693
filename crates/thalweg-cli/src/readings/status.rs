use anyhow::Result;
use chrono::Utc;
use clap::Args;
use thalweg::ingest::source_pattern;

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

impl Status {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let target = global.open().await?.target();
        let mut sources = sources(&*target, self.source.as_deref()).await?;
        if global.quiet {
            sources.retain(|source| source.refused.is_some());
            if sources.is_empty() {
                return Ok(());
            }
        }
        let format = self.format.get();
        let age_column = if format == Format::Table { "age" } else { "age_seconds" };
        let columns = [
            "source", "series", "readings", "pass", "at", age_column, "label", "refused",
            "reasons", "approve",
        ];
        let mut listing = Listing::new(format, &columns)?;
        for source in sources {
            let series = target.series(&source_pattern(&source.name)?).await?;
            let (applied, refused) = (source.applied.as_ref(), source.refused.as_ref());
            let age = applied.map(|pass| (Utc::now() - pass.at).to_std().unwrap_or_default());
            let age_in_words = age.map(|age| indicatif::HumanDuration(age).to_string());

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
            ])?;
        }
        Ok(listing.finish()?)
    }
}
