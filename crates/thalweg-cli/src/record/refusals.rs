use anyhow::Result;
use clap::Args;
use thalweg::ingest::{Amendment, Operation, Pattern, SubmitOptions};

use super::Amending;
use crate::{
    Exit, Global,
    output::{self, Format, counted, report, say},
};

const SHOWN: usize = 100;

#[derive(Args)]
pub(crate) struct Approve {
    /// The source
    source: String,

    /// The token from its refusal. Without it, nothing is changed
    token: Option<String>,

    /// The refused pass, if several stand [default: the one with the token, or the newest]
    #[arg(long, value_name = "PASS")]
    pass: Option<u64>,

    /// Only these series, in which * matches any text; may be repeated. The rest stay refused
    #[arg(long, value_name = "PATTERN")]
    series: Vec<Pattern>,

    #[command(flatten)]
    how: Amending,
}

impl Approve {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let Self { source, token, pass, series, how } = self;
        if let Some(pass) = token
            .as_ref()
            .filter(|token| token.len() < 10)
            .and_then(|token| token.parse::<u64>().ok())
        {
            crate::usage_error(&format!(
                "{pass} is no approval token; `thalweg approve {source} --pass {pass}` shows that pass's"
            ));
        }
        if token.is_some() {
            let approval = Operation::Approve { pass, token, series };
            return how.run(global, &source, approval, "approved").await;
        }
        let mut options = SubmitOptions::default();
        options.dry_run = true;
        options.max_differences = SHOWN;
        let review = Amendment::new(source, Operation::Approve { pass, token, series });
        let report = global.open().await?.target().amend(&review, &options).await?;
        if how.json {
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

#[derive(Args)]
pub(crate) struct Reject {
    /// The source
    source: String,

    /// The refused pass, if several stand
    pass: Option<u64>,

    /// Only these series, in which * matches any text; may be repeated. The rest stay refused
    #[arg(long, value_name = "PATTERN")]
    series: Vec<Pattern>,

    #[command(flatten)]
    how: Amending,
}

impl Reject {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let Self { source, pass, series, how } = self;
        let what = if series.is_empty() { "pass" } else { "those series of pass" };
        let report = how
            .send(&*global.open().await?.target(), &source, Operation::Reject { pass, series })
            .await?;
        let pass = report.pass.or(pass).map(|pass| format!(" {pass}")).unwrap_or_default();
        how.confirm(&report, format_args!("rejected {what}{pass}"), global)
    }
}
