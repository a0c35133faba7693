//! Schedules and notices, over days of paused time.
#![cfg(test)]

use std::{
    io::Write,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use proptest::prelude::*;
use thalweg_ingest::{
    Amendment, Correction, Health, Notice, NoticeKind, Operation, Pattern, Query, Readings, Span,
    StoreTarget, SubmitOptions, Target,
};
use thalweg_log::{Log, Read};
use thalweg_sources::*;
use thalweg_store::MemoryStore;
use tokio::{
    sync::Semaphore,
    task::JoinHandle,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

/// A store, and a clock that begins on 1 April 2026.
#[derive(Clone)]
struct World {
    store: MemoryStore,
    began: Instant,
}

struct Running(CancellationToken, JoinHandle<()>);

impl Running {
    async fn stop(self) {
        self.0.cancel();
        self.1.await.unwrap();
    }
}

impl World {
    fn new() -> Self {
        Self { store: MemoryStore::new(), began: Instant::now() }
    }

    fn clock(&self) -> impl Fn() -> SystemTime + use<> {
        let (start, began) = ("2026-04-01T00:00:00Z".parse::<DateTime<Utc>>().unwrap(), self.began);
        move || SystemTime::from(start) + began.elapsed()
    }

    fn target(&self) -> StoreTarget<MemoryStore> {
        StoreTarget::new(self.store.clone()).clock(self.clock())
    }

    fn run(&self, sources: Vec<Box<dyn Source>>) -> Running {
        let scheduler = Scheduler::new(self.store.clone(), Arc::new(Semaphore::new(2)));
        let scheduler =
            scheduler.through(Arc::new(self.target())).clock(self.clock()).named("test");
        let stop = CancellationToken::new();
        Running(stop.clone(), tokio::spawn(scheduler.run(sources, stop)))
    }

    async fn health(&self) -> Vec<Health> {
        health(self.store.clone(), &Pattern::all(), self.clock()().into()).await.unwrap()
    }

    /// Each as its source and kind, with a `-` before what has ended.
    async fn notices(&self) -> Vec<String> {
        let page = self.store.read(Read::new("notice/*".parse().unwrap())).await.unwrap();
        let in_words = |Notice { source, kind, ended, .. }| match kind {
            NoticeKind::Recovered => {
                ended.iter().fold(source, |words, kind| format!("{words} -{kind}"))
            }
            _ => format!("{source} {kind}"),
        };
        page.events.into_iter().map(|event| in_words(event.payload_as().unwrap())).collect()
    }

    async fn values(&self, series: &str) -> Vec<f64> {
        let page = self.target().readings(&Query::new(series)).await.unwrap();
        page.versions.iter().map(|version| version.reading.value).collect()
    }
}

type Answer = Box<dyn Fn(Span) -> Result<String, FetchError> + Send>;

struct Agency {
    answer: Mutex<Answer>,
    takes: Mutex<Duration>,
    asked: Mutex<Vec<(Instant, Span)>>,
}

/// A file with these values, a day apart from 10 March on.
fn rows(values: &[u32]) -> String {
    let lines = values.iter().zip(10..).map(|(value, day)| format!("2026-03-{day},{value}\n"));
    format!("time,v\n{}", lines.collect::<String>())
}

impl Agency {
    fn new() -> Arc<Self> {
        let answer: Answer = Box::new(|_| Ok(rows(&[1, 2])));
        Arc::new(Self { answer: answer.into(), takes: Mutex::default(), asked: Mutex::default() })
    }

    fn answers(&self, answer: Result<String, FetchError>) {
        *self.answer.lock() = Box::new(move |_| answer.clone());
    }

    fn source(self: &Arc<Self>, name: &str, set: impl Fn(&mut PollOptions)) -> Box<dyn Source> {
        let mut options = PollOptions::default();
        set(&mut options);
        Box::new(Polled::new(name, self.clone(), options).unwrap())
    }

    /// The minutes from each request to the next, since this was last called.
    fn gaps(&self) -> Vec<f64> {
        let asked = std::mem::take(&mut *self.asked.lock());
        asked.windows(2).map(|pair| (pair[1].0 - pair[0].0).as_secs_f64() / 60.0).collect()
    }
}

#[async_trait]
impl Fetch for Agency {
    async fn fetch(&self, request: &Request, reply: &mut Reply) -> Result<(), FetchError> {
        self.asked.lock().push((Instant::now(), request.window));
        let (answer, takes) = (self.answer.lock()(request.window), *self.takes.lock());
        sleep(takes).await;
        Ok(reply.write_all(answer?.as_bytes())?)
    }

    fn label(&self) -> String {
        "agency".into()
    }

    fn definition(&self) -> String {
        String::new()
    }

    fn takes_window(&self) -> bool {
        true
    }

    fn mask(&self, text: &str) -> String {
        text.into()
    }
}

#[tokio::test(start_paused = true)]
async fn of_several_schedulers_one_takes_each_poll_and_a_restart_adds_none() {
    let (world, agency) = (World::new(), Agency::new());
    *agency.takes.lock() = 2 * MINUTE;
    let start = || world.run(vec![agency.source("weir", |_| {})]);
    let [one, _two, _three] = [start(), start(), start()];
    sleep(20 * MINUTE).await;
    one.stop().await;
    let _four = start();
    sleep(45 * MINUTE).await;
    assert_eq!(agency.gaps().iter().map(|gap| gap.round()).collect::<Vec<_>>(), [15.0; 4]);
    let [Health { last_attempt, next_poll, .. }] = world.health().await[..] else { panic!() };
    assert_eq!(
        format!("{last_attempt:?} {next_poll:?}"),
        "Some(2026-04-01T01:00:00Z) Some(2026-04-01T01:15:00Z)"
    );
}

#[tokio::test(start_paused = true)]
async fn a_poll_whose_scheduler_is_killed_or_stopped_is_taken_by_another() {
    let (world, agency) = (World::new(), Agency::new());
    *agency.takes.lock() = 5 * MINUTE;
    let start = || world.run(vec![agency.source("weir", |_| {})]);
    let killed = start();
    sleep(MINUTE).await;
    let stopped = start();
    killed.1.abort();
    sleep(MINUTE).await;
    let _last = start();
    stopped.stop().await;
    sleep(6 * MINUTE).await;
    let [after_kill, after_stop] = agency.gaps()[..] else { panic!() };
    assert!(after_kill <= 1.6 && after_kill + after_stop <= 2.1);
    assert_eq!((world.values("weir/v").await, world.notices().await), (vec![1.0, 2.0], vec![]));
}

#[tokio::test(start_paused = true)]
async fn sources_that_hang_or_fail_delay_no_other() {
    let (world, good, slow, broken) = (World::new(), Agency::new(), Agency::new(), Agency::new());
    *slow.takes.lock() = DAY;
    broken.answers(Err(FetchError::transient("down")));
    let others = (0..20).map(|n| [&slow, &broken][n % 2].source(&format!("other {n}"), |_| {}));
    let each_minute = good.source("weir", |options| options.every = "* * * * *".parse().unwrap());
    let _running = world.run(others.chain([each_minute]).collect());
    sleep(30 * MINUTE + MINUTE / 2).await;
    let gaps = good.gaps();
    assert!(gaps.len() == 30 && gaps.iter().all(|gap| (0.98..1.02).contains(gap)), "{gaps:?}");
    assert_eq!(
        world.health().await.iter().filter(|health| health.is(NoticeKind::Failed)).count(),
        20
    );
}

#[tokio::test(start_paused = true)]
async fn a_failing_source_is_asked_ever_less_often_and_told_of_once() {
    let (world, agency) = (World::new(), Agency::new());
    agency.answers(Err(FetchError::transient("down")));
    let running = world.run(vec![agency.source("weir", |_| {})]);
    sleep(6 * HOUR).await;
    let gaps = agency.gaps();
    let least = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0, 60.0];
    assert!(
        gaps.len() >= 8
            && gaps.iter().zip(least).all(|(gap, least)| (least..least * 1.51).contains(gap)),
        "{gaps:?}"
    );
    assert!(gaps.iter().zip(least).any(|(gap, least)| *gap > least * 1.02), "no jitter: {gaps:?}");

    running.stop().await;
    let _running = world.run(vec![agency.source("weir", |_| {})]);
    sleep(MINUTE).await;
    assert_eq!(agency.asked.lock().len(), 1);
    agency.answers(Ok(rows(&[1])));
    sleep(2 * HOUR).await;
    assert_eq!(world.notices().await, ["weir failed", "weir -failed"]);

    // What needs mending is not tried more often than usual.
    agency.answers(Err(FetchError::permanent("wrong password")));
    agency.gaps();
    sleep(HOUR).await;
    assert!(agency.gaps().iter().all(|gap| *gap > 14.9));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_asks_to_be_left_alone_is_even_after_a_restart() {
    let (world, agency) = (World::new(), Agency::new());
    let mut busy = FetchError::transient("busy");
    busy.retry_after = Some(3 * HOUR);
    agency.answers(Err(busy));
    for _ in 0..4 {
        let running = world.run(vec![agency.source("weir", |_| {})]);
        sleep(HOUR).await;
        running.stop().await;
    }
    assert_eq!(agency.gaps().iter().map(|gap| gap.round()).collect::<Vec<_>>(), [180.0]);
}

#[tokio::test(start_paused = true)]
async fn polls_look_back_sweeps_ask_for_all_and_a_gap_is_made_up() {
    let (world, agency) = (World::new(), Agency::new());
    let start = || {
        world.run(vec![agency.source("weir", |options| {
            options.every = "1d".parse().unwrap();
            options.lookback = 2 * DAY;
            options.sweep = Some(20 * DAY);
        })])
    };
    let days_asked = || {
        let asked = std::mem::take(&mut *agency.asked.lock());
        asked.iter().map(|(_, span)| (span.to - span.from).num_days()).collect::<Vec<_>>()
    };
    let running = start();
    sleep(DAY + HOUR).await;
    running.stop().await;
    sleep(16 * DAY).await;
    let _running = start();
    sleep(4 * DAY + MINUTE).await;
    // The sweep of 21 April goes back to the first reading, of 10 March.
    assert_eq!(days_asked(), [2, 2, 18, 2, 2, 42, 2]);

    *agency.answer.lock() = Box::new(|span| match (span.to - span.from).num_days() {
        ..30 => Ok(rows(&[1, 2, 3])),
        _ => Err(FetchError::permanent("too long a period")),
    });
    sleep(20 * DAY).await;
    assert!(days_asked().ends_with(&[2, 62, 2, 63, 2]));
    assert_eq!(world.health().await[0].troubles[0].message, "its full sweep: too long a period");
    agency.answers(Ok(rows(&[1, 2, 3])));
    sleep(2 * DAY).await;
    assert_eq!(
        (days_asked(), world.notices().await),
        (vec![64, 2], vec!["weir failed".into(), "weir -failed".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_source_that_brings_nothing_new_goes_silent_with_or_without_a_scheduler() {
    let (world, agency) = (World::new(), Agency::new());
    let source = || {
        agency.source("weir", |options| {
            options.every = "50m".parse().unwrap();
            options.expect_every = Some(HOUR);
        })
    };
    let running = world.run(vec![source()]);
    sleep(MINUTE).await;
    agency.answers(Ok(rows(&[1, 3])));
    sleep(58 * MINUTE).await;
    assert_eq!(world.notices().await, [""; 0]);
    sleep(2 * MINUTE).await;
    assert_eq!(world.notices().await, ["weir silent"]);

    agency.answers(Err(FetchError::permanent("down")));
    sleep(HOUR).await;
    agency.answers(Ok(rows(&[1, 3, 4])));
    sleep(HOUR).await;
    assert_eq!(world.notices().await, ["weir silent", "weir failed", "weir -failed -silent"]);
    running.stop().await;
    assert_eq!(world.health().await[0].troubles, []);
    sleep(HOUR).await;
    assert!(world.health().await[0].is(NoticeKind::Silent));

    let _without_it = world.run(Vec::new());
    sleep(MINUTE).await;
    assert_eq!(
        (world.health().await[0].troubles.len(), world.health().await[0].next_poll),
        (0, None)
    );
}

#[tokio::test(start_paused = true)]
async fn refusals_and_contests_are_told_of_when_they_begin_and_end_whoever_sends_the_pass() {
    let world = World::new();
    let target = world.target();
    let send = async |text: String| {
        let mut options = FileOptions::default();
        options.set("window", "all").unwrap();
        ingest_file(&target, File::new("weir.csv", text.as_bytes()), &options).await.unwrap();
    };
    let amend = async |operation| {
        target.amend(&Amendment::new("weir", operation), &SubmitOptions::default()).await.unwrap()
    };
    let good = |last| rows(&[1, 2, 3, 4, 5, 6, 7, 8, last]);
    for text in [good(9), rows(&[1]), rows(&[1]), rows(&[1, 2])] {
        send(text).await;
    }
    assert_eq!(world.notices().await, ["weir refused"]);

    let last = "2026-03-18T00:00:00Z".parse().unwrap();
    let mut fix = Correction::new("weir/v", Span::covering(last, last), "a spike");
    fix.value = Some(8.5);
    amend(Operation::Correct(vec![fix])).await;
    send(good(10)).await;
    send(good(11)).await;
    amend(Operation::Keep(vec!["weir:1".into()])).await;
    assert_eq!(world.notices().await[1..], ["weir contested", "weir -refused", "weir -contested"]);
}

fn write(folder: &Path, name: &str, text: &str) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

#[tokio::test(start_paused = true)]
async fn each_station_of_a_folder_is_a_source_with_notices_of_its_own() {
    let (world, folder) = (World::new(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    let start = || {
        let mut watch = Watch::new(folder, "stations/{source}/*.dat").unwrap();
        watch.expect_every = Some(10 * MINUTE);
        world.run(Folder::of_each(vec![watch]))
    };
    write(folder, "stations/weir/A.DAT", &rows(&[1]));
    write(folder, "stations/weir/~$A.dat", "locked");
    write(folder, "stations/.trash/a.dat", &rows(&[9]));
    write(folder, "stations/lock/a.dat", &rows(&[2]));
    let running = start();
    // A broken file that grows, and a restart, are no news.
    for rows in 1..4 {
        write(folder, "stations/lock/b.dat", &format!("time,v\n{}", "01/02/2026,1\n".repeat(rows)));
        sleep(MINUTE).await;
    }
    running.stop().await;
    let running = start();
    sleep(MINUTE).await;
    assert_eq!(
        (world.values("weir/v").await, world.values("lock/v").await),
        (vec![1.0], vec![2.0])
    );
    assert_eq!(world.notices().await, ["lock failed"]);

    write(folder, "stations/lock/b.dat", &rows(&[2, 3]));
    std::fs::remove_dir_all(folder.join("stations/weir")).unwrap();
    sleep(8 * MINUTE).await;
    assert_eq!(world.notices().await, ["lock failed", "lock -failed", "weir silent"]);

    // One that has been told of, and has no file left, is no longer expected after a restart.
    running.stop().await;
    let _running = start();
    sleep(MINUTE).await;
    let health = world.health().await;
    assert_eq!(
        health.iter().map(|one| (&*one.source, one.troubles.len())).collect::<Vec<_>>(),
        [("lock", 0), ("weir", 0)]
    );
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Break,
    Revise(u32),
    Start,
    Stop,
    Kill,
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn notices_alternate_and_the_store_converges_whatever_becomes_of_the_schedulers(
        steps in prop::collection::vec(
            (
                prop_oneof![Just(Step::Break), (1..99_u32).prop_map(Step::Revise), Just(Step::Start), Just(Step::Stop), Just(Step::Kill)],
                0..200_u64,
                0..50_u64,
            ),
            1..25,
        ),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let (values, notices) = runtime.block_on(async {
            let (world, agency) = (World::new(), Agency::new());
            let start = || world.run(vec![agency.source("weir", |options| options.every = "1m".parse().unwrap())]);
            let mut running = vec![start()];
            for (step, rest, takes) in steps {
                *agency.takes.lock() = Duration::from_secs(takes);
                match step {
                    Step::Break => agency.answers(Err(FetchError::transient(rest))),
                    Step::Revise(value) => agency.answers(Ok(rows(&[value]))),
                    Step::Start => running.insert(0, start()),
                    Step::Stop => running.pop().iter().for_each(|one| one.0.cancel()),
                    Step::Kill => running.pop().iter().for_each(|one| one.1.abort()),
                }
                sleep(Duration::from_secs(rest)).await;
            }
            agency.answers(Ok(rows(&[100])));
            running.push(start());
            sleep(15 * MINUTE).await;
            (world.values("weir/v").await, world.notices().await)
        });
        prop_assert_eq!(values[0], 100.0);
        prop_assert!(notices.chunks(2).all(|pair| pair == ["weir failed", "weir -failed"]), "{:?}", notices);
    }
}
