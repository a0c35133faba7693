use std::sync::atomic::{AtomicU32, Ordering};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{wakers::watch, *};

/// A real queue in paused time, which notes its calls and can be made to fail them.
#[derive(Clone)]
struct Flaky {
    inner: MemoryQueue,
    fault: Arc<Mutex<Option<FeedErrorKind>>>,
    calls: Arc<Mutex<Vec<(&'static str, usize)>>>,
    /// Whether it has no news, and ends each wait after a second, as one that polls does.
    polls: bool,
}

impl Flaky {
    async fn with_units(count: usize, takes: u8) -> Self {
        let inner = MemoryFeed::new().queue().clone();
        inner.push("jobs", vec![unit("ok", takes).into(); count]).await.unwrap();
        Self { inner, fault: Arc::default(), calls: Arc::default(), polls: false }
    }

    fn pump(&self, section: &FeedSection) -> Arc<Pump<Self>> {
        Arc::new(Pump::start(self.clone(), "jobs", section).unwrap())
    }

    async fn counts(&self) -> [u64; 4] {
        let Depth { ready, delayed, in_flight, dead, .. } = self.inner.depth("jobs").await.unwrap();
        [ready, delayed, in_flight, dead]
    }

    fn note(&self, call: &'static str, size: usize) -> Result<(), FeedError> {
        self.calls.lock().push((call, size));
        self.fault.lock().map_or(Ok(()), |kind| Err(FeedError::new(kind, "down")))
    }
}

#[async_trait]
impl Queue for Flaky {
    fn backend(&self) -> &str {
        "memory"
    }
    async fn push(&self, feed: &str, units: Vec<Push>) -> Result<Vec<Pushed>, FeedError> {
        self.note("push", units.len())?;
        if units.iter().any(|push| push.unit.id == "too large") {
            return Err(FeedError::new(FeedErrorKind::Refused, "too large"));
        }
        self.inner.push(feed, units).await
    }
    async fn claim(&self, feed: &str, claim: Claim) -> Result<Claimed, FeedError> {
        self.note("claim", claim.max)?;
        self.inner.claim(feed, claim).await
    }
    async fn settle(
        &self,
        feed: &str,
        verdicts: Vec<(Ticket, Verdict)>,
    ) -> Result<Vec<Ticket>, FeedError> {
        self.note("settle", verdicts.len())?;
        self.inner.settle(feed, verdicts).await
    }
    async fn wait_for_news(&self, feed: &str, news: i64) -> Result<(), FeedError> {
        if self.polls {
            sleep(seconds(1)).await;
            return Ok(());
        }
        self.inner.wait_for_news(feed, news).await
    }
    async fn depth(&self, feed: &str) -> Result<Depth, FeedError> {
        self.inner.depth(feed).await
    }
    async fn feeds(&self) -> Result<Vec<String>, FeedError> {
        self.inner.feeds().await
    }
    async fn dead_letters(
        &self,
        feed: &str,
        after: i64,
        limit: usize,
    ) -> Result<Vec<DeadLetter>, FeedError> {
        self.inner.dead_letters(feed, after, limit).await
    }
    async fn redrive(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        self.inner.redrive(feed, which).await
    }
    async fn purge(&self, feed: &str, which: DeadLetters) -> Result<u64, FeedError> {
        self.inner.purge(feed, which).await
    }
}

async fn next(feed: &dyn Feed) -> Delivery {
    let woken = Arc::new(tokio::sync::Notify::new());
    let to_wake = woken.clone();
    feed.set_waker(FeedWaker::new(move || to_wake.notify_one()));
    woken.notified().await;
    feed.receive(1).unwrap().remove(0)
}

#[tokio::test(start_paused = true)]
async fn prefetch_is_bounded_renewed_settled_in_batches_and_given_back() {
    let queue = Flaky::with_units(10, 0).await;
    let feed = queue.pump(&memory(|section| section.max_held = 4));
    sleep(seconds(1)).await;
    assert_eq!(queue.counts().await, [10, 0, 0, 0], "nobody has asked to receive");
    _ = watch(&*feed);
    sleep(seconds(301)).await;
    assert_eq!(
        queue
            .inner
            .claim("jobs", Claim::new(0, seconds(1), 9))
            .await
            .unwrap()
            .next_due
            .map(|due| due > seconds(15)),
        Some(true)
    );

    queue.calls.lock().clear();
    feed.receive(3)
        .unwrap()
        .iter()
        .for_each(|delivery| feed.acknowledge(delivery.receipt).unwrap());
    sleep(seconds(1)).await;
    assert_eq!(*queue.calls.lock(), [("settle", 3), ("claim", 3)]);
    feed.receive(1).unwrap();
    feed.stop_receiving();
    sleep(seconds(1)).await;
    assert_eq!((queue.counts().await, feed.receive(9)), ([6, 0, 1, 0], Ok(vec![])));
    feed.close(seconds(1)).unwrap().await.unwrap();
    assert_eq!(queue.counts().await, [7, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn an_old_receipt_has_no_effect_on_the_same_workers_new_delivery() {
    let feed = MemoryFeed::new();
    feed.publish(unit("a", 0)).await.unwrap();
    let (old, new) = (next(&feed).await, next(&feed).await);
    assert_eq!((old.deliveries, new.deliveries), (1, 2));
    let old = old.receipt;
    for answer in
        [feed.renew(old), feed.acknowledge(old), feed.fail(old, "late"), feed.hand_back(old)]
    {
        assert_eq!(answer.unwrap_err().kind, FeedErrorKind::Gone);
    }
    assert_eq!(feed.read_depth(DepthOf::Feed).unwrap().await, Ok(1));
    feed.acknowledge(new.receipt).unwrap();
    assert_eq!(feed.read_depth(DepthOf::Feed).unwrap().await, Ok(0));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_pump_sends_its_verdicts_and_leaves_received_units_to_lapse() {
    let queue = Flaky::with_units(3, 0).await;
    let feed = queue.pump(&memory(|_| {}));
    let (done, _unfinished) = (next(&*feed).await, next(&*feed).await);
    feed.acknowledge(done.receipt).unwrap();
    drop(feed);
    sleep(seconds(1)).await;
    assert_eq!(queue.counts().await, [1, 0, 1, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_lapsed_unit_is_held_alone_if_it_has_few_attempts() {
    let feed = MemoryFeed::with_section(&memory(|section| section.attempt_cap = 2)).unwrap();
    for id in ["a", "b"] {
        feed.publish(unit(id, 0)).await.unwrap();
    }
    assert_eq!(feed.receive(9).unwrap().len(), 2);
    let alone = next(&feed).await;
    feed.publish(unit("fresh", 0)).await.unwrap();
    assert_eq!((&*alone.unit.id, feed.receive(9)), ("a", Ok(vec![])));
    feed.acknowledge(alone.receipt).unwrap();
    assert_eq!(feed.receive(9).unwrap().iter().map(|d| &*d.unit.id).collect::<Vec<_>>(), ["b"]);
}

#[tokio::test(start_paused = true)]
async fn failures_back_off_with_jitter_until_the_cap() {
    let feed =
        MemoryFeed::with_section(&memory(|section| section.max_backoff = seconds(100))).unwrap();
    feed.publish(unit("a", 0)).await.unwrap();
    let (mut delivery, mut shares) = (next(&feed).await, Vec::new());
    for full in [1, 2, 4, 8, 16, 32, 64, 100, 100] {
        let failed_at = Instant::now();
        feed.fail(delivery.receipt, "early").unwrap();
        delivery = next(&feed).await;
        shares.push(failed_at.elapsed().as_secs_f64() / f64::from(full));
    }
    assert!(
        shares.iter().all(|share| (0.5..1.01).contains(share))
            && shares.iter().any(|share| *share < 0.99),
        "{shares:?}"
    );
    feed.fail(delivery.receipt, "last").unwrap();
    let dead = feed.queue().dead_letters(feed.name(), 0, 9).await.unwrap();
    assert_eq!((&*dead[0].reason, dead[0].attempts), ("last", 10));
    assert_eq!(feed.read_depth(DepthOf::DeadLetters).unwrap().await, Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_full_publish_buffer_refuses_as_retryable() {
    let queue = Flaky::with_units(0, 0).await;
    let feed = queue.pump(&memory(|_| {}));
    for (body, room) in [(1, 10_000), ((1 << 20) - 1, 32)] {
        let publish = || feed.publish(Unit::new("a", vec![0; body]));
        let accepted: Vec<_> = (0..room).map(|_| publish()).collect();
        assert_eq!(publish().poll().unwrap().unwrap_err().kind, FeedErrorKind::Retryable);
        assert_eq!(
            futures_util::future::try_join_all(accepted).await.map(|all| all.len()),
            Ok(room)
        );
    }
    assert_eq!(*queue.calls.lock(), [("push", 10_000), ("push", 32)]);
    assert_eq!(feed.publish(Unit::new("", vec![])).await.unwrap_err().kind, FeedErrorKind::Refused);
}

#[tokio::test(start_paused = true)]
async fn an_outage_delays_verdicts_and_a_fatal_error_reaches_the_worker() {
    let (queue, section) = (Flaky::with_units(1, 5).await, memory(|_| {}));
    let worker = Worker::start(Pipeline::new("test", section.clone(), obey), queue.pump(&section));
    sleep(seconds(1)).await;
    *queue.fault.lock() = Some(FeedErrorKind::Retryable);
    sleep(seconds(20)).await;
    assert!(queue.calls.lock().len() < 20, "it must pause between tries");
    *queue.fault.lock() = None;
    sleep(seconds(3)).await;
    assert_eq!(queue.counts().await, [0; 4]);
    *queue.fault.lock() = Some(FeedErrorKind::Fatal);
    assert_eq!(worker.run.await.unwrap().unwrap_err().to_string(), "the feed failed: down");
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_runs_for_ten_leases_runs_once() {
    let (queue, section) =
        (Flaky::with_units(1, 100).await, memory(|section| section.lease = seconds(10)));
    let runs = Arc::new(AtomicU32::new(0));
    let workers = [(); 2].map(|()| {
        let runs = runs.clone();
        let handler = move |delivery| {
            runs.fetch_add(1, Ordering::SeqCst);
            obey(delivery)
        };
        Worker::start(Pipeline::new("test", section.clone(), handler), queue.pump(&section))
    });
    sleep(seconds(1000)).await;
    assert_eq!((runs.load(Ordering::SeqCst), queue.counts().await), (1, [0; 4]));
    assert!(queue.calls.lock().len() < 300, "an idle pump looks about once a lease");
    drop(workers);
}

#[tokio::test(start_paused = true)]
async fn twenty_graceful_stops_at_cap_1_bury_nothing() {
    let (queue, section) =
        (Flaky::with_units(20, 200).await, memory(|section| section.attempt_cap = 1));
    for _ in 0..20 {
        let worker =
            Worker::start(Pipeline::new("test", section.clone(), obey), queue.pump(&section));
        sleep(seconds(1)).await;
        assert_eq!(worker.stop().await, Ok([0, 0, 8, 0]));
        assert_eq!(queue.counts().await, [20, 0, 0, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_unit_that_is_refused_does_not_get_its_neighbours_refused() {
    let queue = Flaky::with_units(0, 0).await;
    let pump = queue.pump(&memory(|_| {}));
    let [before, large, after] = ["ok", "too large", "ok"].map(|id| pump.publish(unit(id, 0)));
    assert!(before.await.is_ok() && large.await.is_err() && after.await.is_ok());
    assert_eq!(queue.counts().await, [2, 0, 0, 0]);
}

/// A worker with eight slots, busy with units that take these many seconds, beside a worker that has died
/// holding the unit `lapsed`. Also returns the ids of the units that it has started.
async fn beside_a_dead_worker(takes: &[u8]) -> (Worker, Flaky, Arc<Mutex<Vec<String>>>) {
    let queue = Flaky::with_units(0, 0).await;
    queue.push("jobs", vec![unit("lapsed", 0).into()]).await.unwrap();
    queue.claim("jobs", Claim::new(1, seconds(1), 9)).await.unwrap();
    queue
        .push("jobs", takes.iter().map(|&takes| unit("ok", takes).into()).collect())
        .await
        .unwrap();
    let section = memory(|section| section.attempt_cap = 2);
    let started = Arc::new(Mutex::new(Vec::new()));
    let to_note = started.clone();
    let handler = move |delivery: Delivery| {
        to_note.lock().push(delivery.unit.id.clone());
        obey(delivery)
    };
    let worker =
        Worker::start(Pipeline::new("test", section.clone(), handler), queue.pump(&section));
    (worker, queue, started)
}

#[tokio::test(start_paused = true)]
async fn a_long_job_and_a_lapsed_unit_leave_the_other_slots_in_use() {
    let (_worker, queue, started) = beside_a_dead_worker(&[250]).await;
    sleep(seconds(10)).await;
    queue.push("jobs", vec![unit("ok", 1).into(); 70]).await.unwrap();
    sleep(seconds(11)).await;
    assert_eq!(started.lock().len(), 71);
    assert_eq!(queue.counts().await, [1, 0, 1, 0]);
    sleep(seconds(250)).await;
    assert_eq!(queue.counts().await, [0; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_does_not_starve_a_lapsed_unit() {
    // Their ends seldom coincide, so the worker is never idle by chance.
    let takes: Vec<_> = [7, 100, 11, 13, 59].into_iter().cycle().take(200).collect();
    let (_worker, queue, started) = beside_a_dead_worker(&takes).await;
    sleep(seconds(2000)).await;
    let turn = started.lock().iter().position(|id| id == "lapsed").unwrap();
    assert!(turn < 50, "it came after {turn} others");
    assert_eq!(queue.counts().await, [0; 4]);
}

#[tokio::test(start_paused = true)]
async fn looking_whether_a_feed_is_empty_does_not_hold_up_its_poll() {
    let queue = Flaky { polls: true, ..Flaky::with_units(1, 0).await };
    let mut elsewhere = queue.claim("jobs", Claim::new(1, seconds(600), 9)).await.unwrap();
    let section = memory(|_| {});
    let pipeline = Pipeline::new("test", section.clone(), obey).until_empty();
    let _worker = Worker::start(pipeline, queue.pump(&section));
    sleep(seconds(2)).await;
    let ticket = elsewhere.leases.remove(0).ticket;
    queue.settle("jobs", vec![(ticket, Verdict::HandBack)]).await.unwrap();
    sleep(seconds(2)).await;
    assert_eq!(queue.counts().await, [0; 4]);
}
