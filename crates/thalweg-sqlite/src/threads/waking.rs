//! Telling other processes of a commit.
//!
//! A writer touches a side file after it commits, and waiting processes watch that file. Watching
//! SQLite's own log would fire before the commit shows, and polling quickly enough costs idle CPU.
//! A slow poll remains as the guarantee: any part of the watch may fail without harm.

use std::{
    fs::File,
    io::{Seek, Write},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use rusqlite::Connection;
use thalweg_log::engine::Watermark;
use thalweg_sqlite_file::beside;

use super::Workers;
use crate::{
    Options,
    error::Result,
    meta::Meta,
    open::{Anchor, connect},
};

/// A touch from inside an application's transaction comes before its commit. So each touch is
/// followed by looks at doubling intervals, from the first of these to the second.
const SECOND_LOOKS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_secs(1));

/// What this process knows to be committed.
#[derive(Debug, Default)]
pub(crate) struct Watermarks {
    pub(crate) head: Watermark,
    pub(crate) feeds: Watermark,
}

impl Watermarks {
    fn refresh(&self, db: &Connection, anchor: &Anchor) {
        let (head, feeds) = (self.head.get(), self.feeds.get());
        // If the store cannot be read, wake everyone, so that their own reads report why.
        let meta = anchor.check().and_then(|()| Meta::load(db));
        let stored = meta.map_or((head + 1, feeds + 1), |meta| (meta.head, meta.feed_news));
        self.head.observe(head, stored.0);
        self.feeds.observe(feeds, stored.1);
    }
}

/// The side file, `<store>-wake`. It holds nothing that matters, and is made on first use.
pub(crate) struct WakeFile {
    path: PathBuf,
    file: OnceLock<Option<File>>,
}

impl WakeFile {
    pub(crate) fn beside(store: &Path) -> Self {
        Self { path: beside(store, "-wake"), file: OnceLock::new() }
    }

    fn file(&self) -> Option<&File> {
        let open =
            || File::options().write(true).create(true).truncate(false).open(&self.path).ok();
        self.file.get_or_init(open).as_ref()
    }

    pub(crate) fn touch(&self) {
        if let Some(mut file) = self.file() {
            _ = file.rewind().and_then(|()| file.write_all(b"\n"));
        }
    }
}

/// Keeps [`Watermarks`] up to date with what other processes commit.
pub(crate) struct Watcher {
    _thread: Workers<Signal>,
}

enum Signal {
    Touched,
}

impl Watcher {
    pub(crate) fn start(
        path: &Path,
        options: &Options,
        watermarks: Arc<Watermarks>,
        wake_file: &WakeFile,
    ) -> Result<Self> {
        let (db, anchor) = (connect(path, options)?, Anchor::at(path)?);
        let poll_interval = options.poll_interval;
        let (touch, touches) = crossbeam_channel::bounded(1);
        let watch = watch(wake_file, move || _ = touch.try_send(Signal::Touched));
        let mut thread = Workers::new(crossbeam_channel::bounded(0));
        thread.spawn("thalweg-watcher", move |stop| {
            let touches = if watch.is_some() { touches } else { crossbeam_channel::never() };
            let mut wait = poll_interval;
            loop {
                watermarks.refresh(&db, &anchor);
                wait = match next_signal(&touches, &stop, wait.min(poll_interval)) {
                    Ok(Signal::Touched) => SECOND_LOOKS.0,
                    Err(RecvTimeoutError::Timeout) if wait < SECOND_LOOKS.1 => wait * 2,
                    Err(RecvTimeoutError::Timeout) => poll_interval,
                    Err(RecvTimeoutError::Disconnected) => return,
                };
            }
        })?;
        Ok(Self { _thread: thread.started() })
    }
}

#[cfg(not(feature = "watch"))]
fn watch(_: &WakeFile, _: impl Fn()) -> Option<()> {
    None
}

#[cfg(feature = "watch")]
fn watch(
    wake_file: &WakeFile,
    touched: impl Fn() + Send + 'static,
) -> Option<notify::RecommendedWatcher> {
    use notify::{RecursiveMode, Watcher};

    wake_file.file();
    let mut watcher = notify::recommended_watcher(move |_| touched()).ok()?;
    watcher.watch(&wake_file.path, RecursiveMode::NonRecursive).ok()?;
    Some(watcher)
}

fn next_signal(
    touches: &Receiver<Signal>,
    stop: &Receiver<Signal>,
    wait: Duration,
) -> Result<Signal, RecvTimeoutError> {
    crossbeam_channel::select_biased! {
        recv(stop) -> _ => Err(RecvTimeoutError::Disconnected),
        // If the watch has died, fall back on the poll.
        recv(touches) -> touch => touch.or_else(|_| stop.recv_timeout(wait)),
        default(wait) => Err(RecvTimeoutError::Timeout),
    }
}
