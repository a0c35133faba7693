use std::{ffi::OsString, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use clap::Args;
use futures::channel::oneshot;
use humantime::parse_duration;
use thalweg::feed::{FeedSection, Pipeline, PipelineError, Pump, SettingError, Summary};

use super::{child, signals::Signals};
use crate::{Global, output};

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
    #[arg(long, value_name = "TIME", alias = "timeout", value_parser = parse_duration)]
    handler_timeout: Option<Duration>,

    /// How long a stop may take. Commands get all but the last five seconds of it
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = parse_duration)]
    drain_timeout: Duration,

    /// Exit once no unit is ready, delayed or in flight
    #[arg(long)]
    until_empty: bool,

    /// Run once for each unit, without a shell, with the body on standard input. Exit 0 means done
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Work {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let mut signals = Signals::listen()?;
        let mut section = self.section();
        section.check().unwrap_or_else(|error| refuse(error));
        let queue = global.open_or_create().await?.queue();
        section.backend = queue.backend().to_owned();
        let feed = Arc::new(Pump::start(queue, &self.feed, &section)?);

        let command: Arc<[OsString]> = self.command.into();
        let mut pipeline = Pipeline::new(&self.feed, section, move |delivery| {
            child::run(command.clone(), delivery)
        });
        if self.until_empty {
            pipeline = pipeline.until_empty();
        }
        let (stop, stopped) = oneshot::channel();
        let two_signals = async {
            signals.next().await;
            output::tell("stopping once the running commands end; signal again to stop at once");
            _ = stop.send(());
            signals.next().await;
        };
        let Summary { done, failed, handed_back, lost, .. } = tokio::select! {
            ended = pipeline.run(feed, async { _ = stopped.await }) => match ended {
                Err(PipelineError::Setting(error)) => refuse(error),
                ended => ended?,
            },
            () = two_signals => bail!("stopped at once; unfinished units will be delivered again"),
        };
        if !global.quiet || done + failed + handed_back + lost > 0 {
            output::tell(format_args!(
                "{done} done, {failed} failed, {} left for another worker",
                handed_back + lost
            ));
        }
        Ok(())
    }

    fn section(&self) -> FeedSection {
        let mut section = FeedSection::new("");
        // A command may take long, so no unit is fetched ahead that another worker could be doing.
        (section.concurrency, section.max_held) = (self.concurrency, self.concurrency.max(1));
        section.attempt_cap = self.attempt_cap;
        section.backoff = self.backoff;
        section.lease = self.lease;
        section.handler_timeout = self.handler_timeout;
        section.drain_timeout = self.drain_timeout;
        section
    }
}

/// Each setting has the flag of the same name.
fn refuse(error: SettingError) -> ! {
    crate::usage_error(&format!("--{} {}", error.setting.replace('_', "-"), error.problem))
}
