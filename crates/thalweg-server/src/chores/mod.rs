//! What a server does without being asked. Each chore is safe for several servers to do at once.

mod bookmark;
mod troubles;
mod watch;

use std::{sync::Arc, time::Duration};

use thalweg_log::{Pattern, Trim};
use tokio::time::sleep;

pub(crate) use self::troubles::Troubles;
pub use self::troubles::unreadable_files;
use crate::app::App;

const TRIM_EVERY: Duration = Duration::from_secs(60);

pub(crate) fn start(app: &Arc<App>) {
    app.at_work.spawn(route(app.clone()));
    app.at_work.spawn(upkeep(app.clone()));
    app.at_work.spawn(record_troubles(app.clone()));
    for (streams, age) in &app.config.retention {
        app.at_work.spawn(retain(app.clone(), Trim::older_than(streams.clone(), *age), *age));
    }
    for watched in &app.config.sources {
        app.at_work.spawn(watch::run(app.clone(), watched.clone()));
    }
}

/// Waits, and returns whether the server is still running.
async fn rest(app: &App, time: Duration) -> bool {
    app.stopping.run_until_cancelled(sleep(time)).await.is_some()
}

async fn route(app: Arc<App>) {
    let report = |error| tracing::warn!("{error}");
    app.routes.router(Pattern::all()).run(app.stopping.cancelled(), report).await;
}

async fn upkeep(app: Arc<App>) {
    while rest(&app, Duration::from_secs(1)).await {
        app.metrics.upkeep();
        app.token_cache.poll().await;
    }
}

/// Apart from the upkeep, which must not wait for another process's write.
async fn record_troubles(app: Arc<App>) {
    let mut recorder = troubles::Recorder::default();
    let mut is_failing = false;
    while rest(&app, Duration::from_secs(1)).await {
        let outcome = recorder.record(&app.troubles, &*app.store).await;
        if let Err(error) = &outcome
            && !is_failing
        {
            tracing::warn!("cannot record which files are unreadable: {error}");
        }
        is_failing = outcome.is_err();
    }
}

async fn retain(app: Arc<App>, trim: Trim, age: Duration) {
    let mut holders = Default::default();
    loop {
        match app.store.trim(trim.clone()).await {
            Ok(trimmed) => {
                for name in trimmed.held_by.difference(&holders) {
                    tracing::warn!("retention of {} waits for consumer {name:?}", trim.pattern);
                }
                holders = trimmed.held_by;
            }
            Err(error) => tracing::warn!("cannot trim {}: {error}", trim.pattern),
        }
        if !rest(&app, age.clamp(Duration::from_secs(1), TRIM_EVERY)).await {
            return;
        }
    }
}
