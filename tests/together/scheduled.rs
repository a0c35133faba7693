//! Cron, and the keys of routed events, on each engine.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::try_join_all;
use thalweg::ingest::chrono::{DateTime, Utc};
use thalweg::{
    feed::{Claim, Lease, Verdict},
    log::{Event, LogExt, Pattern, Start},
    routes::{Route, Routes, Schedule, StoreRoutes},
};
use thalweg_test_servers::Postgres;

use crate::*;

async fn take(database: &Database, feed: &str) -> Vec<Lease> {
    let leases = database
        .queue()
        .claim(feed, Claim::new(99, Duration::from_secs(60), 9))
        .await
        .unwrap()
        .leases;
    database
        .queue()
        .settle(feed, leases.iter().map(|lease| (lease.ticket, Verdict::Done)).collect())
        .await
        .unwrap();
    leases
}

async fn each_tick_comes_once(database: &Database) {
    let now = Arc::new(Mutex::new(DateTime::<Utc>::default()));
    let set = |time: &str| *now.lock().unwrap() = time.parse().unwrap();
    let routers = [(); 3].map(|()| {
        let now = now.clone();
        StoreRoutes::new(database.store().unwrap(), database.queue())
            .with_clock(move || (*now.lock().unwrap()).into())
    });
    let add = async |cron: &str| {
        let route =
            Route::scheduled("nightly", Schedule::new(cron, "Europe/Berlin"), "ticks").unwrap();
        routers[0].add(route, Start::BEGINNING).await
    };
    let ticks_at = async |time: &str| {
        set(time);
        let all = Pattern::all();
        try_join_all(routers.iter().map(|routes| routes.catch_up(&all))).await.unwrap();
        let at = |lease: Lease| {
            serde_json::from_slice::<serde_json::Value>(&lease.unit.body).unwrap()["at"].to_string()
        };
        take(database, "ticks").await.into_iter().map(at).collect::<String>().replace('"', "")
    };
    set("2026-03-27T12:00:00Z");
    add("30 2 * * *").await.unwrap();
    for (time, tick) in [
        ("2026-03-28T01:29:59Z", ""),
        ("2026-03-28T01:30:00Z", "2026-03-28T01:30:00Z"),
        // The clock is set back.
        ("2026-03-28T01:00:00Z", ""),
        ("2026-03-28T01:31:00Z", ""),
        // That night has no half past two.
        ("2026-03-29T01:00:00Z", "2026-03-29T01:00:00Z"),
        ("2026-03-29T01:31:00Z", ""),
        // Nothing has run for months.
        ("2026-10-24T12:00:00Z", "2026-10-24T00:30:00Z"),
        // That night has two.
        ("2026-10-25T00:30:00Z", "2026-10-25T00:30:00Z"),
        ("2026-10-25T01:30:00Z", ""),
    ] {
        assert_eq!(ticks_at(time).await, tick, "at {time}");
        // As a program does at each start.
        add("30 2 * * *").await.unwrap();
    }

    add("*/20 * * * *").await.unwrap();
    assert_eq!(ticks_at("2026-10-25T01:39:00Z").await, "");
    assert_eq!(ticks_at("2026-10-25T01:41:00Z").await, "2026-10-25T01:40:00Z");
    routers[0].remove("nightly").await.unwrap();
    add("@daily").await.unwrap();
    assert_eq!(ticks_at("2026-10-25T02:41:00Z").await, "");
    for never in ["61 * * * *", "0 0 30 2 *"] {
        assert!(add(never).await.unwrap_err().to_string().contains(never));
    }
}

async fn a_route_carries_keys_and_parents(database: &Database) {
    let routes = database.routes();
    routes.add(Route::new("r", "gauge".parse().unwrap(), "jobs"), Start::BEGINNING).await.unwrap();
    for (key, parent) in [("a", 1), ("a", 2), ("b", 3)] {
        let event = Event::new("gauge", &0).unwrap().with_key(key).with_parent(parent);
        database.log().publish_event(event).await.unwrap();
    }
    routes.catch_up(&"jobs".parse().unwrap()).await.unwrap();
    for expected in [&[("a", 1), ("b", 3)][..], &[("a", 2)]] {
        let leases = take(database, "jobs").await;
        let found: Vec<_> =
            leases.iter().map(|one| (one.key.as_deref().unwrap(), one.parent.unwrap())).collect();
        assert_eq!(found, expected);
    }
}

async fn check(database: Database) {
    each_tick_comes_once(&database).await;
    a_route_carries_keys_and_parents(&database).await;
}

#[tokio::test]
async fn in_memory_and_on_sqlite() {
    check(thalweg::open("memory://").await.unwrap()).await;
    let site = Site::new();
    check(site.open().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres() {
    check(thalweg::open(&Postgres::shared().new_store()).await.unwrap()).await;
}
