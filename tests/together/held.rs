//! Releasing held units, on a store whose writes take time.

use std::time::Duration;

use futures::{FutureExt, future::join_all};
use thalweg::{
    feed::Queue,
    log::{LogExt, Pattern, Start},
    routes::{Action, Error, Route, Routes, Rule, StoreRoutes},
    sqlite::{SqliteStore, rusqlite::Connection},
    store::{MemoryStore, Store},
};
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
