use std::time::{Duration, SystemTime};

use thalweg_log::engine::Clock;

use crate::{OpenError, PostgresStore};

/// How to open a store.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) create: bool,
    pub(crate) pool_size: usize,
    pub(crate) lock_timeout: Duration,
    pub(crate) patience: Duration,
    pub(crate) silence: Duration,
    pub(crate) poll_interval: Duration,
    pub(crate) clock: Option<Clock>,
    pub(crate) views: Vec<(String, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            create: true,
            pool_size: 8,
            lock_timeout: Duration::from_secs(60),
            patience: Duration::from_secs(20),
            silence: Duration::from_secs(5),
            poll_interval: Duration::from_secs(1),
            clock: None,
            views: Vec::new(),
        }
    }
}

impl Options {
    /// The defaults, which [`PostgresStore::open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to create the schema if there is none. On by default.
    pub fn create(mut self, create: bool) -> Self {
        self.create = create;
        self
    }

    /// The most connections for calls, 8 by default. Waiting for news takes one more.
    pub fn pool_size(mut self, connections: usize) -> Self {
        self.pool_size = connections.max(1);
        self
    }

    /// How long a write waits for another transaction before it is refused. A minute by default.
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.lock_timeout = timeout.min(Duration::from_hours(24));
        self
    }

    /// For how long a call tries to reach the server again, 20 seconds by default. Opening tries once.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// How long a connection may owe an answer, five seconds by default. After that it is dropped, unless the
    /// server says on another that it is still at work on the statement.
    pub fn silence(mut self, silence: Duration) -> Self {
        self.silence = silence.clamp(Duration::from_millis(1), Duration::from_hours(24));
        self
    }

    /// How often those who wait look for themselves. This is the guarantee behind notifications,
    /// which are much quicker but can be lost. One second by default.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.poll_interval = interval.max(Duration::from_millis(1));
        self
    }

    /// For tests: asks `now` for the time, in place of the database.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Some(Clock::new(now));
        self
    }

    /// Creates a view in the store's schema, or replaces the one that was made so before, whose columns
    /// it may only add to. Anything else of that name stays. `select` should read the view
    /// `thalweg.rows(table_name, scope, key, value)`, under that name whatever the schema's.
    pub fn view(mut self, name: impl Into<String>, select: impl Into<String>) -> Self {
        self.views.push((name.into(), select.into()));
        self
    }

    /// Opens the store at a `postgres://` URL.
    ///
    /// It is read as libpq reads it, with `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, and with
    /// the usual variables and the password file where it is silent. Of several hosts it takes the primary. `schema`
    /// names another schema than `thalweg`.
    pub async fn open(self, url: &str) -> Result<PostgresStore, OpenError> {
        PostgresStore::open_with(url, self).await
    }
}
