use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use clap::Args;
use parking_lot::Mutex;
use thalweg::{
    server,
    sources::{Once, Outcome},
};

use super::setup;
use crate::{
    Exit, Global,
    output::{self, Progress, report},
    signals::Signals,
};

#[derive(Args)]
pub(crate) struct Poll {
    /// Only these sources [default: all that the configuration has]
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,

    /// The configuration
    #[arg(long, value_name = "FILE", default_value = "thalweg.toml")]
    config: PathBuf,

    /// Fetch, report what would happen, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Print one JSON object for each pass, and for each source that made none
    #[arg(long)]
    json: bool,
}

impl Poll {
    pub(crate) async fn run(self, global: &Global) -> Result<Exit> {
        let mut signals = Signals::listen()?;
        let config = setup::read(Some(&self.config))?;
        ensure!(config.has_sources(), "{} has no [[source]]", self.config.display());
        let mut global = global.clone();
        global.fill_from(&config);
        // Sources are polled even while the feeds' server is away, unless a webhook needs it.
        if self.dry_run || !config.has_webhooks() {
            global.feed_url = None;
        }
        let database = if self.dry_run {
            global.open_or_imagine().await?
        } else {
            global.open_or_create().await?
        };
        let store = database
            .store()
            .context("--db or THALWEG_DB names a server; poll needs the store itself")?;

        let mut once = Once::default();
        once.only = self.sources;
        once.dry_run = self.dry_run;
        once.max_differences = if self.json { 0 } else { report::FEW_DIFFERENCES };
        // Held while a report is printed, too, so that those of two sources do not mix.
        let exit = Arc::new(Mutex::new(Exit::Done));
        let (worst, json, quiet) = (exit.clone(), self.json, global.quiet);
        let progress = Arc::new(Progress::start("polling".into()));
        let bar = progress.clone();
        let on_outcome = move |source: &str, outcome: Outcome<'_>| {
            let mut worst = worst.lock();
            bar.suspend(|| *worst = print(source, outcome, json, quiet).max(*worst));
        };
        let stop = async {
            signals.next().await;
            progress.suspend(|| output::tell("stopping once the passes under way end"));
            *exit.lock() = Exit::Failed;
        };
        server::poll(store, database.queue(), &config, once, on_outcome, stop).await?;
        Ok(*exit.lock())
    }
}

/// The exit code must say what happened, whether or not anyone is reading.
fn print(source: &str, outcome: Outcome<'_>, json: bool, quiet: bool) -> Exit {
    let (exit, status, cause) = match outcome {
        Outcome::Passed(label, report) => {
            let printed = report::print(report, label, report::Kind::Poll, json, quiet);
            return printed.unwrap_or_else(|error| output::fail(&error));
        }
        Outcome::Failed(error) => (Exit::Failed, "failed", Some(error.to_owned())),
        Outcome::StillRefused(pass) => (
            Exit::Refused,
            "refused",
            Some(format!("nothing is new since pass {pass}; `thalweg approve` shows it")),
        ),
        _ if quiet => return Exit::Done,
        _ => (Exit::Done, "unchanged", None),
    };
    if json {
        _ = output::say_json(
            &serde_json::json!({ "status": status, "source": source, "cause": cause }),
        );
    }
    match cause {
        Some(error) if exit == Exit::Failed => {
            output::tell(format_args!("error: {source}: {error}"))
        }
        _ if json => {}
        Some(cause) => _ = output::say!("{source}: still {status}: {cause}"),
        None => _ = output::say!("{source}: {status}"),
    }
    exit
}
