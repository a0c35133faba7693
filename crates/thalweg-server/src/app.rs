//! What requests and background tasks share.

use std::sync::Arc;

use thalweg_api::Problem;
use thalweg_bus::Bus;
use thalweg_derive::Deriving;
use thalweg_feed::Queue;
use thalweg_routes::StoreRoutes;
use thalweg_sources::Outcome;
use thalweg_store::Store;
use thalweg_wire::limits;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Config, access::TokenCache, budget::Budget, metrics::Metrics, turns::Turns};

pub(crate) struct App {
    /// A reload replaces it.
    pub(crate) config: watch::Sender<Arc<Config>>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) queue: Arc<dyn Queue>,
    pub(crate) target: Deriving,
    pub(crate) routes: StoreRoutes,
    pub(crate) bus: Bus,
    /// Shows nothing itself. Each pull takes a clone with its caller's grants, and they wait as one.
    pub(crate) sync: thalweg_sync::Server,
    pub(crate) token_cache: TokenCache,
    pub(crate) metrics: Metrics,
    /// Requests under way, each of which holds a connection.
    pub(crate) requests: Budget,
    /// Open streams and waits. They get only three quarters of the connections, so that publishers can
    /// always come in.
    pub(crate) waits: Budget,
    pub(crate) taps: Budget,
    /// The bodies of requests, and what they are parsed into.
    pub(crate) inbound: Budget,
    /// Answers that are being made, or that their clients have yet to take.
    pub(crate) outbound: Budget,
    pub(crate) stopping: CancellationToken,
    /// What a stop waits for.
    pub(crate) at_work: TaskTracker,
    pub(crate) turns: Turns,
}

impl App {
    pub(crate) async fn new(
        store: Arc<dyn Store>,
        queue: Arc<dyn Queue>,
        config: Config,
    ) -> Result<Self, Problem> {
        let connections = config.max_connections.get() as usize;
        Ok(Self {
            target: Deriving::new(store.clone()),
            routes: StoreRoutes::new(store.clone(), queue.clone()),
            bus: Bus::start(store.clone(), &config.device, tokio::spawn).await?,
            sync: thalweg_sync::Server::new(store.clone(), |_: &str, _: &str| Vec::new()),
            token_cache: TokenCache::new(store.clone()),
            metrics: Metrics::new(),
            requests: Budget::new(connections),
            waits: Budget::new((connections * 3).div_ceil(4)),
            taps: Budget::new(limits::MAX_TAPS),
            inbound: Budget::new(768 << 20),
            outbound: Budget::new(64 << 20),
            stopping: CancellationToken::new(),
            at_work: TaskTracker::new(),
            turns: Turns::new(),
            config: watch::Sender::new(config.into()),
            store,
            queue,
        })
    }

    /// Logs and counts what has come of a poll.
    pub(crate) fn note_poll(&self, source: &str, outcome: Outcome<'_>) {
        outcome.log(source);
        if let Outcome::Passed(_, report) = outcome {
            self.metrics.pass(report);
        }
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }
}
