//! Typed handlers, sharing a feed, and commits, on a real queue.

use std::sync::{
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    mpsc,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tower::ServiceBuilder;

use crate::*;

/// A queue in tokio's time.
struct Jobs(MemoryQueue);

impl Jobs {
    async fn of(values: impl IntoIterator<Item = u64>) -> Self {
        let jobs = Self(MemoryFeed::new().queue().clone());
        jobs.push(values.into_iter().map(|value| Push::json("job", &value).unwrap())).await;
        jobs
    }

    async fn push(&self, units: impl IntoIterator<Item = Push>) {
        self.0.push("jobs", units.into_iter().collect()).await.unwrap();
    }

    fn work<T: Send + 'static>(&self, pipeline: Pipeline<T>) -> Worker {
        let feed = pipeline.pump(self.0.clone(), "jobs").unwrap();
        Worker::start(pipeline, feed)
    }

    async fn counts(&self) -> [u64; 4] {
        let Depth { ready, delayed, in_flight, dead, .. } = self.0.depth("jobs").await.unwrap();
        [ready, delayed, in_flight, dead]
    }

    async fn dead(&self) -> Vec<(u32, String)> {
        let letters = self.0.dead_letters("jobs", 0, 99).await.unwrap();
        letters.into_iter().map(|letter| (letter.attempts, letter.reason)).collect()
    }
}

type Begun = Arc<Mutex<Vec<(u64, u32)>>>;

/// Each job takes as many seconds as it says.
fn sleeping(section: FeedSection, begun: &Begun) -> Pipeline<()> {
    let handler = |job: Job<u64>, begun: Begun| async move {
        begun.lock().push((job.args, job.attempt));
        sleep(seconds(job.args)).await;
        Ok(())
    };
    Pipeline::serve("test", section, job_fn(begun.clone(), handler))
}

