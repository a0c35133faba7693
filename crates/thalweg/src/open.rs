//! From a path or a URL to an engine.

use std::{fmt, sync::Arc};

#[cfg(feature = "feed")]
use thalweg_feed::Queue;

use crate::Database;
#[cfg(feature = "feed")]
use crate::feed_place::{self, OwnFeeds};

/// Opens a database with the default [`Options`], creating it if there is none.
///
/// | `url` | Engine |
/// |---|---|
/// | A path, or `sqlite://` and a path | An SQLite file, with the views `readings`, `series` and `versions` |
/// | `postgres://…` | A schema in PostgreSQL, with the same views |
/// | `http://…` or `https://…` | A Thalweg server |
/// | `memory://` | A new store in memory |
pub async fn open(url: &str) -> Result<Database, OpenError> {
    Options::new().open(url).await
}

/// How to open a database.
#[derive(Clone)]
#[must_use]
pub struct Options {
    create: bool,
    token: Option<String>,
    on_upgrade: Arc<dyn Fn(f64) + Send + Sync>,
    #[cfg(feature = "feed")]
    feed_url: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            create: true,
            token: None,
            on_upgrade: Arc::new(|_| {}),
            #[cfg(feature = "feed")]
            feed_url: None,
        }
    }
}

impl Options {
    /// The [`feed_url`](Self::feed_url) that stands for the store's own feeds.
    pub const FEEDS_IN_STORE: &str = "store";

    /// The defaults, which [`open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to create a store if there is none, or else to fail with [`OpenError::NotFound`].
    /// On by default. With it off, opening writes nothing but the migration of an older format.
    pub fn create(mut self, create: bool) -> Self {
        self.create = create;
        self
    }

    /// The token to show, if the URL is a server's.
    pub fn token(mut self, secret: impl Into<String>) -> Self {
        self.token = Some(secret.into());
        self
    }

    /// Has `progress` told now and then what share of the migration of an older file is done, from 0 to 1.
    pub fn on_upgrade(mut self, progress: impl Fn(f64) + Send + Sync + 'static) -> Self {
        self.on_upgrade = Arc::new(progress);
        self
    }

    /// Keeps the feeds on NATS JetStream, at a `nats://` or `tls://` URL, and not in the store.
    ///
    /// Unless [`create`](Self::create) is off, the store remembers that, and from then on its own feeds
    /// refuse to be used. [`FEEDS_IN_STORE`](Self::FEEDS_IN_STORE) in place of a URL undoes it.
    #[cfg(feature = "feed")]
    pub fn feed_url(mut self, url: impl Into<String>) -> Self {
        self.feed_url = Some(url.into());
        self
    }

    /// Opens the database at `url`, which is read as for [`open`].
    pub async fn open(&self, url: &str) -> Result<Database, OpenError> {
        #[cfg(feature = "feed")]
        return self.store_and_feeds(url).await;
        #[cfg(not(feature = "feed"))]
        self.store(url).await
    }

    #[cfg(feature = "feed")]
    async fn store_and_feeds(&self, url: &str) -> Result<Database, OpenError> {
        // First, so that a mistake in it creates no store.
        let elsewhere = self.queue().await?;
        let database = self.store(url).await?;
        // A server decides for itself, and a store in memory is not shared with another process.
        let Some(store) = database.store().filter(|_| database.is_shared()) else {
            return Ok(elsewhere.into_iter().fold(database, Database::with_queue));
        };
        let own = database.queue();
        if self.feed_url.is_none() {
            return Ok(database.with_queue(Arc::new(OwnFeeds::new(store, own))));
        }
        match &elsewhere {
            _ if !self.create => {}
            Some(_) => feed_place::move_to_nats(&*store, &*own).await?,
            None => feed_place::move_to_store(&*store).await?,
        }
        Ok(database.with_queue(elsewhere.unwrap_or(own)))
    }

    #[cfg(feature = "feed")]
    async fn queue(&self) -> Result<Option<Arc<dyn Queue>>, OpenError> {
        match self.feed_url.as_deref() {
            None | Some(Self::FEEDS_IN_STORE) => Ok(None),
            #[cfg(feature = "nats")]
            Some(url) => Ok(Some(Arc::new(
                thalweg_nats::NatsQueue::connect(url).await.map_err(OpenError::engine)?,
            ))),
            #[cfg(not(feature = "nats"))]
            Some(_) => Err(OpenError::UnknownScheme("nats".into())),
        }
    }

    async fn store(&self, url: &str) -> Result<Database, OpenError> {
        let (scheme, _rest) = split(url)?;
        match &*scheme.to_ascii_lowercase() {
            "memory" => Ok(Database::in_memory()),
            #[cfg(feature = "sqlite")]
            "sqlite" => self.sqlite(_rest),
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => self.postgres(&format!("postgres://{_rest}")).await,
            "nats" | "tls" => Err(OpenError::OnlyFeeds),
            #[cfg(feature = "client")]
            "http" | "https" => {
                let client = thalweg_client::Client::new(url).map_err(OpenError::engine)?;
                let client =
                    self.token.iter().try_fold(client, |client, secret| client.token(secret));
                Ok(Database::remote(client.map_err(OpenError::engine)?))
            }
            _ => Err(OpenError::UnknownScheme(scheme.into())),
        }
    }

