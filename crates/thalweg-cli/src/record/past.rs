use anyhow::Result;
use clap::Args;
use thalweg::ingest::{Operation, PassId, Span};

use super::Amending;
use crate::{
    Exit, Global,
    output::{self, counted, say},
    readings::{period, sources},
};

#[derive(Args)]
pub(crate) struct Name {
    /// The source
    source: String,

    /// The applied pass
    #[arg(required_unless_present = "remove", requires = "name")]
    pass: Option<PassId>,

    /// Its name, such as report-2026
    name: Option<String>,

    /// Remove this name instead
    #[arg(long, value_name = "NAME", conflicts_with = "pass")]
    remove: Option<String>,

    #[command(flatten)]
    how: Amending,
}

impl Name {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let target = global.open().await?.target();
        let name = self.name.or(self.remove).unwrap_or_default();
        let pass = match self.pass {
            Some(pass) => Some(pass.number(&*target, &self.source).await?),
            None => None,
        };
        let naming = Operation::NamePass { name: name.clone(), pass };
        let report = self.how.send(&*target, &self.source, naming).await?;
        let pass = pass.map_or("no pass".to_owned(), |pass| format!("pass {pass}"));
        self.how.confirm(&report, format_args!("{pass} is named {name}"), global)
    }
}

#[derive(Args)]
pub(crate) struct Prune {
    /// Only this source
    source: Option<String>,

    /// Drop the values that had been replaced or withdrawn by this time
    #[arg(long, value_name = "DATE", value_parser = period)]
    before: Span,

    #[command(flatten)]
    how: Amending,
}

impl Prune {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let target = global.open().await?.target();
        for source in sources(&*target, self.source.as_deref()).await? {
            let report =
                self.how.send(&*target, &source.name, Operation::Prune(self.before.from)).await?;
            report.warnings.iter().for_each(output::warn);
            let [dropped, kept] = [report.counts.withdrawn, report.counts.retained];
            let verb = if self.how.dry_run { "would drop" } else { "dropped" };
            if self.how.json {
                output::say_json(
                    &serde_json::json!({ "source": source.name, "dropped": dropped, "kept": kept }),
                )?;
            } else if !global.quiet {
                say!("{}: {verb} {}, and kept {kept}", source.name, counted(dropped, "old value"))?;
            }
        }
        Ok(Exit::Done)
    }
}
