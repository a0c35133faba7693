use anyhow::Result;
use clap::Args;

use crate::{
    Exit, Global,
    output::{self, Format, counted, report, say},
};

const SHOWN: usize = 100;

#[derive(Args)]
pub(crate) struct Approve {
    /// The source, whose last pass was refused
    source: String,
    /// The token from that refusal. Without it, nothing is changed
    token: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Approve {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let target = global.open().await?.target();
        if let Some(token) = &self.token {
            let report = target.approve(&self.source, token).await?;
            return report::print(&report, "the refused pass", self.json, global.quiet);
        }
        let report = target.review(&self.source, SHOWN).await?;
        if self.json {
            return output::say_json(&report).map(|()| Exit::Done);
        }
        report::print_differences(&report, Format::Table, SHOWN)?;
        match report.counts.touched().saturating_sub(SHOWN as u64) {
            0 => say!(""),
            more => say!("and {}\n", counted(more, "more difference")),
        }?;
        report::print_series(&report)?;
        say!("")?;
        report.reasons.iter().try_for_each(|reason| say!("refused: {reason}"))?;
        say!(
            "If the source is right, repeat with the token {}",
            report.approve.unwrap_or_default()
        )?;
        Ok(Exit::Done)
    }
}
