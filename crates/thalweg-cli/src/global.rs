//! The options that every command takes, and opening the store that they name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use thalweg::{
    Database, OpenError, connectors::Withheld, formats::Zone, log::locked_files::LockedFiles,
    server::Config,
};

use crate::opening;

const UNSYNCED_NATS: &str = "a power failure can lose units that NATS has confirmed; to prevent that, \
    give its servers `sync_interval: always`, and say so with sync=always in its URL";
const UNSYNCED_POSTGRES: &str =
    "a power failure can lose what PostgreSQL has confirmed, since it has fsync off";

/// The configuration that is read if it is there and no other is named.
pub(crate) fn usual_config() -> Option<&'static Path> {
    Some(Path::new("thalweg.toml")).filter(|path| path.exists())
}

/// The zone that `THALWEG_ZONE` gives for the sources that have none.
pub(crate) fn zone_from_environment() -> Result<Option<Zone>> {
    let text = std::env::var_os("THALWEG_ZONE").filter(|text| !text.is_empty());
    text.map(|text| text.to_string_lossy().trim().parse()).transpose().context("THALWEG_ZONE")
}

/// That zone, or else the usual configuration's.
#[doc(hidden)]
pub fn default_zone() -> Result<Option<Zone>> {
    // A command that names its store goes on beside a broken configuration, and asks for the zone.
    let configured = || Config::read(usual_config()?).ok()?.zone;
    Ok(zone_from_environment()?.or_else(configured))
}

/// The store and the feeds that the command would use here, if it were given these.
#[doc(hidden)]
pub fn default_store(
    db: Option<String>,
    feed_url: Option<String>,
) -> Result<(String, Option<String>)> {
    let db = db.or_else(|| std::env::var("THALWEG_DB").ok());
    let feed_url = feed_url.or_else(|| std::env::var("THALWEG_FEED_URL").ok());
    let mut global = Global { db, feed_url, quiet: false };
    global.forget_blanks();
    // Where the feeds are elsewhere, the store's own refuse to be used.
    global.check_not_withheld(false)?;
    global.fill_from_usual_config()?;
    Ok((global.db().to_owned(), global.feed_url))
}

/// Who runs the command, for the record of a pass.
pub(crate) fn user() -> Option<String> {
    let user =
        ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    user.filter(|name| thalweg::wire::check_name("author", name).is_ok())
}

/// Reading the store as input while writing to it would fill it with pieces of itself.
fn check_input(database: Database) -> Result<Database> {
    let is_own = LockedFiles::now().contains(Path::new("/dev/stdin"));
    ensure!(!is_own, "standard input is one of the store's own files");
    Ok(database)
}

/// For a process that lacks `variable`, and was not given `flag` in its place.
fn check_not_withheld(variable: &str, flag: &str) -> Result<()> {
    ensure!(
        !Withheld::from_this_process(variable),
        "the worker that runs this command did not hand on {variable}; start it with \
         `--pass-env {variable}`, or give this command {flag}"
    );
    Ok(())
}

pub(crate) enum Opened {
    Store(Database),
    Replica(PathBuf),
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// The store: a file, a postgres:// URL, or a server's URL with its token in THALWEG_TOKEN. Only a
    /// command that writes creates it [default: as in thalweg.toml, or thalweg.db]
    #[arg(
        long,
        global = true,
        env = "THALWEG_DB",
        value_name = "PATH|URL",
        hide_env_values = true
    )]
    db: Option<String>,

    /// Keep the feeds on NATS JetStream, and not in the store. The store remembers that, until this is
    /// given as `store`
    #[arg(
        long,
        global = true,
        env = "THALWEG_FEED_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    pub(crate) feed_url: Option<String>,

    /// For cron: say nothing of a pass that changed nothing, or of a source that is in order
    #[arg(long, short, global = true)]
    pub(crate) quiet: bool,
}

