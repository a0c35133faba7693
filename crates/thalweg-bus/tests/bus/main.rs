//! The bus, on the memory engines.
#![cfg(test)]

mod subscribing;
mod tapping;

use thalweg_bus::*;
use thalweg_log::{Log, LogExt, Pattern, Start, Trim};
use thalweg_store::MemoryStore;
use thalweg_tap::{Filter, Tap, TapMessage};

fn one_slot() -> Inbox {
    Inbox::default().max_events(1)
}

async fn bus() -> (Bus, MemoryStore) {
    let store = MemoryStore::new();
    (Bus::start(store.clone(), "d", tokio::spawn).await.unwrap(), store)
}

fn pattern(text: &str) -> Pattern {
    text.parse().unwrap()
}

fn tap(bus: &Bus) -> Tap {
    bus.hook().tap(Filter::default(), 1024).unwrap()
}

async fn tapped(tap: &mut Tap, count: usize) -> Vec<TapMessage> {
    let mut messages = Vec::new();
    while messages.len() < count {
        messages.extend(tap.next().await.messages);
    }
    messages
}
