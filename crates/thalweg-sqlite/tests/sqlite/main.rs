//! The conformance suites on a real file, and what is particular to SQLite.
#![cfg(test)]

mod faults;
mod opening;
mod own_transaction;
mod packing;
mod readings;
mod waking;

use std::path::PathBuf;

use rusqlite::Connection;
use tempfile::TempDir;
use thalweg_log::{Batch, Event};
use thalweg_sqlite::{Options, SqliteStore};
use thalweg_testkit::{Engine, TestClock};

/// A place for a store, removed when the test ends.
struct File {
    folder: TempDir,
    clock: TestClock,
}

impl File {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), clock: TestClock::default() }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("store.db")
    }

    fn store(&self) -> SqliteStore {
        let clock = self.clock.clone();
        Options::new().clock(move || clock.now()).open(self.path()).unwrap()
    }

    /// A connection such as an application or a person would make.
    fn connect(&self) -> Connection {
        Connection::open(self.path()).unwrap()
    }
}

impl Engine for File {
    type Handle = SqliteStore;

    async fn create(clock: TestClock) -> Self {
        Self { clock, ..Self::new() }
    }

    async fn open(&self) -> SqliteStore {
        self.store()
    }
}

fn one_event(stream: &str) -> Batch {
    let mut batch = Batch::new();
    batch.push(Event::new(stream, &0).unwrap()).unwrap();
    batch
}

thalweg_testkit::log_suite!(File);
thalweg_testkit::store_suite!(File);
thalweg_testkit::queue_suite!(File);