    #[cfg(feature = "postgres")]
    async fn postgres(&self, url: &str) -> Result<Database, OpenError> {
        use crate::views::{
            POSTGRES_READINGS, POSTGRES_SERIES, POSTGRES_VERSIONS, READINGS, SERIES, VERSIONS,
        };
        let options = thalweg_postgres::Options::new().create(self.create);
        let options = match self.create {
            true => options
                .view(READINGS, POSTGRES_READINGS)
                .view(SERIES, POSTGRES_SERIES)
                .view(VERSIONS, POSTGRES_VERSIONS),
            false => options,
        };
        match options.open(url).await {
            Ok(store) => Ok(Database::on(store)),
            Err(thalweg_postgres::OpenError::NotFound { place, .. }) => {
                Err(OpenError::NotFound { place })
            }
            Err(error) => Err(OpenError::engine(error)),
        }
    }

    #[cfg(feature = "sqlite")]
    fn sqlite(&self, path: &str) -> Result<Database, OpenError> {
        use crate::views::{
            READINGS, SERIES, SQLITE_READINGS, SQLITE_SERIES, SQLITE_VERSIONS, VERSIONS,
        };
        let progress = self.on_upgrade.clone();
        let options = thalweg_sqlite::Options::new()
            .create(self.create)
            .on_upgrade(move |done| progress(done));
        let options = match self.create {
            true => options
                .view(READINGS, SQLITE_READINGS)
                .view(SERIES, SQLITE_SERIES)
                .view(VERSIONS, SQLITE_VERSIONS),
            false => options,
        };
        match options.open(path) {
            Ok(store) => Ok(Database::on_file(store)),
            Err(thalweg_sqlite::OpenError::NotFound { .. }) => {
                Err(OpenError::NotFound { place: path.into() })
            }
            #[cfg(feature = "replica")]
            Err(thalweg_sqlite::OpenError::Foreign { .. })
                if crate::open_existing_replica(path).is_ok() =>
            {
                Err(OpenError::Replica { path: path.into() })
            }
            Err(error) => Err(OpenError::engine(error)),
        }
    }
}

/// The scheme and the rest. A mistyped URL must not be taken for a path: that would make a store
/// named for it, and show any password in it.
fn split(url: &str) -> Result<(&str, &str), OpenError> {
    let mut words = url.split_whitespace().filter_map(|word| word.split_once('='));
    if words.any(|(key, _)| ["host", "dbname", "user", "password"].contains(&key)) {
        return Err(OpenError::Keywords);
    }
    let is_word = |text: &str| text.len() > 1 && !text.contains(['/', '\\', '@']);
    match url.split_once(':').filter(|(before, _)| is_word(before)) {
        None => Ok(("sqlite", url)),
        Some((scheme, rest)) => Ok((scheme, rest.strip_prefix("//").ok_or(OpenError::NotAUrl)?)),
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("create", &self.create).finish_non_exhaustive()
    }
}

/// Why a database could not be opened. No error shows a password.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// There is no store at this place.
    #[error("there is no store at {place}")]
    #[non_exhaustive]
    NotFound {
        /// Its path, or its URL without a password.
        place: String,
    },
    /// The file at this path is a replica.
    #[error(
        "{path} is a replica, on which only `export`, `correct` and `check` work; this needs the store that it copies"
    )]
    #[non_exhaustive]
    Replica {
        /// The file.
        path: std::path::PathBuf,
    },
    /// No engine in this build serves URLs with this scheme.
    #[error(
        "no engine for {0}:// is built in; give a file's path, or a postgres:// or http:// URL"
    )]
    UnknownScheme(String),
    /// The URL is of NATS, which can be no store.
    #[error("NATS holds only feeds; give its URL with --feed-url")]
    OnlyFeeds,
    /// The feeds are to be on NATS, and one of the store's own still has work to do.
    #[error(
        "the store's own feed {feed:?} still has units ({units}), which no worker on NATS would see; \
         work them off first, with `--feed-url store`"
    )]
    #[non_exhaustive]
    UnitsInStore {
        /// The feed.
        feed: String,
        /// How many are ready, delayed or in flight.
        units: u64,
    },
    /// It has a colon as a URL does, and is none.
    #[error(
        "the store's URL needs a scheme and ://, as in http://localhost:7878; if it is a path, begin it with ./"
    )]
    NotAUrl,
    /// It is a list of keywords, as libpq takes.
    #[error(
        "give PostgreSQL as a URL, postgres://USER@HOST/DATABASE, and not as keywords; if this is a path, begin it with ./"
    )]
    Keywords,
    /// The engine's own error.
    #[error(transparent)]
    Engine(Box<dyn std::error::Error + Send + Sync>),
}

impl OpenError {
    #[allow(dead_code, reason = "every engine may be turned off")]
    pub(crate) fn engine(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Engine(error.into())
    }
}
