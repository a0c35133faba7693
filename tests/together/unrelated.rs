//! An event costs nothing for the routes and replicas that it does not concern, and a correction
//! nothing for the other readings. Cost is counted in calls to the store, and in rows.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use async_trait::async_trait;
use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use thalweg::{
    feed::{MemoryQueue, Queue},
    log::{engine::ConsumerRecord, *},
    routes::{Route, Routes, StoreRoutes},
    store::{
        Commit, CommitError, Committed, MemoryStore, Partition, Partitions, RowPage, Scan, Store,
    },
    sync::{Body, Catchup, Server, Subscription, Table},
};

type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Default)]
struct Counted {
    store: MemoryStore,
    calls: Arc<AtomicUsize>,
    rows: Arc<AtomicUsize>,
}

impl Counted {
    fn call(&self) -> &MemoryStore {
        self.calls.fetch_add(1, Relaxed);
        &self.store
    }

    /// The calls since this was last asked.
    fn take_calls(&self) -> usize {
        self.calls.swap(0, Relaxed)
    }
}

#[async_trait]
impl Log for Counted {
    async fn append(&self, batch: Batch) -> Result<Appended, AppendError> {
        self.call().append(batch).await
    }

    async fn read(&self, read: Read) -> Result<Page> {
        self.call().read(read).await
    }

    async fn head(&self) -> Result<i64> {
        self.call().head().await
    }

    async fn wait_past(&self, offset: i64) -> Result<()> {
        self.call().wait_past(offset).await
    }

    async fn streams(&self, _: &Pattern) -> Result<Vec<StreamInfo>> {
        panic!("listing streams costs more with each stream")
    }

    async fn tag_at(&self, stream: &str, offset: i64) -> Result<Tag> {
        self.call().tag_at(stream, offset).await
    }

    async fn consumers(&self, _: &Pattern) -> Result<Vec<ConsumerInfo>> {
        panic!("counting a lag costs more with each stream")
    }

    async fn consumer_records(&self, names: &Pattern) -> Result<Vec<ConsumerRecord>> {
        self.call().consumer_records(names).await
    }

    async fn update_consumer(&self, name: &str, change: ConsumerChange) -> Result<()> {
        self.call().update_consumer(name, change).await
    }

    async fn trim(&self, trim: Trim) -> Result<Trimmed> {
        self.call().trim(trim).await
    }
}

#[async_trait]
impl Store for Counted {
    async fn commit(&self, commit: Commit) -> Result<Committed, CommitError> {
        self.rows.fetch_add(commit.partitions().map(|rows| rows.iter().count()).sum(), Relaxed);
        self.call().commit(commit).await
    }

    async fn scan(&self, scan: Scan) -> Result<RowPage> {
        let page = self.call().scan(scan).await?;
        self.rows.fetch_add(page.rows.len(), Relaxed);
        Ok(page)
    }

    async fn partitions(&self, request: Partitions) -> Result<Vec<Partition>> {
        self.call().partitions(request).await
    }
}

#[tokio::test]
async fn a_consumer_follows_and_commits_without_counting_its_lag() {
    let log = Counted::default();
    log.publish("a", &0).await.unwrap();
    let consumer = log.consumer("c", Pattern::all()).await.unwrap();
    let event = consumer.follow().await.unwrap().next().await.unwrap().unwrap();
    consumer.commit(event.offset).await.unwrap();
    assert_eq!(log.store.consumer_info("c").await.unwrap().lag, 0);
}

#[tokio::test]
async fn an_event_is_read_once_for_all_routes_and_wakes_only_its_own() {
    let counted = Counted::default();
    let queue = MemoryQueue::new();
    let routes = StoreRoutes::new(counted.clone(), queue.clone());
    for n in 0..100 {
        let route = Route::new(n.to_string(), Pattern::exact(&format!("s/{n}")).unwrap(), "jobs");
        routes.add(route, Start::BEGINNING).await.unwrap();
    }
    let router = routes.router(Pattern::all());
    // The memory engines never make it wait, so one poll does all that there is to do.
    let mut running = Box::pin(router.run(std::future::pending(), |error| panic!("{error}")));
    (&mut running).now_or_never();
    counted.take_calls();

    for n in 0..50 {
        counted.store.publish("unrelated", &n).await.unwrap();
        (&mut running).now_or_never();
    }
    // Once a second passes, it may look at every route one more time.
    let calls = counted.take_calls();
    assert!((50..1000).contains(&calls), "{calls}");

    counted.store.publish("s/42", &0).await.unwrap();
    (&mut running).now_or_never();
    assert_eq!(queue.depth("jobs").await.unwrap().ready, 1);
}

#[tokio::test]
async fn a_change_is_read_once_for_all_waiting_replicas_and_wakes_only_its_own() {
    let counted = Counted::default();
    let server = Server::open_to_all(counted.clone());
    let mut waiting = FuturesUnordered::new();
    for n in 0..100 {
        let scopes = vec![Pattern::exact(&n.to_string()).unwrap()];
        let mut subscriptions = [Subscription::new("s", "t", scopes)];
        let mut catchup = Catchup::default();
        while !catchup.is_caught_up(&subscriptions) {
            let request = catchup.request(&subscriptions).unwrap();
            let reply = server.pull("", &request).await.unwrap();
            catchup.apply(&mut subscriptions, &request, reply).unwrap();
        }
        let mut request = catchup.request(&subscriptions).unwrap();
        request.wait_ms = 60_000;
        let server = server.clone();
        waiting.push(async move { (n, server.pull("", &request).await.unwrap()) });
    }
    let mut poll = || (0..3).find_map(|_| waiting.next().now_or_never().flatten());
    assert!(poll().is_none());
    counted.take_calls();

    let change = async |scope: &str| {
        let mut commit = Commit::new();
        Table::<i64>::new("t").put(&mut commit, scope, "k", &1).unwrap();
        counted.store.commit(commit).await.unwrap();
    };
    for _ in 0..10 {
        counted.store.publish("unrelated", &0).await.unwrap();
        change("nobody's").await;
        assert!(poll().is_none());
    }
    assert_eq!(counted.take_calls(), 20);

    change("42").await;
    let (woken, reply) = poll().unwrap();
    assert!(matches!(reply.body, Body::Page { changes, .. } if changes.len() == 1));
    assert!(woken == 42 && poll().is_none());
}

#[tokio::test]
async fn correcting_one_reading_costs_the_same_in_a_long_series() {
    use thalweg::ingest::{chrono::DateTime, *};

    let cost = async |length: i64| {
        let store = Counted::default();
        let target = StoreTarget::new(store.clone());
        let time = |n| DateTime::from_timestamp(n * 60, 0).unwrap();
        let readings = (0..length).map(|n| Reading::new(time(n), 1.0)).collect();
        let stage = Payload::within("weir/stage", Span::ALL, readings);
        target.submit(&Pass::whole("weir", Span::ALL).with(stage)).await.unwrap();

        let middle = time(length / 2);
        let mut fix = Correction::new("weir/stage", Span::covering(middle, middle), "a spike");
        fix.withdraw = true;
        let amendment = Amendment::new("weir", Operation::Correct(vec![fix]));
        let before = (store.take_calls(), store.rows.load(Relaxed));
        target.amend(&amendment, &SubmitOptions::default()).await.unwrap();
        (store.take_calls(), store.rows.load(Relaxed) - before.1)
    };
    assert_eq!(cost(50_000).await, cost(100).await);
}
