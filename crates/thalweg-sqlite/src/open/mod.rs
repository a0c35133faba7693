//! Opening a file: the options, the connections, and the schema.

mod anchor;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use rusqlite::{Connection, OpenFlags};
use thalweg_log::engine::{self, Clock};
use thalweg_sqlite_file::{self as file, Schema};

pub(crate) use self::anchor::Anchor;
use crate::{OpenError, SqliteStore, error::Fault, log::Stream, meta::Meta, queue::Run, rows};

pub(crate) const SCHEMA: Schema = Schema {
    table: "thalweg_meta",
    migrations: &[
        |db, _| {
            db.execute_batch(include_str!("migrations/1.sql"))?;
            let tag = engine::random_tag()?;
            db.execute("INSERT INTO thalweg_meta (format, tag) VALUES (1, ?)", [tag.0])?;
            Ok(())
        },
        |db, progress| {
            db.execute_batch(include_str!("migrations/2.sql"))?;
            let done = fill_in_checksums(db).and_then(|()| rows::upgrade(db, &*progress.0));
            Ok(done.map_err(Fault::into_storage)?)
        },
    ],
};

fn fill_in_checksums(db: &Connection) -> Result<(), Fault> {
    Meta::fill_in_checksum(db)?;
    Stream::fill_in_checksums(db)?;
    Run::fill_in_checksums(db)
}

/// A further connection to a store that is open.
pub(crate) fn connect(path: &Path, options: &Options) -> rusqlite::Result<Connection> {
    file::connect(path, &options.file, OpenFlags::SQLITE_OPEN_READ_WRITE)
}

/// How to open a store.
///
/// ```no_run
/// let store = thalweg_sqlite::Options::new().create(false).open("thalweg.db")?;
/// # Ok::<(), thalweg_sqlite::OpenError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) file: file::Options,
    pub(crate) poll_interval: Duration,
    pub(crate) clock: Clock,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            file: file::Options::default(),
            poll_interval: Duration::from_millis(if cfg!(feature = "watch") { 1000 } else { 100 }),
            clock: Clock::default(),
        }
    }
}

impl Options {
    /// The defaults, which [`SqliteStore::open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to create the store if there is none. On by default.
    pub fn create(mut self, create: bool) -> Self {
        self.file.create = create;
        self
    }

    /// Whether the store may be created in a database that already has other tables, which is then
    /// switched to write-ahead logging. Off by default, so that a mistyped path alters nothing.
    pub fn share(mut self, share: bool) -> Self {
        self.file.share = share;
        self
    }

    /// Whether a write is synced to disk before it is confirmed. On by default.
    ///
    /// Without it a crash of the program still loses nothing, but a power failure can lose the
    /// latest confirmed writes, and their offsets are then given out again.
    pub fn sync(mut self, sync: bool) -> Self {
        self.file.sync = sync;
        self
    }

    /// How long a write waits for another process's write before it is refused. Two minutes by
    /// default, since a large pass is one write.
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.file.lock_timeout = timeout;
        self
    }

    /// How often to look for other processes' writes while someone is waiting for news. By default
    /// every 100 ms, or with the feature `watch`, which is much quicker, every second as a guarantee behind it.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.poll_interval = interval.max(Duration::from_millis(1));
        self
    }

    /// Asks `now` for the time, in place of the system.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Clock::new(now);
        self
    }

    /// Creates a view, or replaces the one that was made so before. Anything else of that name stays.
    /// `select` must read the view `thalweg_rows(table_name, scope, key, value)`, whose columns will
    /// not change.
    pub fn view(mut self, name: impl Into<String>, select: impl Into<String>) -> Self {
        self.file.views.push((name.into(), select.into()));
        self
    }

    /// Has `progress` told now and then what share of the migration of an older store is done, from 0 to 1.
    pub fn on_upgrade(mut self, progress: impl Fn(f64) + Send + Sync + 'static) -> Self {
        self.file.on_upgrade = file::Progress(Arc::new(progress));
        self
    }

    /// Opens the store at `path`. This blocks while it reads, creates or migrates the schema.
    pub fn open(self, path: impl AsRef<Path>) -> Result<SqliteStore, OpenError> {
        SqliteStore::open_with(path.as_ref(), self)
    }
}

/// A later release may have migrated the store since it was opened, and what this one wrote would then be misread.
pub(crate) fn check_format(db: &Connection) -> Result<(), Fault> {
    let found: i64 =
        db.prepare_cached("SELECT format FROM thalweg_meta")?.query_row([], |row| row.get(0))?;
    if found > SCHEMA.migrations.len() as i64 {
        return Err(Fault::other(format!(
            "the store has moved on to format {found} while it was open; upgrade Thalweg"
        )));
    }
    Ok(())
}
