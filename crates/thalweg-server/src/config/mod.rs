//! The configuration, and its file.

mod file;
mod handlers;
mod outside;
mod sources;
mod table;

use std::{
    fmt,
    io::Read,
    num::NonZero,
    path::{Path, PathBuf},
};

use thalweg_connectors::Webhook;
use thalweg_formats::Zone;
use thalweg_log::{Start, locked_files};
use thalweg_routes::Route;

pub(crate) use self::{handlers::Handler, sources::Entry};
use crate::Error;

/// How a server is set up. The default needs no file.
///
/// ```
/// let config = thalweg_server::Config::parse(
///     r#"
///     hosts = ["thalweg.example.org"]
///
///     [[source]]
///     name = "weir"
///     path = "drop/weir-*.csv"
///     zone = "Europe/Berlin"
///
///     [[route]]
///     name = "recompute"
///     pattern = "ingest/*"
///     feed = "jobs"
///
///     [[retention]]
///     pattern = "*"
///     keep = "30d"
///     "#,
///     "/etc/thalweg/thalweg.toml",
/// )?;
/// # Ok::<(), thalweg_server::Error>(())
/// ```
#[derive(Clone)]
pub struct Config {
    /// The store's path or URL, for whoever opens it.
    pub db: Option<String>,
    /// The URL of NATS JetStream if the feeds are there, for whoever opens the store.
    pub feed_url: Option<String>,
    /// The address, for whoever binds it. `127.0.0.1:7878` by default.
    pub listen: String,
    /// This server's id in what a tap shows. `local` by default.
    pub device: String,
    /// The names that it answers to, beside `localhost` and any IP address.
    pub hosts: Vec<String>,
    /// How many connections may be open. 2,048 by default.
    pub max_connections: NonZero<u32>,
    /// The zone of times of day that state none, for the sources that have not been given one.
    pub zone: Option<Zone>,
    /// Its file, by which the sources that were once in it are known.
    pub(crate) path: Option<PathBuf>,
    pub(crate) sources: Vec<Entry>,
    pub(crate) handlers: Vec<Handler>,
    pub(crate) routes: Vec<(Route, Start)>,
    pub(crate) retention: Vec<thalweg_log::Retention>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            db: None,
            feed_url: None,
            listen: "127.0.0.1:7878".to_owned(),
            device: "local".to_owned(),
            hosts: Vec::new(),
            max_connections: const { NonZero::new(2048).expect("it is not zero") },
            zone: None,
            path: None,
            sources: Vec::new(),
            handlers: Vec::new(),
            routes: Vec::new(),
            retention: Vec::new(),
        }
    }
}

impl Config {
    /// Reads a TOML file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        locked_files::open(path)
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .map_err(|cause| Error::Unreadable { path: path.into(), cause })?;
        match std::str::from_utf8(&bytes) {
            Ok(text) => Self::parse(text, path),
            Err(error) => Err(Error::Config {
                path: path.into(),
                line: file::line_at(&bytes, error.valid_up_to()),
                problem: "the file is not UTF-8; save it as that".to_owned(),
            }),
        }
    }

    /// Reads the text of the file at `path`. Relative paths in it start from that file's folder.
    pub fn parse(text: &str, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let config = file::parse(text, path.parent().unwrap_or(path)).map_err(
            |table::Mistake { at, problem }| Error::Config {
                path: path.into(),
                line: file::line_at(text.as_bytes(), at),
                problem,
            },
        )?;
        Ok(Self { path: std::path::absolute(path).ok(), ..config })
    }

    /// Fails if a secret that it names cannot be read now. Reading the file does not ask that, since a program
    /// that only wants to find the store need have none of them.
    pub fn check(&self) -> Result<(), Error> {
        for entry in &self.sources {
            if let Entry::Polled { name, fetch, .. } = entry {
                fetch
                    .check()
                    .map_err(|error| Error::Unusable(format!("source {name:?}: {error}")))?;
            }
        }
        self.check_webhooks()
    }

    pub(crate) fn check_webhooks(&self) -> Result<(), Error> {
        self.webhooks().try_for_each(|webhook| {
            webhook.check().map_err(|error| Error::Unusable(format!("{}: {error}", webhook.feed())))
        })
    }

    /// Whether it declares any source.
    #[doc(hidden)]
    pub fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    /// Whether it declares any webhook.
    #[doc(hidden)]
    pub fn has_webhooks(&self) -> bool {
        self.webhooks().next().is_some()
    }

    pub(crate) fn webhooks(&self) -> impl Iterator<Item = &Webhook> {
        self.handlers.iter().filter_map(|handler| match handler {
            Handler::Webhook(webhook) => Some(webhook),
            Handler::Worker { .. } => None,
        })
    }
}

impl fmt::Debug for Config {
    /// Leaves out the URLs, which may hold passwords.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("listen", &self.listen)
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}
