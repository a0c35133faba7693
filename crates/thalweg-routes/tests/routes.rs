//! Routes on the memory engines.
#![cfg(test)]

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, SystemTime},
};

use futures::FutureExt;
use thalweg_feed::{Claim, MemoryQueue, Queue, Unit};
use thalweg_log::{Event, Log, LogExt, Pattern, Start, Trim};
use thalweg_routes::*;
use thalweg_store::{MemoryStore, Scan, Store};

fn pattern(text: &str) -> Pattern {
    text.parse().unwrap()
}

async fn routed(store: &MemoryStore) -> (StoreRoutes, MemoryQueue) {
    let queue = MemoryQueue::new();
    let routes = StoreRoutes::new(store.clone(), queue.clone());
    routes.add(Route::new("r", pattern("a*"), "jobs"), Start::Oldest).await.unwrap();
    (routes, queue)
}

async fn take(queue: &MemoryQueue, feed: &str) -> Vec<Unit> {
    let leases =
        queue.claim(feed, Claim::new(10_000, Duration::from_secs(60), 1)).await.unwrap().leases;
    leases.into_iter().map(|lease| lease.unit).collect()
}

async fn ids(queue: &MemoryQueue, feed: &str) -> Vec<String> {
    take(queue, feed).await.into_iter().map(|unit| unit.id).collect()
}

#[tokio::test]
async fn a_route_resumes_from_its_offset_and_trimming_waits_for_it() {
    let store = MemoryStore::new();
    store.publish("a/early", &[1]).await.unwrap();
    let (routes, queue) = routed(&store).await;
    store.publish("b", &2).await.unwrap();
    assert_eq!(
        store.trim(Trim::through(Pattern::all(), 9)).await.unwrap().held_by,
        ["thalweg/routes/r".to_owned()].into()
    );
    routes.catch_up(&pattern("other")).await.unwrap();
    assert_eq!(take(&queue, "jobs").await, []);
    routes.catch_up(&pattern("jobs")).await.unwrap();
    assert_eq!(take(&queue, "jobs").await, [Unit::new("a/early@1", b"[1]".to_vec())]);

    let (routes, queue) = routed(&store).await;
    store.publish(&"a".repeat(512), &3).await.unwrap();
    routes.catch_up(&Pattern::all()).await.unwrap();
    assert_eq!(ids(&queue, "jobs").await, ["a".repeat(510) + "@3"]);
    assert!(matches!(
        routes.add(Route::new("r", pattern("b"), "jobs"), Start::Oldest).await,
        Err(Error::Exists(_))
    ));
    routes.remove("r").await.unwrap();
    assert_eq!(
        (store.consumers(&Pattern::all()).await, routes.routes().await),
        (Ok(vec![]), Ok(vec![]))
    );
}

#[tokio::test]
async fn the_first_matching_rule_holds_or_diverts() {
    let store = MemoryStore::new();
    let (routes, queue) = routed(&store).await;
    let (mut large, mut vip) =
        (Rule::new("large", Action::Hold), Rule::new("vip", Action::Divert("express".into())));
    (large.min_size, vip.key, vip.subject) = (Some(5), Some(pattern("vip*")), pattern("a"));
    routes.add_rule("r", large).await.unwrap();
    routes.add_rule("r", vip).await.unwrap();
    let largest = "\"é".repeat((1 << 20) / 4 - 1);
    for (stream, key, value) in [
        ("a", "x", ""),
        ("a", "vip-1", ""),
        ("a", "vip-1", &*largest),
        ("ab", "vip", ""),
        ("a", "x", "123"),
        ("b", "x", "123"),
    ] {
        store.publish_event(Event::new(stream, value).unwrap().with_key(key)).await.unwrap();
    }
    routes.catch_up(&pattern("express")).await.unwrap();
    assert_eq!(
        (ids(&queue, "jobs").await, ids(&queue, "express").await),
        (vec!["a@1".into(), "ab@4".into()], vec!["a@2".into()])
    );

    // What is held outlives the log and the route.
    assert_eq!(store.trim(Trim::through(Pattern::all(), 9)).await.unwrap().events, 6);
    routes.remove("r").await.unwrap();
    let held = routes.held(&routes.holders().await.unwrap()[0], 0).await.unwrap();
    assert_eq!(
        held.iter().map(|unit| (unit.offset, &*unit.rule)).collect::<Vec<_>>(),
        [(3, "large"), (5, "large")]
    );
    routes.release("r", 3).await.unwrap();
    routes.drop_held("r", 5).await.unwrap();
    assert!(take(&queue, "jobs").await == [Unit::new("a@3", format!("{largest:?}").into_bytes())]);
    assert!(matches!(routes.release("r", 3).await, Err(Error::NotFound(_))));
    assert_eq!(routes.held("r", 0).await, Ok(vec![]));
}

