use std::{ffi::OsString, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use clap::Args;
use futures::{
    FutureExt,
    channel::oneshot,
    future::{OptionFuture, Shared},
};
use humantime::parse_duration;
use thalweg::{
    Database,
    feed::{FeedSection, Pipeline, Pump, Queue, SettingError, Summary},
    log::{self, Pattern},
    routes,
};

use super::child::Handler;
use crate::{
    Global,
    credentials::{self, Withheld},
    output,
    signals::Signals,
};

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

    /// Exit once no unit is ready, delayed or in flight
    #[arg(long)]
    until_empty: bool,

    /// Hand this variable on to the command, and with it the worker's access. PGPASSWORD is withheld
    /// only if the store is in PostgreSQL
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = credentials::VARIABLES)]
    pass_env: Vec<String>,

    /// Run once for each unit, without a shell, with the body on standard input. Exit 0 means done
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

type Stop = Shared<oneshot::Receiver<()>>;

impl Work {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let mut signals = Signals::listen()?;
        self.section().check().unwrap_or_else(|error| refuse(error));
        let database = global.open_or_create().await?;
        let (section, feed) = self.pump(&database)?;
        section.check_for(&feed).unwrap_or_else(|error| refuse(error));

        let handler = Arc::new(Handler {
            words: self.command.clone(),
            withheld: Withheld::all_but(&self.pass_env, global.is_postgres()),
        });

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
        let [done, failed, left] = tokio::select! {
            counts = self.work(&database, &handler, stopped.shared()) => counts?,
            () = two_signals => bail!("stopped at once; unfinished units will be delivered again"),
        };
        if !global.quiet || done + failed + left > 0 {
            output::tell(format_args!(
                "{done} done, {failed} failed, {left} left for another worker"
            ));
        }
        Ok(())
    }

    /// Returns how many deliveries were done, failed, and left unfinished.
    async fn work(
        &self,
        database: &Database,
        handler: &Arc<Handler>,
        stop: Stop,
    ) -> Result<[u64; 3]> {
        let feed = Pattern::exact(&self.feed)?;
        let mut counts = [0; 3];
        loop {
            if self.until_empty {
                // Asked after each shift too, since commands may publish what a route then copies.
                let routed = database.routes().catch_up(&feed).await;
                if database.queue().depth(&self.feed).await?.unfinished() == 0 {
                    return routed.map(|()| counts).map_err(with_advice);
                }
            }
            let Summary { done, failed, handed_back, lost, .. } = self
                .shift(database, handler.clone(), database.router(feed.clone()), stop.clone())
                .await?;
            counts = [counts[0] + done, counts[1] + failed, counts[2] + handed_back + lost];
            if stop.peek().is_some() {
                return Ok(counts);
            }
        }
    }

    /// Runs the pipeline once, and the routes beside it.
    async fn shift(
        &self,
        database: &Database,
        handler: Arc<Handler>,
        router: Option<routes::Router>,
        stop: Stop,
    ) -> Result<Summary> {
        let (section, feed) = self.pump(database)?;
        let mut pipeline =
            Pipeline::new(&self.feed, section, move |delivery| handler.clone().run(delivery));
        if self.until_empty {
            pipeline = pipeline.until_empty();
        }

        let (is_working, has_ended) = oneshot::channel::<()>();
        let working = pipeline.run(Arc::new(feed), stop.map(drop)).inspect(|_| drop(is_working));
        let report = |error| output::warn(with_advice(error));
        let routing = OptionFuture::from(
            router.as_ref().map(|router| router.run(has_ended.map(drop), report)),
        );
        Ok(tokio::join!(working, routing).0?)
    }

    fn pump(&self, database: &Database) -> Result<(FeedSection, Pump<Arc<dyn Queue>>)> {
        let (queue, mut section) = (database.queue(), self.section());
        section.backend = queue.backend().to_owned();
        let feed = Pump::start(queue, &self.feed, &section)?;
        Ok((section, feed))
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

fn with_advice(error: routes::Error) -> anyhow::Error {
    match &error {
        routes::Error::Route { route, cause }
            if matches!(**cause, routes::Error::Log(log::Error::Trimmed { .. })) =>
        {
            let consumer = routes::Route::new(route, Pattern::all(), "").consumer();
            anyhow::anyhow!("{error} with `thalweg consumer reset {consumer}`")
        }
        _ => error.into(),
    }
}

/// Each setting has the flag of the same name.
fn refuse(error: SettingError) -> ! {
    crate::usage_error(&format!("--{} {}", error.setting.replace('_', "-"), error.problem))
}
