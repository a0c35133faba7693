//! What a server does without being asked. Each task is safe for several servers to do at once.

use std::{sync::Arc, time::Duration};

use futures::future::{join, join_all};
use thalweg_feed::PipelineError;
use thalweg_log::{Pattern, Retention};
use tokio::{
    runtime::Handle,
    time::{sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Config, app::App, config::Handler, unattended};

const TRIM_EVERY: Duration = Duration::from_secs(60);
const DERIVE_EVERY: Duration = Duration::from_secs(60);
/// How soon a webhook or a worker that has halted is started again.
const RESTART_AFTER: Duration = Duration::from_secs(30);
/// How long the sources of a new configuration wait for the passes of the old one.
const HANDOVER: Duration = Duration::from_secs(5);

pub(crate) fn start(app: &Arc<App>) {
    app.at_work.spawn(route(app.clone()));
    app.at_work.spawn(upkeep(app.clone()));
    app.at_work.spawn(derive(app.clone()));
    app.at_work.spawn(follow_config(app.clone()));
}

/// Waits, and returns whether `stop` has yet to come.
async fn rest(stop: &CancellationToken, time: Duration) -> bool {
    stop.run_until_cancelled(sleep(time)).await.is_some()
}

async fn route(app: Arc<App>) {
    let report = |error| tracing::warn!("{error}");
    app.routes.router(Pattern::all()).run(app.stopping.cancelled(), report).await;
}

async fn upkeep(app: Arc<App>) {
    while rest(&app.stopping, Duration::from_secs(1)).await {
        app.metrics.upkeep();
        app.token_cache.poll().await;
    }
}

/// Makes good what another process was killed in the middle of.
async fn derive(app: Arc<App>) {
    loop {
        let (working, runtime) = (app.clone(), Handle::current());
        let warnings =
            app.at_work.spawn_blocking(move || runtime.block_on(working.target.catch_up()));
        warnings.await.iter().flatten().for_each(|warning| tracing::warn!("{warning}"));
        if !rest(&app.stopping, DERIVE_EVERY).await {
            return;
        }
    }
}

/// Runs what the configuration declares, and starts it afresh after each reload.
async fn follow_config(app: Arc<App>) {
    let mut configs = app.config.subscribe();
    let mut handlers = Vec::<(Handler, DropGuard)>::new();
    loop {
        let config = configs.borrow_and_update().clone();
        // Those that are as they were go on, so that a reload cuts no long job short.
        handlers.retain(|(running, _)| config.handlers.contains(running));
        for handler in &config.handlers {
            if handlers.iter().all(|(running, _)| running != handler) {
                let stop = app.stopping.child_token();
                app.at_work.spawn(work(app.clone(), handler.clone(), stop.clone()));
                handlers.push((handler.clone(), stop.drop_guard()));
            }
        }

        let stop = app.stopping.child_token();
        let scheduled = app.at_work.spawn(schedule(app.clone(), config, stop.clone()));
        if app.stopping.run_until_cancelled(configs.changed()).await.is_none() {
            return;
        }
        stop.cancel();
        _ = timeout(HANDOVER, scheduled).await;
    }
}

async fn schedule(app: Arc<App>, config: Arc<Config>, stop: CancellationToken) {
    let counted = app.clone();
    let scheduler = unattended::scheduler(&config, app.store.clone(), app.turns.permits())
        .on_outcome(move |source, outcome| counted.note_poll(source, outcome));
    let polling = async {
        match unattended::sources(&config) {
            Ok(sources) => scheduler.run(sources, stop.clone()).await,
            Err(error) => tracing::error!("cannot start the sources: {error}"),
        }
    };
    let retaining = config.retention.iter().map(|rule| retain(&app, rule.clone(), &stop));
    join(polling, join_all(retaining)).await;
}

async fn work(app: Arc<App>, handler: Handler, stop: CancellationToken) {
    loop {
        let pipeline = handler.pipeline(&*app.queue);
        let running = async {
            let feed = pipeline.pump(app.queue.clone(), handler.feed())?;
            pipeline.clone().run(feed, stop.cancelled()).await
        };
        let outcome: Result<_, PipelineError> = running.await;
        if let Err(error) = outcome {
            tracing::error!("the feed {:?} is not being worked off: {error}", handler.feed());
        }
        if !rest(&stop, RESTART_AFTER).await {
            return;
        }
    }
}

async fn retain(app: &App, mut rule: Retention, stop: &CancellationToken) {
    let streams = rule.pattern().clone();
    let every =
        rule.max_age.map_or(TRIM_EVERY, |age| age.clamp(Duration::from_secs(1), TRIM_EVERY));
    let mut holders = Default::default();
    loop {
        match rule.apply(&*app.store).await {
            Ok(trimmed) => {
                for name in trimmed.held_by.difference(&holders) {
                    tracing::warn!("retention of {streams} waits for consumer {name:?}");
                }
                holders = trimmed.held_by;
            }
            Err(error) => tracing::warn!("cannot trim {streams}: {error}"),
        }
        if !rest(stop, every).await {
            return;
        }
    }
}