impl Global {
    /// A variable that is set to nothing is not set.
    pub(crate) fn forget_blanks(&mut self) {
        for setting in [&mut self.db, &mut self.feed_url] {
            setting.take_if(|text| text.is_empty());
        }
    }

    /// Stops a command that a worker runs, if it would have to guess at the worker's store or feeds.
    pub(crate) fn check_not_withheld(&self, uses_feeds: bool) -> Result<()> {
        if self.db.is_none() {
            check_not_withheld("THALWEG_DB", "--db")?;
        }
        if uses_feeds && self.feed_url.is_none() {
            check_not_withheld("THALWEG_FEED_URL", "--feed-url")?;
        }
        Ok(())
    }

    pub(crate) fn has_feeds_elsewhere(&self) -> bool {
        self.feed_url.as_ref().is_some_and(|url| url != thalweg::Options::FEEDS_IN_STORE)
    }

    pub(crate) fn is_postgres(&self) -> bool {
        let scheme = self.db.as_deref().and_then(|db| db.split_once("://"));
        matches!(scheme, Some(("postgres" | "postgresql", _)))
    }

    /// Takes from `config` what the flags leave open.
    pub(crate) fn fill_from(&mut self, config: &Config) {
        self.db = self.db.take().or_else(|| config.db.clone());
        self.feed_url = self.feed_url.take().or_else(|| config.feed_url.clone());
    }

    /// Unless a store is named, a command means the one that `serve` would here.
    pub(crate) fn fill_from_usual_config(&mut self) -> Result<()> {
        if let Some(path) = usual_config().filter(|_| self.db.is_none()) {
            self.fill_from(&Config::read(path)?);
        }
        Ok(())
    }

    fn db(&self) -> &str {
        self.db.as_deref().unwrap_or("thalweg.db")
    }

    fn options(&self) -> thalweg::Options {
        // There is no flag for the token, since other users can see a command's arguments.
        let token = std::env::var("THALWEG_TOKEN").ok().filter(|token| !token.trim().is_empty());
        let options = token.into_iter().fold(thalweg::Options::new(), thalweg::Options::token);
        self.feed_url.iter().fold(options, thalweg::Options::feed_url)
    }

    pub(crate) async fn connect(&self, create: bool) -> Result<Database, OpenError> {
        opening::store(self.options().create(create), self.db()).await
    }

    pub(crate) async fn open_or_create(&self) -> Result<Database> {
        Ok(self.warn_if_unsynced(check_input(self.connect(true).await?)?).await)
    }

    pub(crate) async fn warn_if_unsynced(&self, database: Database) -> Database {
        if (self.has_feeds_elsewhere() || self.is_postgres())
            && database.queue().guarantees().await.is_ok_and(|keeps| !keeps.is_durable)
        {
            crate::output::warn(if self.has_feeds_elsewhere() {
                UNSYNCED_NATS
            } else {
                UNSYNCED_POSTGRES
            });
        }
        database
    }

    pub(crate) async fn open(&self) -> Result<Database> {
        self.connect(false).await.map_err(|error| match error {
            OpenError::NotFound { .. } => {
                anyhow::anyhow!(
                    "{error}; `thalweg ingest FILE` makes one, and --db or THALWEG_DB names another"
                )
            }
            error => error.into(),
        })
    }

    /// For a command that works on a replica too.
    pub(crate) async fn open_store_or_replica(&self) -> Result<Opened> {
        match self.open().await {
            Ok(database) => Ok(Opened::Store(database)),
            Err(error) => match error.downcast::<OpenError>()? {
                OpenError::Replica { path, .. } => Ok(Opened::Replica(path)),
                error => Err(error.into()),
            },
        }
    }

    /// For a command that only asks what would happen, a store that is not there is an empty one.
    pub(crate) async fn open_or_imagine(&self) -> Result<Database> {
        match self.connect(false).await {
            Err(OpenError::NotFound { .. }) => Ok(self.options().open("memory://").await?),
            opened => check_input(opened?),
        }
    }
}
