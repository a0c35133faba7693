//! How many typed jobs a worker gets through, if they do nothing.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use thalweg::{
    feed::{FeedSection, Job, Pipeline, Push, Queue, job_fn},
    sqlite::SqliteStore,
};

use super::store_in;
use crate::race::{Race, Role, Setup, short};

pub(super) async fn report(setup: &Setup) -> Result<()> {
    let [usual, ahead] = [rate(setup, 0).await?, rate(setup, 200).await?].map(short);
    println!(
        "| Typed jobs that do nothing, by default and with a `prefetch` of 200 | {usual}, {ahead} a second |"
    );
    Ok(())
}

async fn rate(setup: &Setup, prefetch: usize) -> Result<f64> {
    let jobs = 20_000 / setup.shrink;
    let mut race = Race::default();
    race.enter("Thalweg", Role::Ours, || async {
        let folder = TempDir::new()?;
        let store = SqliteStore::open(store_in(&folder))?;
        store.push("jobs", vec![Push::json("job", &1)?; jobs]).await?;
        let mut section = FeedSection::new("sqlite");
        section.prefetch = prefetch;
        let pipeline = Pipeline::serve("bench", section, job_fn((), async |_: Job<u8>, ()| Ok(())));
        let feed = pipeline.pump(store, "jobs")?;
        let began = Instant::now();
        let summary = pipeline.until_empty().run(feed, std::future::pending()).await?;
        ensure!(summary.done == jobs as u64, "not every job was done");
        Ok(began.elapsed())
    });
    race.run(jobs, setup).await?.ours().context("it ran")
}
