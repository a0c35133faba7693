//! The suites, run on the memory engines.
#![cfg(test)]

use thalweg_feed::MemoryQueue;
use thalweg_store::MemoryStore;
use thalweg_testkit::{Engine, TestClock};

struct Memory(MemoryStore);

impl Engine for Memory {
    type Handle = MemoryStore;

    async fn create(clock: TestClock) -> Self {
        Self(MemoryStore::with_clock(move || clock.now()))
    }

    async fn open(&self) -> MemoryStore {
        self.0.clone()
    }
}

thalweg_testkit::log_suite!(Memory);
thalweg_testkit::store_suite!(Memory);

struct Feeds(MemoryQueue);

impl Engine for Feeds {
    type Handle = MemoryQueue;

    async fn create(clock: TestClock) -> Self {
        Self(MemoryQueue::with_clock(move || clock.now()))
    }

    async fn open(&self) -> MemoryQueue {
        self.0.clone()
    }
}

thalweg_testkit::queue_suite!(Feeds);