#[tokio::test(flavor = "multi_thread")]
async fn routers_take_turns_and_copy_nothing_twice() {
    let store = MemoryStore::new();
    let (routes, queue) = routed(&store).await;
    for n in 0..5000 {
        store.publish("a", &n).await.unwrap();
    }
    let routers = [(); 4]
        .map(|()| routes.clone())
        .map(|routes| tokio::spawn(async move { routes.catch_up(&Pattern::all()).await }));
    assert!(
        futures::future::join_all(routers).await.into_iter().all(|ended| ended.unwrap().is_ok())
    );
    assert!(
        ids(&queue, "jobs").await.into_iter().eq((1..=5000).map(|offset| format!("a@{offset}")))
    );
}

#[tokio::test]
async fn what_a_dead_router_had_pushed_is_not_pushed_again() {
    let (store, calls) = (MemoryStore::new(), AtomicUsize::new(0));
    let queue = MemoryQueue::with_clock(move || {
        assert!(calls.fetch_add(1, Ordering::SeqCst) != 1, "the router dies at its second feed");
        SystemTime::now()
    });
    let router_at = |seconds| {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        StoreRoutes::new(store.clone(), queue.clone()).with_clock(move || now)
    };
    let first = router_at(100);
    first.add(Route::new("r", pattern("a*"), "jobs"), Start::Oldest).await.unwrap();
    let mut divert = Rule::new("odd", Action::Divert("odd".into()));
    divert.subject = pattern("a/odd");
    first.add_rule("r", divert).await.unwrap();
    for stream in ["a", "a/odd"] {
        store.publish(stream, &0).await.unwrap();
    }
    let dying = tokio::spawn(async move { first.catch_up(&Pattern::all()).await });
    assert!(dying.await.unwrap_err().is_panic());
    assert_eq!(ids(&queue, "jobs").await, ["a@1"]);

    store.publish("a", &0).await.unwrap();
    router_at(111).catch_up(&Pattern::all()).await.unwrap();
    assert_eq!(ids(&queue, "jobs").await, ["a@3"]);
    assert_eq!(ids(&queue, "odd").await, ["a/odd@2"]);
}

#[tokio::test]
async fn a_route_goes_on_into_a_feed_that_has_had_later_pages_than_its_store_knows_of() {
    let store = MemoryStore::new();
    let (routes, queue) = routed(&store).await;
    store.publish("a", &0).await.unwrap();
    routes.catch_up(&Pattern::all()).await.unwrap();
    let stamp = store.scan(Scan::new("thalweg/route-turns", "r").only("stamp")).await.unwrap();
    let stamp: serde_json::Value = stamp.values().unwrap().remove(0);
    queue.push_once("jobs", stamp["sender"].as_str().unwrap(), i64::MAX, vec![]).await.unwrap();

    store.publish("a", &0).await.unwrap();
    routes.catch_up(&Pattern::all()).await.unwrap();
    assert_eq!(ids(&queue, "jobs").await, ["a@1", "a@2"]);
}

#[tokio::test]
async fn a_running_router_takes_up_changes_and_one_broken_route_stops_no_other() {
    let store = MemoryStore::new();
    let (routes, queue) = routed(&store).await;
    store.publish("a", &0).await.unwrap();
    store.trim(Trim::through(Pattern::all(), 9).force(true)).await.unwrap();
    let (router, (failed, mut failures)) =
        (routes.router(Pattern::all()), futures::channel::mpsc::unbounded());
    tokio::spawn(async move {
        router
            .run(std::future::pending(), |error| _ = failed.unbounded_send(error.to_string()))
            .await
    });
    let failure = futures::StreamExt::next(&mut failures).await.unwrap();
    assert!(failure.starts_with("route \"r\": cannot resume"), "{failure}");

    routes.add(Route::new("s", pattern("b"), "more"), Start::Oldest).await.unwrap();
    routes.add_rule("s", Rule::new("all", Action::Hold)).await.unwrap();
    routes.remove_rule("s", "all").await.unwrap();
    store.publish("b", &0).await.unwrap();
    queue.wait_for_news("more", 0).await.unwrap();
    assert_eq!(ids(&queue, "more").await, ["b@2"]);
}

#[tokio::test]
async fn a_pin_that_was_left_behind_is_cleared_by_removing_and_not_taken_up_by_adding() {
    let store = MemoryStore::new();
    store.publish("a", &0).await.unwrap();
    let (pattern, start) = (pattern("a*"), Start::After(1));
    let pin = thalweg_log::ConsumerChange::Create { pattern, start, pinned: true };
    store.update_consumer("thalweg/routes/r", pin.clone()).await.unwrap();
    let (routes, queue) = routed(&store).await;
    routes.catch_up(&Pattern::all()).await.unwrap();
    assert_eq!(ids(&queue, "jobs").await, ["a@1"]);

    routes.remove("r").await.unwrap();
    store.update_consumer("thalweg/routes/r", pin).await.unwrap();
    assert!(matches!(routes.remove("r").await, Err(Error::NotFound(_))));
    assert_eq!(store.consumers(&Pattern::all()).await, Ok(vec![]));
}

#[tokio::test]
async fn a_quiet_route_moves_on_past_the_events_of_other_streams() {
    let (store, mut others) = (MemoryStore::new(), thalweg_log::Batch::new());
    let (routes, _) = routed(&store).await;
    (0..10_001).for_each(|n| _ = others.push(Event::new("b", &n).unwrap()));
    store.append(others).await.unwrap();
    routes.catch_up(&Pattern::all()).await.unwrap();
    assert_eq!(store.consumer_info("thalweg/routes/r").await.unwrap().cursor.offset, 10_001);
}

