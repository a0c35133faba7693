use anyhow::Result;
use clap::Args;
use thalweg::log::{Pattern, StreamInfo};

use crate::{
    Global,
    output::{FormatArgs, Listing},
};

#[derive(Args)]
pub(crate) struct Streams {
    /// Only these streams: a name, in which * matches any text
    #[arg(default_value = "*")]
    pattern: Pattern,

    #[command(flatten)]
    format: FormatArgs,
}

impl Streams {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let streams = global.open().await?.log().streams(&self.pattern).await?;
        let mut listing =
            Listing::new(self.format.get(), &["name", "events", "first", "last", "floor"])?;
        for StreamInfo { name, events, first, last, floor, .. } in streams {
            listing.row(&[
                (&name).into(),
                events.into(),
                first.into(),
                last.into(),
                floor.into(),
            ])?;
        }
        Ok(listing.finish()?)
    }
}
