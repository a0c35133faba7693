//! The layers working together, through the facade and on a real file.
#![cfg(test)]

mod columns;
mod engines;
mod everything;
mod held;
mod http;
mod ingesting;
mod model;
mod outbox;
mod scheduled;
mod sync;
mod unattended;
mod unrelated;
mod working;

use tempfile::TempDir;
use thalweg::{
    Database,
    formats::{Options, Reader, Window},
    ingest::Report,
};

struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    async fn open(&self) -> Database {
        thalweg::open(&self.path("store.db")).await.unwrap()
    }
}

async fn ingest(database: &Database, options: Options, file: &str) -> Report {
    let pass = Reader::new("weir", options).read(file.as_bytes()).unwrap().into_pass(Window::File);
    database.target().submit(&pass.unwrap()).await.unwrap()
}
