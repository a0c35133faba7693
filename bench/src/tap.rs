//! What the hook costs a publisher on the memory log, where nothing else hides it.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use thalweg::{
    bus::{Bus, Message},
    log::Log,
    store::MemoryStore,
    tap::Filter,
};
use thalweg_unhooked_bus as unhooked;

use crate::{
    payload::payload,
    race::{Outcome, Race, Role, Setup},
};

/// The two buses are the same source, and so not the same types.
macro_rules! publish {
    ($events:expr, $store:expr, $bus:expr, $message:path) => {{
        let (connection, began) = ($bus.connect(), Instant::now());
        for n in 0..$events {
            connection.send($message("gauges", payload(n))).await?;
        }
        let took = began.elapsed();
        ensure!($store.head().await? == $events as i64, "events are missing");
        took
    }};
}

async fn without_a_hook(events: usize) -> Result<Duration> {
    let store = MemoryStore::new();
    let bus = unhooked::Bus::start(store.clone(), "bench", tokio::spawn).await?;
    Ok(publish!(events, store, bus, unhooked::Message::new))
}

async fn with_a_hook(events: usize, is_tapped: bool) -> Result<Duration> {
    let store = MemoryStore::new();
    let bus = Bus::start(store.clone(), "bench", tokio::spawn).await?;
    // It drains as the server's tap does, and must account for every message.
    let draining =
        is_tapped.then(|| bus.hook().tap(Filter::default(), 2048)).transpose()?.map(|mut tap| {
            tokio::spawn(async move {
                let mut seen = 0;
                while seen < events as u64 {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    seen += tap.next().await.seen();
                }
                seen
            })
        });
    let took = publish!(events, store, bus, Message::new);
    if let Some(draining) = draining {
        ensure!(draining.await? == events as u64, "the tap saw too many");
    }
    Ok(took)
}

pub(crate) async fn off(events: usize, setup: &Setup) -> Result<Outcome> {
    let mut race = Race::default();
    race.enter("Thalweg", Role::Ours, || with_a_hook(events, false));
    race.enter("no hook", Role::Peer, || without_a_hook(events));
    race.run(events, setup).await
}

pub(crate) async fn on(events: usize, setup: &Setup) -> Result<Outcome> {
    let mut race = Race::default();
    race.enter("Thalweg", Role::Ours, || with_a_hook(events, true));
    race.enter("no tap", Role::Peer, || with_a_hook(events, false));
    race.run(events, setup).await
}
