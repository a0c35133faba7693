//! What a thing costs beside one, and beside many, of something that it has nothing to do with.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use tempfile::TempDir;
use thalweg::{
    feed::{Claim, Push, Queue, Unit, Verdict},
    log::{Batch, Event, Log, LogExt, Pattern, Start},
    routes::{Route, Routes, StoreRoutes},
    sqlite::{self, SqliteStore},
    store::{Commit, Store},
    sync::{Catchup, Server, Subscription, Table},
};
use tokio::{task::JoinSet, time::sleep};

use super::{latency::cpu_time, percentile, store_in};
use crate::race::{Setup, short};

/// A store that does not sync, since that would hide all else, and what runs on it.
struct Scene {
    tasks: JoinSet<()>,
    store: SqliteStore,
    shrink: usize,
    _folder: TempDir,
}

pub(crate) async fn report(setup: &Setup) -> Result<()> {
    println!("\n| Cost | Beside | One | Many |\n|---|---|---|---|");
    row(setup, "CPU for an event that no route matches", 1000, "routes", async |scene, routes| {
        scene.run_routes(routes, |n| Pattern::exact(&format!("routed/{n}"))).await?;
        scene.cpu_per_change().await
    })
    .await?;
    let cost = "CPU for a change that no replica has";
    row(setup, cost, 1000, "waiting replicas", async |scene, replicas| {
        scene.keep_replicas_waiting(replicas).await?;
        scene.cpu_per_change().await
    })
    .await?;
    let cost = "A consumer's start, first event and commit";
    row(setup, cost, 100_000, "streams", async |scene, streams| {
        scene.fill(streams).await?;
        scene.time_to_consume().await
    })
    .await?;
    let cost = "Pushing, claiming and finishing a unit with a key";
    row(setup, cost, 1_000_000, "units behind another key", async |scene, units| {
        scene.time_to_work(units).await
    })
    .await?;
    row(setup, "CPU of an idle route, each second", 100_000, "streams", async |scene, streams| {
        scene.fill(streams).await?;
        scene.run_routes(1, |_| Ok(Pattern::all())).await?;
        let seconds = 5;
        let rest = sleep(Duration::from_secs(seconds.into()) / scene.shrink as u32);
        Ok(cpu_of(rest).await?.0 / seconds)
    })
    .await
}

async fn row(
    setup: &Setup,
    cost: &str,
    many: usize,
    things: &str,
    measure: impl AsyncFn(&mut Scene, usize) -> Result<Duration>,
) -> Result<()> {
    let many = many / setup.shrink;
    let beside_one = measure(&mut Scene::new(setup)?, 1).await?;
    let beside_many = measure(&mut Scene::new(setup)?, many).await?;
    let many = short(many as f64);
    println!("| {cost} | {many} {things} | {beside_one:.0?} | {beside_many:.0?} |");
    Ok(())
}

/// The processor time that this whole process takes until `work` is done.
pub(super) async fn cpu_of<T>(work: impl Future<Output = T>) -> Result<(Duration, T)> {
    let so_far = || cpu_time(std::process::id()).context("the processor's time is not known");
    let before = so_far()?;
    let outcome = work.await;
    Ok((so_far()?.saturating_sub(before), outcome))
}

impl Scene {
    fn new(setup: &Setup) -> Result<Self> {
        let folder = TempDir::new()?;
        let store = sqlite::Options::new().sync(false).open(store_in(&folder))?;
        Ok(Self { tasks: JoinSet::new(), store, shrink: setup.shrink, _folder: folder })
    }

    async fn fill(&self, streams: usize) -> Result<()> {
        let mut batch = Batch::new();
        for n in 0..streams {
            batch.push(Event::new(format!("s/{n}"), &0)?)?;
        }
        Ok(self.store.append(batch).await.map(drop)?)
    }

    /// Lets what has just been started come to rest.
    async fn settle(&self) {
        sleep(Duration::from_secs(3) / self.shrink as u32).await;
    }

    async fn run_routes(
        &mut self,
        count: usize,
        pattern: impl Fn(usize) -> Result<Pattern, thalweg::wire::Error>,
    ) -> Result<()> {
        let routes = StoreRoutes::new(self.store.clone(), self.store.clone());
        let start = Start::After(self.store.head().await?);
        for n in 0..count {
            routes.add(Route::new(n.to_string(), pattern(n)?, "jobs"), start).await?;
        }
        let router = routes.router(Pattern::all());
        self.tasks.spawn(async move {
            router.run(std::future::pending(), |error| eprintln!("{error}")).await;
        });
        self.settle().await;
        Ok(())
    }

    async fn keep_replicas_waiting(&mut self, count: usize) -> Result<()> {
        let server = Server::open_to_all(self.store.clone());
        for n in 0..count {
            let scopes = vec![Pattern::exact(&format!("pulled/{n}"))?];
            let mut subscriptions = [Subscription::new("s", "t", scopes)];
            let mut catchup = Catchup::default();
            let mut request = catchup.request(&subscriptions).context("it is active")?;
            while !catchup.is_caught_up(&subscriptions) {
                catchup.apply(&mut subscriptions, &request, server.pull("", &request).await?)?;
                request = catchup.request(&subscriptions).context("it is active")?;
            }
            request.wait_ms = 60_000;
            let server = server.clone();
            self.tasks.spawn(async move { _ = server.pull("", &request).await });
        }
        self.settle().await;
        Ok(())
    }

    /// Each change comes on its own, as from a logger, and the figure includes committing it.
    async fn cpu_per_change(&self) -> Result<Duration> {
        let changes = 1000 / self.shrink as u32;
        let changing = async {
            for n in 0..changes {
                let mut commit = Commit::new();
                Table::new("t").put(&mut commit, "elsewhere", "k", &n)?;
                self.store.commit(commit).await?;
                sleep(Duration::from_millis(5)).await;
            }
            anyhow::Ok(())
        };
        let (cpu, changed) = cpu_of(changing).await?;
        changed.map(|()| cpu / changes)
    }

    async fn time_to_work(&self, blocked: usize) -> Result<Duration> {
        let keyed = |key| Push::from(Unit::new("unit", Vec::new())).key(key);
        let claim = Claim::new(8, Duration::from_hours(1), 9);
        self.store.push("jobs", vec![keyed("stuck"); 1 + blocked]).await?;
        self.store.claim("jobs", claim).await?;
        let mut times = Vec::new();
        for _ in 0..201 {
            let began = Instant::now();
            self.store.push("jobs", vec![keyed("free")]).await?;
            let lease = self.store.claim("jobs", claim).await?.leases.pop().context("none came")?;
            self.store.settle("jobs", vec![(lease.ticket, Verdict::Done)]).await?;
            times.push(began.elapsed());
        }
        Ok(percentile(times, 50))
    }

    async fn time_to_consume(&self) -> Result<Duration> {
        let start = Start::After(self.store.head().await?);
        self.store.consumer_from("c", Pattern::all(), start).await?;
        let mut times = Vec::new();
        for n in 0..21 {
            self.store.publish("s/0", &n).await?;
            let began = Instant::now();
            let consumer = self.store.consumer("c", Pattern::all()).await?;
            let event = consumer.follow().await?.try_next().await?.context("it ended")?;
            consumer.commit(event.offset).await?;
            times.push(began.elapsed());
        }
        Ok(percentile(times, 50))
    }
}
