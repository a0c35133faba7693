use std::{ffi::OsString, time::Duration};

use anyhow::{Result, bail};
use clap::Args;
use futures::{FutureExt, channel::oneshot};
use thalweg::sources::parse_duration;
use thalweg::{
    connectors::{Program, Withheld},
    feed::{FeedSection, PipelineError, Queue, SettingError, Summary},
    log::{self, Pattern},
    routes,
    server::Config,
};

use super::feed;
use crate::{Global, global::usual_config, output, signals::Signals};

#[derive(Args)]
pub(crate) struct Work {
    /// The feed
    feed: String,

    /// How many commands run at once
    #[arg(long, value_name = "N", default_value_t = 1)]
    concurrency: usize,

    /// How many attempts a unit gets before it is a dead letter
    #[arg(long, value_name = "N", default_value_t = 10)]
    attempt_cap: u32,

    /// The delay after a unit's first failure. It doubles with each, up to ten minutes
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_duration)]
    backoff: Duration,

    /// How long after this worker dies its units go to another
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_duration)]
    lease: Duration,

    /// Kill a command that runs longer than this, and count that as a failure
    #[arg(long, value_name = "TIME",  value_parser = parse_duration)]
    handler_timeout: Option<Duration>,

    /// How long a stop may take. Commands get all but the last five seconds of it
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = parse_duration)]
    drain_timeout: Duration,

    /// Let the later units of a key go on when this worker makes one a dead letter
    #[arg(long)]
    skip_dead_letters: bool,

    /// Exit once no unit is ready, delayed or in flight
    #[arg(long)]
    until_empty: bool,

    /// Hand on a variable that is otherwise withheld: THALWEG_DB, THALWEG_TOKEN, THALWEG_FEED_URL,
    /// PGPASSWORD if the store is in PostgreSQL, or a secret that thalweg.toml names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pass_env: Vec<String>,

    /// Run once for each unit, without a shell, with the body on standard input. Exit 0 means done
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Work {
    pub(crate) async fn run(mut self, global: &Global) -> Result<()> {
        let mut signals = Signals::listen()?;
        let mut section = self.section();
        // Before the store is opened, so that a wrong flag makes none.
        section.check().unwrap_or_else(|error| refuse(&error));
        let database = global.open_or_create().await?;
        section.backend = database.queue().backend().to_owned();

        // A worker may well start before the first push.
        if !global.quiet
            && feed::is_known(&database, &self.feed).await.is_ok_and(|is_known| !is_known)
        {
            output::warn(feed::unknown(&self.feed));
        }

        // Reading it is what makes its secrets known. If the store was named, it has not been read yet.
        _ = usual_config().map(Config::read);
        // It is ours only if the store is in PostgreSQL. Otherwise it was set for the command.
        if !global.is_postgres() {
            self.pass_env.push("PGPASSWORD".to_owned());
        }
        let program = Program::new(self.command, Withheld::all_but(self.pass_env))?;
        let pipeline = program.pipeline(&self.feed, section);
        let mut worker = database.worker(&self.feed)?;
        if self.until_empty {
            worker = worker.until_empty();
        }

        let (stop, stopped) = oneshot::channel();
        let two_signals = async {
            signals.next().await;
            // On a thread, so that the stop goes ahead even if nobody is reading.
            std::thread::spawn(|| {
                output::tell("stopping once the running commands end; signal again to stop at once")
            });
            _ = stop.send(());
            signals.next().await;
        };
        let working =
            worker.run(pipeline, stopped.map(drop), |error| output::warn(with_advice(error)));
        let Summary { done, failed, handed_back, lost, .. } = tokio::select! {
            summary = working => summary.map_err(with_advice)?,
            () = two_signals => bail!("stopped at once; unfinished units will be delivered again"),
        };
        let left = handed_back + lost;
        if !global.quiet || done + failed + left > 0 {
            output::tell(format_args!(
                "{done} done, {failed} failed, {left} left for another worker"
            ));
        }
        Ok(())
    }

    fn section(&self) -> FeedSection {
        let mut section = FeedSection::new("");
        section.concurrency = self.concurrency;
        section.skip_dead_letters = self.skip_dead_letters;
        section.attempt_cap = self.attempt_cap;
        section.backoff = self.backoff;
        section.lease = self.lease;
        section.handler_timeout = self.handler_timeout;
        section.drain_timeout = self.drain_timeout;
        section
    }
}

fn with_advice(error: routes::Error) -> anyhow::Error {
    match &error {
        routes::Error::Route { route, cause }
            if matches!(**cause, routes::Error::Log(log::Error::Trimmed { .. })) =>
        {
            let consumer = routes::Route::new(route, Pattern::all(), "").consumer();
            anyhow::anyhow!("{error} with `thalweg consumer reset {consumer}`")
        }
        routes::Error::Pipeline(PipelineError::Setting(error)) => refuse(error),
        _ => error.into(),
    }
}

/// Each setting has the flag of the same name.
fn refuse(error: &SettingError) -> ! {
    crate::usage_error(&format!("--{} {}", error.setting.replace('_', "-"), error.problem))
}
