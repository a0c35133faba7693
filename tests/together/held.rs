//! Releasing held units, on a store whose writes take time.

use std::time::Duration;

use futures::{FutureExt, future::join_all};
use thalweg::{
    Options,
    feed::{Claim, Queue},
    log::{LogExt, Pattern, Start},
    routes::{Action, Error, Route, Routes, Rule, StoreRoutes},
    sqlite::{SqliteStore, rusqlite::Connection},
    store::{MemoryStore, Store},
};
use thalweg_test_servers::{Nats, Postgres};
use thalweg_testkit::TestClock;

use crate::Site;

/// Routes of which `r` holds the event at offset 1.
async fn holding(store: impl Store + Clone + 'static, queue: SqliteStore) -> StoreRoutes {
    let routes = StoreRoutes::new(store.clone(), queue);
    let mut route = Route::new("r", Pattern::all(), "jobs");
    route.rules.push(Rule::new("all", Action::Hold));
    routes.add(route, Start::BEGINNING).await.unwrap();
    store.publish("a", &0).await.unwrap();
    routes.catch_up(&Pattern::all()).await.unwrap();
    routes
}

/// Another process's hold on the write lock, until it is dropped.
fn lock(site: &Site) -> Connection {
    let other = Connection::open(site.path("store.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    other
}

#[tokio::test]
async fn of_several_releases_at_once_one_sends_the_unit() {
    let site = Site::new();
    let store = SqliteStore::open(site.path("store.db")).unwrap();
    let routes = holding(store.clone(), store.clone()).await;

    let locked = lock(&site);
    let mut releases = join_all((0..8).map(|_| routes.release("r", 1)));
    assert!((&mut releases).now_or_never().is_none());
    drop(locked);
    let outcomes = releases.await;
    let too_late = |outcome| matches!(outcome, &Err(Error::Releasing(_) | Error::NotFound(_)));
    assert_eq!(outcomes.iter().filter(|outcome| too_late(outcome)).count(), 7, "{outcomes:?}");
    assert_eq!(store.depth("jobs").await.unwrap().ready, 1);
    assert_eq!(routes.held("r", 0).await, Ok(vec![]));
}

#[tokio::test]
async fn a_release_that_is_cut_short_keeps_the_unit_and_holds_others_off_for_ten_minutes() {
    let site = Site::new();
    let queue = SqliteStore::open(site.path("store.db")).unwrap();
    let clock = TestClock::default();
    let routes = holding(MemoryStore::new(), queue).await.with_clock({
        let clock = clock.clone();
        move || clock.now()
    });

    let locked = lock(&site);
    assert!(routes.release("r", 1).now_or_never().is_none());
    drop(locked);
    assert!(matches!(routes.release("r", 1).await, Err(Error::Releasing(_))));
    assert!(matches!(routes.drop_held("r", 1).await, Err(Error::Releasing(_))));
    assert_eq!(routes.held("r", 0).await.unwrap().len(), 1);
    clock.advance(Duration::from_secs(601));
    routes.release("r", 1).await.unwrap();
}

/// Each of many units is released and dropped at once, from two connections.
async fn race(url: &str, options: Options) {
    const UNITS: i64 = 40;
    let (one, other) = (options.open(url).await.unwrap(), options.open(url).await.unwrap());
    let mut route = Route::new("r", "a".parse().unwrap(), "jobs");
    route.rules.push(Rule::new("all", Action::Hold));
    one.routes().add(route, Start::BEGINNING).await.unwrap();
    for number in 0..UNITS {
        one.log().publish("a", &number).await.unwrap();
    }
    one.routes().catch_up(&Pattern::all()).await.unwrap();

    let mut released = Vec::new();
    for offset in 1..=UNITS {
        let (releasing, dropping) = (one.routes(), other.routes());
        let release = tokio::spawn(async move { releasing.release("r", offset).await });
        // A release reads more before it writes, so these let each side be the first at times.
        for _ in 0..offset % 4 {
            dropping.holders().await.unwrap();
        }
        let is_dropped = dropping.drop_held("r", offset).await.is_ok();
        let is_released = release.await.unwrap().is_ok();
        assert_ne!(is_released, is_dropped, "at offset {offset}");
        released.extend(is_released.then(|| format!("a@{offset}")));
    }
    let claim = Claim::new(100, Duration::from_secs(30), 1);
    let leases = one.queue().claim("jobs", claim).await.unwrap().leases;
    assert_eq!(Vec::from_iter(leases.iter().map(|lease| lease.unit.id.to_string())), released);
    assert_eq!(one.routes().held("r", 0).await, Ok(vec![]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_unit_that_is_released_and_dropped_at_once_has_one_fate_in_sqlite() {
    race(&Site::new().path("store.db"), Options::new()).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and NATS"]
async fn a_unit_that_is_released_and_dropped_at_once_has_one_fate_on_the_servers() {
    race(&Postgres::shared().new_store(), Options::new()).await;
    let on_nats = Options::new().feed_url(Nats::shared().new_queue());
    race(&Postgres::shared().new_store(), on_nats).await;
}
