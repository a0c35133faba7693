//! A source in a store, for the tests that need an earlier file.

use futures::executor::block_on;
use thalweg_formats::Window;
use thalweg_ingest::{StoreTarget, Target};
use thalweg_store::MemoryStore;

use crate::*;

pub(crate) struct Source(pub(crate) StoreTarget<MemoryStore>);

impl Source {
    pub(crate) fn new() -> Self {
        Self(StoreTarget::new(MemoryStore::new()))
    }

    pub(crate) fn after(file: &str, with: Value) -> Self {
        let source = Self::new();
        source.ingest(file, with);
        source
    }

    pub(crate) fn reader(&self, with: Value) -> Reader {
        block_on(Reader::new("s", options(with)).recall(&self.0)).unwrap()
    }

    pub(crate) fn parse(&self, file: impl AsRef<[u8]>, with: Value) -> Result<Parsed, Error> {
        block_on(self.reader(with).read_for(&self.0, file.as_ref(), |_| {}))
    }

    /// The summary of a file, or its error. Nothing is stored.
    pub(crate) fn read(&self, file: impl AsRef<[u8]>) -> String {
        outcome(self.parse(file, json!({})))
    }

    pub(crate) fn store(&self, parsed: &Parsed) {
        block_on(self.0.submit(&parsed.clone().into_pass(Window::File).unwrap())).unwrap();
    }

    pub(crate) fn ingest(&self, file: impl AsRef<[u8]>, with: Value) -> Parsed {
        let parsed = self.parse(file, with).unwrap();
        self.store(&parsed);
        parsed
    }
}
