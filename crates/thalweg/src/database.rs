use std::{fmt, sync::Arc};

use thalweg_feed::{MemoryQueue, Queue};
use thalweg_log::Log;
use thalweg_store::{MemoryStore, Store};

/// Opens a database, creating it if there is none.
///
/// | `url` | Engine |
/// |---|---|
/// | A path, or `sqlite://` and a path | An SQLite file, with the view `readings` |
/// | `memory://` | A new store in memory |
pub async fn open(url: &str) -> Result<Database, OpenError> {
    connect(url, true)
}

/// The same, but fails with [`OpenError::NotFound`] rather than create anything.
pub async fn open_existing(url: &str) -> Result<Database, OpenError> {
    connect(url, false)
}

#[cfg_attr(not(feature = "sqlite"), allow(unused_variables))]
fn connect(url: &str, create: bool) -> Result<Database, OpenError> {
    match url.split_once("://").unwrap_or(("sqlite", url)) {
        ("memory", _) => Ok(Database::new(MemoryStore::new(), MemoryQueue::new())),
        #[cfg(feature = "sqlite")]
        ("sqlite", path) => {
            use crate::views::{READINGS, SQLITE_READINGS};
            let options = thalweg_sqlite::Options::new().create(create);
            match options.view(READINGS, SQLITE_READINGS).open(path) {
                Ok(store) => Ok(Database::new(store.clone(), store)),
                Err(thalweg_sqlite::OpenError::NotFound { .. }) => {
                    Err(OpenError::NotFound(path.into()))
                }
                #[cfg(feature = "replica")]
                Err(thalweg_sqlite::OpenError::Foreign { .. })
                    if crate::open_existing_replica(path).is_ok() =>
                {
                    Err(OpenError::Replica(path.into()))
                }
                Err(error) => Err(OpenError::Engine(error.into())),
            }
        }
        (scheme, _) => Err(OpenError::UnknownScheme(scheme.into())),
    }
}

/// Why a database could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// There is no store at this place.
    #[error("there is no store at {0}")]
    NotFound(String),

    /// The file at this path is a replica.
    #[error("{0} is a replica, which holds only rows; this needs the store that it copies")]
    Replica(String),

    /// No engine in this build serves URLs with this scheme.
    #[error("no engine for {0}:// is built in; give the path of an SQLite file")]
    UnknownScheme(String),

    /// The engine's own error.
    #[error(transparent)]
    Engine(Box<dyn std::error::Error + Send + Sync>),
}

/// An open database, as each layer sees it. Clones share the engine.
#[derive(Clone)]
pub struct Database {
    store: Arc<dyn Store>,
    queue: Arc<dyn Queue>,
}

impl Database {
    fn new(store: impl Store + 'static, queue: impl Queue + 'static) -> Self {
        Self { store: Arc::new(store), queue: Arc::new(queue) }
    }

    /// Its feeds of work.
    pub fn queue(&self) -> Arc<dyn Queue> {
        self.queue.clone()
    }

    /// Its routes from the log into those feeds.
    #[cfg(feature = "bus")]
    pub fn routes(&self) -> thalweg_bus::Routes {
        thalweg_bus::Routes::new(self.store(), self.queue())
    }

    /// Its log.
    pub fn log(&self) -> Arc<dyn Log> {
        self.store.clone()
    }

    /// Its rows and its log.
    pub fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    /// Where its passes go, and its readings come from.
    #[cfg(feature = "ingest")]
    pub fn target(&self) -> Arc<dyn thalweg_ingest::Target> {
        Arc::new(thalweg_ingest::StoreTarget::new(self.store()))
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").finish_non_exhaustive()
    }
}
