use std::{fmt, sync::Arc};

#[cfg(feature = "dump")]
use thalweg_dump::Dump;
#[cfg(feature = "feed")]
use thalweg_feed::{MemoryQueue, Queue};
use thalweg_log::Log;
use thalweg_store::{MemoryStore, Store};

/// An open database, as each layer sees it. Clones share the engine.
#[derive(Clone)]
pub struct Database {
    place: Place,
    #[cfg(feature = "feed")]
    queue: Arc<dyn Queue>,
    #[cfg(feature = "dump")]
    dump: Option<Arc<dyn Dump>>,
    #[cfg(feature = "sqlite")]
    file: Option<thalweg_sqlite::SqliteStore>,
}

#[derive(Clone)]
enum Place {
    Local(Arc<dyn Store>),
    #[cfg(feature = "client")]
    Remote(Arc<thalweg_client::Client>),
}

/// A layer: built on the store, or else the server's client, which is all of them.
macro_rules! layer {
    ($database:ident, $store:ident => $local:expr) => {
        match $database.place.clone() {
            Place::Local($store) => $local,
            #[cfg(feature = "client")]
            Place::Remote(client) => client,
        }
    };
}

impl Database {
    fn at(place: Place) -> Self {
        Self {
            place,
            #[cfg(feature = "feed")]
            queue: Arc::new(MemoryQueue::new()),
            #[cfg(feature = "dump")]
            dump: None,
            #[cfg(feature = "sqlite")]
            file: None,
        }
    }

    pub(crate) fn in_memory() -> Self {
        Self::at(Place::Local(Arc::new(MemoryStore::new())))
    }

    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub(crate) fn on(engine: impl Store + Queue + Dump + 'static) -> Self {
        let engine = Arc::new(engine);
        Self { dump: Some(engine.clone()), queue: engine.clone(), ..Self::at(Place::Local(engine)) }
    }

    #[cfg(feature = "sqlite")]
    pub(crate) fn on_file(file: thalweg_sqlite::SqliteStore) -> Self {
        Self { file: Some(file.clone()), ..Self::on(file) }
    }

    #[cfg(feature = "client")]
    pub(crate) fn remote(client: thalweg_client::Client) -> Self {
        let client = Arc::new(client);
        Self::at(Place::Remote(client.clone())).with_queue(client)
    }

    #[cfg(feature = "feed")]
    pub(crate) fn with_queue(self, queue: Arc<dyn Queue>) -> Self {
        Self { queue, ..self }
    }

    /// Whether it is a store that other processes may have too.
    #[cfg(feature = "feed")]
    pub(crate) fn is_shared(&self) -> bool {
        #[cfg(feature = "dump")]
        return self.dump.is_some();
        #[cfg(not(feature = "dump"))]
        false
    }

    /// Its log.
    pub fn log(&self) -> Arc<dyn Log> {
        layer!(self, store => store)
    }

    /// Its feeds of work.
    #[cfg(feature = "feed")]
    pub fn queue(&self) -> Arc<dyn Queue> {
        self.queue.clone()
    }

    /// Its routes from the log into those feeds.
    #[cfg(feature = "routes")]
    pub fn routes(&self) -> Arc<dyn thalweg_routes::Routes> {
        layer!(self, store => Arc::new(thalweg_routes::StoreRoutes::new(store, self.queue())))
    }

    /// What runs the routes into the matching feeds. A server has none, since it runs its own.
    #[cfg(feature = "routes")]
    pub fn router(&self, feeds: thalweg_wire::Pattern) -> Option<thalweg_routes::Router> {
        Some(thalweg_routes::StoreRoutes::new(self.store()?, self.queue()).router(feeds))
    }

    /// What works off `feed`, and sees that the routes into it are run.
    #[cfg(all(feature = "routes", feature = "tokio"))]
    pub fn worker(&self, feed: &str) -> Result<thalweg_routes::Worker, thalweg_routes::Error> {
        match self.store() {
            Some(store) => thalweg_routes::StoreRoutes::new(store, self.queue()).worker(feed),
            None => thalweg_routes::Worker::new(self.routes(), self.queue(), feed),
        }
    }

    /// Where its passes go, and its readings come from. With the feature `derive`, it keeps derived
    /// sources right.
    #[cfg(feature = "ingest")]
    pub fn target(&self) -> Arc<dyn thalweg_ingest::Target> {
        #[cfg(feature = "derive")]
        use thalweg_derive::Deriving as Local;
        #[cfg(not(feature = "derive"))]
        use thalweg_ingest::StoreTarget as Local;
        layer!(self, store => Arc::new(Local::new(store)))
    }

    /// What a replica pulls from and sends its writes to. It may see and write all of a store, and of a
    /// server what its token grants.
    #[cfg(feature = "sync")]
    pub fn transport(&self) -> Arc<dyn thalweg_sync::Transport> {
        layer!(self, store => {
            let server = thalweg_sync::Server::open_to_all(store);
            #[cfg(feature = "ingest")]
            let server = server.with_applier(thalweg_ingest::READINGS_TABLE, crate::Corrections::new(self.target()));
            server.for_caller("")
        })
    }

    /// The tokens that its servers ask for.
    #[cfg(feature = "server")]
    pub fn tokens(&self) -> Arc<dyn thalweg_server::Tokens> {
        layer!(self, store => Arc::new(thalweg_server::StoreTokens::new(store)))
    }

    /// How the matching sources are doing.
    #[cfg(feature = "sources")]
    pub async fn health(
        &self,
        names: &thalweg_wire::Pattern,
    ) -> Result<Vec<thalweg_ingest::Health>, thalweg_ingest::Error> {
        match &self.place {
            Place::Local(store) => {
                thalweg_sources::health(store.clone(), names, std::time::SystemTime::now().into())
                    .await
            }
            #[cfg(feature = "client")]
            Place::Remote(client) => client.health(names).await,
        }
    }

    /// Its rows and its log, unless it is a server, which keeps rows to itself.
    pub fn store(&self) -> Option<Arc<dyn Store>> {
        match &self.place {
            Place::Local(store) => Some(store.clone()),
            #[cfg(feature = "client")]
            Place::Remote(_) => None,
        }
    }

    /// What [`copy`](thalweg_dump::copy) takes, if it is in SQLite or PostgreSQL.
    #[cfg(feature = "dump")]
    pub fn dump(&self) -> Option<&dyn Dump> {
        self.dump.as_deref()
    }

    /// The engine, if it is an SQLite file.
    #[cfg(feature = "sqlite")]
    pub fn sqlite(&self) -> Option<&thalweg_sqlite::SqliteStore> {
        self.file.as_ref()
    }

    /// The client, if it is a server.
    #[cfg(feature = "client")]
    pub fn client(&self) -> Option<&thalweg_client::Client> {
        match &self.place {
            Place::Local(_) => None,
            Place::Remote(client) => Some(client),
        }
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}
