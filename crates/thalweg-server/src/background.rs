//! What a server does without being asked. Each task is safe for several servers to do at once.

use std::{sync::Arc, time::Duration};

use thalweg_derive::Deriving;
use thalweg_log::{Pattern, Trim};
use thalweg_sources::{Folder, Scheduler};
use tokio::{runtime::Handle, time::sleep};

use crate::app::App;

const TRIM_EVERY: Duration = Duration::from_secs(60);
const DERIVE_EVERY: Duration = Duration::from_secs(60);

pub(crate) fn start(app: &Arc<App>) {
    app.at_work.spawn(route(app.clone()));
    app.at_work.spawn(upkeep(app.clone()));
    app.at_work.spawn(watch(app.clone()));
    app.at_work.spawn(derive(app.clone()));
    for (streams, age) in &app.config.retention {
        app.at_work.spawn(retain(app.clone(), Trim::older_than(streams.clone(), *age), *age));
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

/// Makes good what another process was killed in the middle of.
async fn derive(app: Arc<App>) {
    loop {
        let (working, runtime) = (app.clone(), Handle::current());
        let warnings =
            app.at_work.spawn_blocking(move || runtime.block_on(working.target.catch_up()));
        warnings.await.iter().flatten().for_each(|warning| tracing::warn!("{warning}"));
        if !rest(&app, DERIVE_EVERY).await {
            return;
        }
    }
}

async fn watch(app: Arc<App>) {
    let mut watches = app.config.sources.clone();
    watches.iter_mut().for_each(|watch| watch.options.default_zone = app.config.zone);
    let stop = app.stopping.clone();
    let scheduler = Scheduler::new(app.store.clone(), app.turns.permits());
    scheduler
        .through(Arc::new(Deriving::new(app.store.clone())))
        .on_report(move |report| app.metrics.pass(report))
        .run(Folder::of_each(watches), stop)
        .await;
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
