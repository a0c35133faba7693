//! A configuration's sources and routes on a store, for a server or for one poll without one.

use std::{sync::Arc, time::Duration};

use thalweg_api::{Code, Problem};
use thalweg_connectors::Webhook;
use thalweg_derive::Deriving;
use thalweg_feed::Queue;
use thalweg_log::Pattern;
use thalweg_routes::{Route, Routes, StoreRoutes};
use thalweg_sources::{Folder, Once, Outcome, Polled, Scheduler, Source};
use thalweg_store::Store;
use tokio::{sync::Semaphore, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{Config, Error, config::Entry, turns::PASSES_AT_ONCE};

pub(crate) fn scheduler(
    config: &Config,
    store: Arc<dyn Store>,
    permits: Arc<Semaphore>,
) -> Scheduler {
    let scheduler = Scheduler::new(store.clone(), permits).through(Arc::new(Deriving::new(store)));
    match &config.path {
        Some(path) => scheduler.named(format!("{}:{}", config.device, path.display())),
        None => scheduler,
    }
}

pub(crate) fn sources(config: &Config) -> Result<Vec<Box<dyn Source>>, thalweg_sources::Error> {
    let mut watches = Vec::new();
    let mut sources = Vec::<Box<dyn Source>>::new();
    for entry in config.sources.iter().cloned() {
        match entry {
            Entry::Watched(mut watch) => {
                watch.options.default_zone = config.zone;
                watches.push(watch);
            }
            Entry::Polled { name, fetch, mut options } => {
                options.file.default_zone = config.zone;
                sources.push(Box::new(Polled::new(&name, fetch, options)?));
            }
        }
    }
    sources.extend(Folder::of_each(watches));
    Ok(sources)
}

/// Adds the routes that `config` declares, those of its webhooks too. It comes before any source is polled, so
/// that no webhook misses a notice.
pub(crate) async fn install(
    config: &Config,
    store: &dyn Store,
    routes: &StoreRoutes,
) -> Result<(), Error> {
    // A source that lacks its secret fails, and is told of. A webhook that did would fail unheard.
    config.check_webhooks()?;
    for (route, start) in &config.routes {
        routes.add(route.clone(), *start).await.map_err(|error| explain(route, error))?;
    }
    for webhook in config.webhooks() {
        webhook.install(store, routes).await.map_err(Problem::from)?;
    }
    for Route { name, .. } in routes.routes().await.map_err(Problem::from)? {
        if name.starts_with(Webhook::PREFIX)
            && config.webhooks().all(|webhook| webhook.feed() != name)
        {
            tracing::warn!(
                "no webhook here posts what the route {name:?} copies; `thalweg route remove` ends it"
            );
        }
    }
    Ok(())
}

fn explain(route: &Route, error: thalweg_routes::Error) -> Problem {
    let mut problem = Problem::from(error);
    if problem.code == Code::Trimmed {
        problem.detail = format!(
            "the new route {:?} would miss events that were trimmed; to begin at the oldest event \
             kept, give it `oldest = true`",
            route.name
        );
    }
    problem
}

/// Polls the sources of `config` once, with no server, and shows `on_outcome` what comes of each. Then it posts
/// what the webhooks have ready. A post that fails is left for the next call.
pub async fn poll(
    store: Arc<dyn Store>,
    queue: Arc<dyn Queue>,
    config: &Config,
    once: Once,
    on_outcome: impl Fn(&str, Outcome<'_>) + Send + Sync + 'static,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let routes = StoreRoutes::new(store.clone(), queue.clone());
    let is_dry_run = once.dry_run;
    if !is_dry_run {
        install(config, &*store, &routes).await?;
    }
    let stopping = CancellationToken::new();
    let work = async {
        let scheduler = scheduler(config, store, Arc::new(Semaphore::new(PASSES_AT_ONCE)))
            .on_outcome(on_outcome);
        scheduler.run_once(sources(config)?, once, stopping.clone()).await?;
        for webhook in config.webhooks().filter(|_| !is_dry_run) {
            post_what_is_ready(webhook, &routes, &queue, &stopping).await?;
        }
        Ok(())
    };
    let stopping_when_told = async {
        stop.await;
        stopping.cancel();
        std::future::pending().await
    };
    tokio::select! {
        outcome = work => outcome,
        never = stopping_when_told => never,
    }
}

async fn post_what_is_ready(
    webhook: &Webhook,
    routes: &StoreRoutes,
    queue: &Arc<dyn Queue>,
    stopping: &CancellationToken,
) -> Result<(), Error> {
    let feed = webhook.feed();
    routes.catch_up(&Pattern::exact(feed).map_err(Problem::from)?).await.map_err(Problem::from)?;
    let is_busy =
        async || queue.depth(feed).await.is_ok_and(|depth| depth.ready + depth.in_flight > 0);
    let until_idle = async {
        while is_busy().await && !stopping.is_cancelled() {
            sleep(Duration::from_millis(50)).await;
        }
    };
    let pipeline = webhook.pipeline(&**queue);
    let pump = pipeline.pump(queue.clone(), feed)?;
    pipeline.run(pump, until_idle).await?;
    Ok(())
}
