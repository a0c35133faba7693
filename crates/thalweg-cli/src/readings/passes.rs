use anyhow::Result;
use clap::Args;

use super::{passes_of, sources};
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
            &["reasons", "author"],
        ];
        let mut listing = Listing::new(self.format.get(), &columns.concat())?;
        for source in sources {
            for pass in passes_of(&*target, &source.name).await? {
                let status = pass.status.to_string();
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
                listing.row(&fields)?;
            }
        }
        Ok(listing.finish()?)
    }
}