#[tokio::test]
async fn a_route_that_is_declared_again_gains_rules_only_in_the_order_given() {
    let (routes, _) = routed(&MemoryStore::new()).await;
    let declare = async |names: &[&str]| {
        let mut route = Route::new("r", pattern("a*"), "jobs");
        route.rules = names.iter().map(|name| Rule::new(*name, Action::Hold)).collect();
        routes.add(route, Start::Oldest).await
    };
    for names in [&["a"][..], &["a", "b"], &["b"], &[]] {
        declare(names).await.unwrap();
    }
    for names in [["b", "a"], ["new", "b"]] {
        assert!(matches!(declare(&names).await, Err(Error::Exists(_))));
    }
    let rules = routes.routes().await.unwrap().remove(0).rules;
    assert_eq!(rules.iter().map(|rule| &rule.name).collect::<Vec<_>>(), ["a", "b"]);
}

#[tokio::test]
async fn a_running_router_goes_back_with_its_consumer() {
    let store = MemoryStore::new();
    let (routes, queue) = routed(&store).await;
    store.publish("a", &0).await.unwrap();
    let router = routes.router(Pattern::all());
    tokio::spawn(
        async move { router.run(std::future::pending(), |error| panic!("{error}")).await },
    );
    queue.wait_for_news("jobs", 0).await.unwrap();
    let claimed = queue.claim("jobs", Claim::new(9, Duration::from_secs(60), 1)).await.unwrap();

    let reset = thalweg_log::ConsumerChange::Reset(Start::Oldest);
    store.update_consumer("thalweg/routes/r", reset).await.unwrap();
    queue.wait_for_news("jobs", claimed.news).await.unwrap();
    assert_eq!(ids(&queue, "jobs").await, ["a@1"]);
}

#[tokio::test]
async fn a_rule_that_no_size_can_meet_is_refused() {
    let (routes, _) = routed(&MemoryStore::new()).await;
    let mut rule = Rule::new("never", Action::Hold);
    rule.min_size = Some(9);
    rule.max_size = Some(8);
    let refusal = routes.add_rule("r", rule.clone()).await.unwrap_err();
    assert!(refusal.to_string().contains("no size is from 9 to 8"), "{refusal}");
    let mut route = Route::new("new", pattern("a"), "jobs");
    route.rules.push(rule);
    assert_eq!(routes.add(route, Start::BEGINNING).await, Err(refusal));
}

/// A router asks for the time once in each route's turn, and `change` is made when it does for the `nth` time.
async fn catch_up_while(
    store: &MemoryStore,
    queue: &MemoryQueue,
    nth: usize,
    change: impl Fn() + Send + Sync + 'static,
) {
    let asked = AtomicUsize::new(0);
    let routes = StoreRoutes::new(store.clone(), queue.clone()).with_clock(move || {
        if asked.fetch_add(1, Ordering::Relaxed) + 1 == nth {
            change();
        }
        SystemTime::now()
    });
    routes.catch_up(&Pattern::all()).await.unwrap();
}

#[tokio::test]
async fn a_route_that_takes_anothers_name_misses_no_event() {
    // In the turn of a route before it, and in its own.
    for nth in [1, 2] {
        let store = MemoryStore::new();
        let (routes, queue) = routed(&store).await;
        routes.add(Route::new("first", pattern("a"), "other"), Start::Oldest).await.unwrap();
        store.publish("a", &1).await.unwrap();
        let swap = move || {
            routes.remove("r").now_or_never().unwrap().unwrap();
            routes
                .add(Route::new("r", pattern("a"), "mail"), Start::Oldest)
                .now_or_never()
                .unwrap()
                .unwrap();
        };
        catch_up_while(&store, &queue, nth, swap).await;
        assert_eq!(ids(&queue, "mail").await, ["a@1"], "{nth}");
    }
}

#[tokio::test]
async fn a_rule_holds_from_the_next_page_though_a_round_has_begun() {
    let store = MemoryStore::new();
    let (routes, queue) = routed(&store).await;
    routes.add(Route::new("first", pattern("a"), "other"), Start::Oldest).await.unwrap();
    store.publish("a", &1).await.unwrap();
    let changing = routes.clone();
    let hold = move || {
        changing.add_rule("r", Rule::new("stop", Action::Hold)).now_or_never().unwrap().unwrap()
    };
    catch_up_while(&store, &queue, 1, hold).await;
    assert_eq!(
        (take(&queue, "jobs").await.len(), routes.held("r", 0).await.unwrap().len()),
        (0, 1)
    );

    // What it holds is not given up to a later route of its name.
    routes.remove("r").await.unwrap();
    let later = |feed| routes.add(Route::new("r", pattern("a"), feed), Start::Oldest);
    assert!(later("mail").await.unwrap_err().to_string().contains("still holds units"));
    later("jobs").await.unwrap();
}