#[tokio::test(start_paused = true)]
async fn a_result_says_what_becomes_of_its_unit_through_any_layers() {
    let jobs = Jobs::of(0..7).await;
    jobs.push([Push::json("text", "seven").unwrap()]).await;
    let handler = |job: Job<u64>, began: Instant| async move {
        match job.args {
            0 => Ok(()),
            1 => Err(std::io::Error::other("no disk").into()),
            2 => Err(Failure::give_up("no such user")),
            3 => Err(Failure::retry_after(
                seconds(100),
                format_args!("at {} s", began.elapsed().as_secs()),
            )),
            4 if began.elapsed() < seconds(50) => Err(Failure::postpone(seconds(1), "not yet")),
            4 => Err(Failure::give_up("too late")),
            5 => panic!("oops"),
            _ => std::future::pending().await,
        }
    };
    let service =
        ServiceBuilder::new().timeout(seconds(5)).service(job_fn(Instant::now(), handler));
    let _worker =
        jobs.work(Pipeline::serve("test", memory(|section| section.attempt_cap = 2), service));
    sleep(seconds(200)).await;
    let expected = [
        (2, "no disk"),
        (1, "no such user"),
        (2, "at 100 s"),
        (1, "too late"),
        (2, "panicked: oops"),
        (2, "request timed out"),
        (
            2,
            "cannot decode the body: invalid type: string \"seven\", expected u64 at line 1 column 7",
        ),
    ];
    assert_eq!(jobs.dead().await, expected.map(|(attempts, reason)| (attempts, reason.to_owned())));
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_is_not_ready_stops_claims() {
    let (jobs, begun) = (Jobs::of(0..20).await, Begun::default());
    let note = |job: Job<u64>, begun: Begun| async move {
        begun.lock().push((job.args, job.attempt));
        Ok(())
    };
    let service =
        ServiceBuilder::new().rate_limit(5, seconds(60)).service(job_fn(begun.clone(), note));
    let _worker = jobs.work(Pipeline::serve("test", memory(|_| {}), service));
    sleep(seconds(1)).await;
    for (left, waiting) in [(14, 1), (9, 1), (4, 1), (0, 0)] {
        assert_eq!(jobs.counts().await, [left, 0, waiting, 0]);
        sleep(seconds(60)).await;
    }
    assert_eq!(*begun.lock(), (0..20).map(|value| (value, 1)).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn an_idle_worker_keeps_no_room_from_those_who_share_its_limit() {
    let (idle, busy) = (Jobs::of([]).await, Jobs::of(0..3).await);
    let service = ServiceBuilder::new()
        .concurrency_limit(1)
        .service(job_fn((), async |_: Job<u64>, ()| Ok(())));
    let _idle = idle.work(Pipeline::serve("idle", memory(|_| {}), service.clone()));
    sleep(seconds(1)).await;
    let _busy = busy.work(Pipeline::serve("busy", memory(|_| {}), service));
    sleep(seconds(1)).await;
    assert_eq!(busy.counts().await, [0; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_waits_for_a_layer_is_not_timed_and_a_stop_hands_it_back() {
    let jobs = Jobs::of(0..3).await;
    let service = ServiceBuilder::new()
        .rate_limit(1, seconds(600))
        .service(job_fn((), async |_: Job<u64>, ()| Ok(())));
    let section = memory(|section| section.handler_timeout = Some(seconds(1)));
    let worker = jobs.work(Pipeline::serve("test", section, service));
    sleep(seconds(601)).await;
    let asked = Instant::now();
    assert_eq!(worker.stop().await, Ok([2, 0, 1, 0]));
    assert!(asked.elapsed() < seconds(1));
}

#[tokio::test(start_paused = true)]
async fn a_worker_holds_only_what_it_runs_so_others_and_priorities_get_their_turn() {
    let (jobs, begun) = (Jobs::of([10; 64]).await, Begun::default());
    let _first = jobs.work(sleeping(memory(|_| {}), &begun));
    sleep(seconds(1)).await;
    assert_eq!(jobs.counts().await, [56, 0, 8, 0]);
    jobs.push([Push::json("urgent", &7).unwrap().priority(1)]).await;
    sleep(seconds(10)).await;
    assert_eq!(begun.lock()[8], (7, 1));
    let _others = [(); 3].map(|()| jobs.work(sleeping(memory(|_| {}), &begun)));
    sleep(seconds(1)).await;
    assert_eq!(jobs.counts().await[2], 32);
}

#[tokio::test(start_paused = true)]
async fn concurrency_is_not_cut_to_the_usual_max_held() {
    let (jobs, begun) = (Jobs::of([10; 600]).await, Begun::default());
    let _worker = jobs.work(sleeping(memory(|section| section.concurrency = 500), &begun));
    sleep(seconds(1)).await;
    assert_eq!(begun.lock().len(), 500);
}

#[tokio::test(start_paused = true)]
async fn a_dead_workers_units_come_back_together_and_only_they_pay() {
    let (jobs, begun) = (Jobs::of([2; 64]).await, Begun::default());
    let doomed = jobs.work(sleeping(memory(|_| {}), &begun));
    sleep(seconds(1)).await;
    doomed.run.abort();
    let _heir = jobs.work(sleeping(memory(|_| {}), &begun));
    // The lease, its grace, and the time of one unit.
    sleep(seconds(30 + 2 + 2)).await;
    assert_eq!(jobs.counts().await, [0; 4]);
    assert_eq!(begun.lock().iter().filter(|(_, attempt)| *attempt > 1).count(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_handler_sees_the_stop_and_the_pump_goes_on_for_others() {
    let jobs = Jobs::of([1]).await;
    let handler = |job: Job<u64>, ()| async move {
        job.stopping().await;
        Err(Failure::postpone(Duration::ZERO, "stopping"))
    };
    let pipeline = Pipeline::serve("test", memory(|_| {}), job_fn((), handler));
    let feed = pipeline.pump(jobs.0.clone(), "jobs").unwrap();
    let began = Instant::now();
    for round in 1..=2 {
        let worker = Worker::start(pipeline.clone(), feed.clone());
        sleep(seconds(1)).await;
        assert_eq!(worker.stop().await, Ok([0, 0, round, 0]));
        feed.publish(Unit::new("more", b"1".to_vec())).await.unwrap();
    }
    assert!(began.elapsed() < seconds(3));
}

#[tokio::test(start_paused = true)]
async fn no_attempt_begins_while_the_job_of_the_last_is_alive_elsewhere() {
    let (jobs, kept) = (Jobs::of([1]).await, Arc::new(Mutex::new(Vec::new())));
    let handler = |job: Job<u64>, kept: Arc<Mutex<Vec<Job<u64>>>>| async move {
        kept.lock().push(job);
        std::future::pending().await
    };
    let section = memory(|section| section.handler_timeout = Some(seconds(1)));
    let worker = jobs.work(Pipeline::serve("test", section, job_fn(kept.clone(), handler)));
    sleep(seconds(300)).await;
    assert!(matches!(&kept.lock()[..], [job] if job.is_stopping()));
    kept.lock().clear();
    sleep(seconds(5)).await;

    let stopping = tokio::spawn(worker.stop());
    sleep(seconds(300)).await;
    assert_eq!((stopping.is_finished(), jobs.counts().await), (false, [0, 0, 1, 0]));
    kept.lock().clear();
    assert_eq!(stopping.await.unwrap(), Ok([0, 2, 0, 0]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_handler_that_blocks_does_not_hold_up_the_runtime() {
    let jobs = Jobs::of([0, 1]).await;
    let (sender, receiver) = mpsc::channel();
    let state = Arc::new((sender, Mutex::new(receiver), AtomicUsize::new(0)));
    // Whichever begins first blocks until the other has run, on a runtime that has one thread for both.
    let handler =
        |_: Job<u64>, state: Arc<(mpsc::Sender<()>, Mutex<mpsc::Receiver<()>>, AtomicUsize)>| async move {
            match state.2.fetch_add(1, SeqCst) {
                0 => Ok(state.1.lock().recv_timeout(seconds(60))?),
                _ => Ok(state.0.send(())?),
            }
        };
    let worker =
        jobs.work(Pipeline::serve("test", memory(|_| {}), job_fn(state, handler)).until_empty());
    let summary = worker.run.await.unwrap().unwrap();
    assert_eq!((summary.done, summary.failed), (2, 0));
}

/// Its sink fails while it `is_down`, refuses the value 13, and hangs at 14.
fn batching(is_down: &Arc<AtomicBool>) -> Pipeline<String> {
    let is_down = is_down.clone();
    let commit = move |values: Vec<String>| {
        let has = |value: &str| values.iter().any(|other| other == value);
        let (fails, hangs) = (is_down.load(SeqCst) || has("13"), has("14"));
        async move {
            sleep(seconds(if hangs { 9999 } else { 0 })).await;
            if fails { Err(Failure::new("refused")) } else { Ok(()) }
        }
    };
    let section = memory(|section| {
        section.attempt_cap = 2;
        section.handler_timeout = Some(seconds(5));
    });
    Pipeline::with_commit(
        "test",
        section,
        async |delivery: Delivery| Ok(String::from_utf8(delivery.unit.body)?),
        commit,
    )
}

#[tokio::test(start_paused = true)]
async fn a_failed_or_hung_commit_buries_only_the_unit_that_causes_it() {
    let (jobs, is_down) = (Jobs::of(0..100).await, Arc::new(AtomicBool::new(true)));
    let _worker = jobs.work(batching(&is_down));
    sleep(seconds(3600)).await;
    assert_eq!(jobs.dead().await, []);
    is_down.store(false, SeqCst);
    sleep(seconds(600)).await;
    assert_eq!(
        jobs.dead().await,
        [(2, "refused".to_owned()), (2, "timed out after 5s".to_owned())]
    );
    assert_eq!(jobs.counts().await, [0, 0, 0, 2]);

    let alone = Jobs::of([13]).await;
    let _worker = alone.work(batching(&is_down));
    sleep(seconds(60)).await;
    assert_eq!(alone.counts().await, [0, 0, 0, 1]);
    alone.push([Push::json("job", &13).unwrap()]).await;
    sleep(seconds(60)).await;
    assert_eq!(alone.counts().await, [0, 0, 0, 2]);
}

#[tokio::test(start_paused = true)]
async fn one_success_in_an_outage_buries_nothing() {
    let (jobs, commits) = (Jobs::of(0..64).await, AtomicUsize::new(0));
    let commit = move |_: Vec<()>| {
        std::future::ready(if commits.fetch_add(1, SeqCst) == 5 {
            Ok(())
        } else {
            Err(Failure::new("down"))
        })
    };
    let _worker =
        jobs.work(Pipeline::with_commit("test", memory(|_| {}), async |_| Ok(()), commit));
    sleep(seconds(3600)).await;
    let [ready, delayed, in_flight, dead] = jobs.counts().await;
    assert_eq!((ready + delayed + in_flight, dead), (63, 0));
}

#[tokio::test]
async fn blocking_work_keeps_its_job_though_it_uses_only_a_part() {
    let jobs = Jobs::of([7]).await;
    let (sender, receiver) = mpsc::channel();
    let handler = |job: Job<u64>, sender: mpsc::Sender<(u64, u32)>| {
        job.blocking(move |job| {
            while job.attempt == 1 && !job.is_stopping() {
                std::thread::yield_now();
            }
            Ok(sender.send((job.args, job.attempt))?)
        })
    };
    let section = memory(|section| {
        section.handler_timeout = Some(Duration::from_millis(200));
        section.backoff = Duration::from_millis(1);
    });
    let worker = jobs.work(Pipeline::serve("test", section, job_fn(sender, handler)).until_empty());
    worker.run.await.unwrap().unwrap();
    assert_eq!(receiver.try_iter().take(2).collect::<Vec<_>>(), [(7, 1), (7, 2)]);
}
