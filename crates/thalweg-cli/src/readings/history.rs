use anyhow::Result;
use clap::Args;
use futures::TryStreamExt;
use thalweg::{
    formats::{Zone, parse_period},
    ingest::{Span, timeline},
};

use crate::{
    Global,
    output::{self, FormatArgs, Listing, report},
};

#[derive(Args)]
pub(crate) struct History {
    /// The series, such as weir/stage
    series: String,

    /// Only this instant, or this day, month or year
    time: Option<String>,

    /// The zone of a time that states none
    #[arg(long, default_value = "UTC")]
    zone: Zone,

    #[command(flatten)]
    format: FormatArgs,
}

impl History {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let span = self.time.map_or(Ok(Span::ALL), |time| parse_period(&time, self.zone));
        let span = span.unwrap_or_else(|error| crate::usage_error(&error.to_string()));
        let target = global.open().await?.target();
        let (mut steps, warning) = timeline(&*target, &self.series, span).await?;
        warning.into_iter().for_each(output::warn);
        let columns = [
            "time",
            "replicate",
            "change",
            "value",
            "qualifier",
            "pass",
            "label",
            "at",
            "correction",
            "author",
            "reason",
        ];
        let mut listing = Listing::new(self.format.get(), &columns)?;

        while let Some(step) = steps.try_next().await? {
            listing.row(&[
                step.time.into(),
                report::replicate(step.replicate),
                step.change.into(),
                step.value.into(),
                step.qualifier.as_deref().into(),
                step.pass.into(),
                step.label.as_ref().into(),
                step.at.into(),
                step.correction.as_ref().into(),
                step.author.as_ref().into(),
                step.reason.as_ref().into(),
            ])?;
        }
        Ok(listing.finish()?)
    }
}
