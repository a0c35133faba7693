use anyhow::Result;
use clap::Args;
use thalweg::ingest::passes_after;

use super::sources;
use crate::{
    Global,
    output::{Field, FormatArgs, Listing, report},
};

#[derive(Args)]
pub(crate) struct Passes {
    /// Only this source's passes
    source: Option<String>,

    #[command(flatten)]
    format: FormatArgs,
}

impl Passes {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let target = global.open().await?.target();
        let sources = sources(&*target, self.source.as_deref()).await?;
        let columns = [
            &["source", "pass", "status", "at", "label"][..],
            &report::COUNTS,
            &["reasons", "author", "published_at", "names"],
        ];
        let mut listing = Listing::new(self.format.get(), &columns.concat())?;
        for source in sources {
            for pass in passes_after(&*target, &source.name, 0).await? {
                let status = pass.status.to_string();
                let named = source.names.iter().filter(|(_, number)| **number == pass.pass);
                let names: Vec<_> = named.map(|(name, _)| name.clone()).collect();
                let mut fields: Vec<Field<'_>> = vec![
                    (&source.name).into(),
                    pass.pass.into(),
                    (&status).into(),
                    pass.at.into(),
                    pass.label.as_ref().into(),
                ];
                fields.extend(report::counts(pass.counts));
                fields.push(pass.reasons[..].into());
                fields.push(pass.author.as_ref().into());
                fields.push(pass.published_at.into());
                fields.push(names[..].into());
                listing.row(&fields)?;
            }
        }
        Ok(listing.finish()?)
    }
}
