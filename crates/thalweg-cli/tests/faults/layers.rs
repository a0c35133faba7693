//! A store as a workload uses it, wherever it is.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use thalweg::{
    Database,
    dump::Dump,
    feed::Queue,
    ingest::{StoreTarget, Target},
    log::Log,
    nats::NatsQueue,
    postgres,
    routes::{Routes, StoreRoutes},
    sqlite,
    store::Store,
    sync::{Server, Transport},
};
use thalweg_testkit::TestClock;

pub(crate) struct Layers {
    pub(crate) log: Arc<dyn Log>,
    pub(crate) queue: Arc<dyn Queue>,
    pub(crate) target: Arc<dyn Target>,
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) routes: Arc<dyn Routes>,
    pub(crate) store: Option<Arc<dyn Store>>,
    pub(crate) dump: Option<Arc<dyn Dump>>,
}

/// A clock that is a day later each time that it is read, so that no lease need be waited out.
pub(crate) fn hurried_clock() -> impl Fn() -> SystemTime + Send + Sync + 'static {
    let (clock, day) = (TestClock::default(), Duration::from_hours(24));
    clock.advance(SystemTime::now().duration_since(clock.now()).unwrap_or_default());
    move || {
        clock.advance(day);
        clock.now()
    }
}

impl Layers {
    pub(crate) fn on(store: Arc<dyn Store>, queue: Arc<dyn Queue>) -> Self {
        Self {
            log: store.clone(),
            target: Arc::new(StoreTarget::new(store.clone())),
            transport: Server::open_to_all(store.clone()).for_caller(""),
            routes: Arc::new(StoreRoutes::new(store.clone(), queue.clone())),
            store: Some(store),
            queue,
            dump: None,
        }
    }

    pub(crate) fn of_engine(engine: impl Store + Queue + Dump + 'static) -> Self {
        let engine = Arc::new(engine);
        Self { dump: Some(engine.clone()), ..Self::on(engine.clone(), engine) }
    }

    /// The file or the schema at `url`, on a [`hurried_clock`]. NATS keeps its own time.
    pub(crate) async fn hurried(url: &str, feed_url: Option<&str>) -> Result<Self, String> {
        if url.starts_with("postgres://") {
            let engine = postgres::Options::new().clock(hurried_clock()).open(url).await;
            let engine = Arc::new(engine.map_err(|error| error.to_string())?);
            let queue: Arc<dyn Queue> = match feed_url {
                Some(url) => {
                    Arc::new(NatsQueue::connect(url).await.map_err(|error| error.to_string())?)
                }
                None => engine.clone(),
            };
            return Ok(Self { dump: Some(engine.clone()), ..Self::on(engine, queue) });
        }
        let engine = sqlite::Options::new().clock(hurried_clock()).sync(false).open(url);
        engine.map(Self::of_engine).map_err(|error| error.to_string())
    }
}

impl From<Database> for Layers {
    fn from(database: Database) -> Self {
        Self {
            log: database.log(),
            queue: database.queue(),
            target: database.target(),
            transport: database.transport(),
            routes: database.routes(),
            store: database.store(),
            dump: None,
        }
    }
}
