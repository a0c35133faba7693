//! What requests and chores share.

use std::{sync::Arc, time::Duration};

use thalweg_api::{Code, Problem};
use thalweg_bus::{Bus, StoreRoutes};
use thalweg_feed::Queue;
use thalweg_ingest::StoreTarget;
use thalweg_store::Store;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Config, access::Roster, chores::Troubles, http::Budget, metrics::Metrics};

/// Each pass is held in memory, and keeps a core busy.
const PASSES_AT_ONCE: usize = 2;
const WAIT_FOR_A_TURN: Duration = Duration::from_secs(120);

pub(crate) struct App {
    pub(crate) config: Config,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) queue: Arc<dyn Queue>,
    pub(crate) target: StoreTarget<Arc<dyn Store>>,
    pub(crate) routes: StoreRoutes,
    pub(crate) bus: Bus,
    pub(crate) roster: Roster,
    pub(crate) metrics: Metrics,
    pub(crate) troubles: Troubles,
    /// The bodies of requests.
    pub(crate) inbound: Budget,
    /// Answers that are being made, or that their clients have yet to take.
    pub(crate) outbound: Budget,
    pub(crate) stopping: CancellationToken,
    /// What a stop waits for.
    pub(crate) at_work: TaskTracker,
    seats: Arc<Semaphore>,
    passes: Arc<Semaphore>,
}

impl App {
    pub(crate) async fn new(
        store: Arc<dyn Store>,
        queue: Arc<dyn Queue>,
        config: Config,
    ) -> Result<Self, Problem> {
        Ok(Self {
            target: StoreTarget::new(store.clone()),
            routes: StoreRoutes::new(store.clone(), queue.clone()),
            bus: Bus::start(store.clone(), &config.device, tokio::spawn).await?,
            roster: Roster::new(store.clone()),
            metrics: Metrics::new(),
            troubles: Troubles::default(),
            inbound: Budget::new(768 << 20),
            outbound: Budget::new(64 << 20),
            stopping: CancellationToken::new(),
            at_work: TaskTracker::new(),
            seats: Arc::new(Semaphore::new(
                (config.max_connections.get() as usize * 3).div_ceil(4),
            )),
            passes: Arc::new(Semaphore::new(PASSES_AT_ONCE)),
            config,
            store,
            queue,
        })
    }

    /// A place for an open stream or a wait. They get only three quarters of the connections, so
    /// that publishers can always come in.
    pub(crate) fn seat(&self) -> Result<OwnedSemaphorePermit, Problem> {
        if self.stopping.is_cancelled() {
            return Err(Problem::new(Code::Busy, "the server is stopping"));
        }
        let full = "too many clients are following or waiting; max_connections allows more";
        self.seats.clone().try_acquire_owned().map_err(|_| Problem::new(Code::Busy, full))
    }

    /// Runs a pass on a thread of its own, to its end even if its sender hangs up.
    pub(crate) async fn run_pass<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl AsyncFnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let Ok(Ok(turn)) = timeout(WAIT_FOR_A_TURN, self.passes.clone().acquire_owned()).await
        else {
            return Err(Problem::new(Code::Busy, "too many passes are waiting their turn"));
        };
        let (app, runtime) = (self.clone(), Handle::current());
        let running = self.at_work.spawn_blocking(move || {
            let _turn = turn;
            runtime.block_on(work(&app))
        });
        running.await.map_err(|error| Problem::new(Code::Internal, error))?
    }
}
