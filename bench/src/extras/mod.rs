//! Figures that have no peer.

mod chart;
mod growth;
pub(crate) mod idle;
mod jobs;
mod latency;
pub(crate) mod unrelated;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use tempfile::TempDir;
use thalweg::{
    derive::Deriving,
    ingest::{
        Amendment, Derivation, Operation, Pass, Payload, Reading, Span, Stat, SubmitOptions, Target,
    },
    log::{Batch, Event, Log, LogExt, Start},
    sqlite::{self, SqliteStore},
};

pub(crate) use self::latency::be_follower;
use crate::{
    data::{minute, write_csv},
    ingest::ingest,
    payload::payload,
    race::{Race, Role, Setup, short},
};

pub(crate) async fn report(setup: &Setup) -> Result<()> {
    println!("\n| Measure | Figure |\n|---|---|");
    latency::report(setup).await?;
    singly_published(setup).await?;
    jobs::report(setup).await?;
    disk(setup).await?;
    one_day(setup, false).await?;
    one_day(setup, true).await?;
    chart::report(setup).await?;
    growth::report(setup)
}

fn store_in(folder: &TempDir) -> std::path::PathBuf {
    folder.path().join("store.db")
}

/// Each event is a chunk of its own. They are written without syncing, which changes no byte.
async fn singly_published(setup: &Setup) -> Result<()> {
    let (folder, events) = (TempDir::new()?, 200_000 / setup.shrink);
    let store = sqlite::Options::new().sync(false).open(store_in(&folder))?;
    for n in 0..events {
        store.publish_event(Event::from_json(format!("gauges/{}", n % 10), payload(n))?).await?;
    }
    let mut race = Race::default();
    race.enter("Thalweg", Role::Ours, || async {
        let (began, all) =
            (Instant::now(), store.follow("gauges/*".parse()?, Start::Oldest).take(events));
        let in_order = all
            .try_fold(0, async |seen, event| Ok(seen + i64::from(event.offset == seen + 1)))
            .await?;
        ensure!(in_order == events as i64, "events are out of order");
        Ok(began.elapsed())
    });
    let rate = race.run(events, setup).await?.ours().context("it ran")?;
    println!(
        "| Replay of events published singly to ten streams in turn | {} a second |",
        short(rate)
    );
    drop(store);
    println!("| Disk for such an event | {} bytes |", bytes_each(&store_in(&folder), events)?);
    Ok(())
}

fn bytes_each(closed_store: &Path, items: usize) -> Result<u64> {
    Ok(closed_store.metadata()?.len() / items as u64)
}

async fn disk(setup: &Setup) -> Result<()> {
    let (folder, items) = (TempDir::new()?, 1_000_000 / setup.shrink);
    let store = SqliteStore::open(store_in(&folder))?;
    for first in (0..items).step_by(1000) {
        let mut batch = Batch::new();
        (first..first + 1000)
            .try_for_each(|n| batch.push(Event::from_json("gauges", payload(n))?).map(drop))?;
        store.append(batch).await?;
    }
    drop(store);
    println!(
        "| Disk for an event in a batch of 1,000 | {} bytes |",
        bytes_each(&store_in(&folder), items)?
    );

    let (store, file) = (folder.path().join("readings.db"), folder.path().join("file.csv"));
    write_csv(&file, items, false)?;
    ingest(&thalweg::open(&store.display().to_string()).await?, &file).await?;
    println!(
        "| Disk for a reading, with its change event | {} bytes |",
        bytes_each(&store, items)?
    );
    Ok(())
}

/// A pass that changes a day of readings in the middle of a series, and with `is_derived` its daily mean.
async fn one_day(setup: &Setup, is_derived: bool) -> Result<()> {
    let pass = |minutes: std::ops::Range<usize>, value: f64| {
        let window = Span::new(minute(minutes.start), minute(minutes.end));
        let readings = minutes.map(|n| Reading::new(minute(n), value)).collect();
        Pass::whole("logger", window).with(Payload::within("logger/s", window, readings))
    };
    let mut options = SubmitOptions::default();
    options.guard.guard_values = Some(false);
    let (mut series, mut times) = (Vec::new(), [const { Vec::new() }; 2]);
    for length in [10_000, 10_000_000 / setup.shrink] {
        let folder = TempDir::new()?;
        let target = Deriving::new(SqliteStore::open(store_in(&folder))?);
        target.submit(&pass(0..length, 0.0)).await?;
        if is_derived {
            let mut daily = Derivation::default();
            daily.from = Some("logger/s".parse()?);
            (daily.every, daily.stat) = (Some("1d".into()), Some(Stat::Mean));
            target.amend(&Amendment::new("daily", Operation::Derive(daily)), &options).await?;
        }
        series.push((target, length / 2, folder));
    }
    for round in 1..=4 * setup.runs + 1 {
        for ((target, middle, _), times) in series.iter().zip(&mut times) {
            let (day, began) = (pass(*middle..middle + 1440, round as f64), Instant::now());
            let report = target.submit_with(&day, &options).await?;
            times.push(began.elapsed());
            ensure!(report.counts.changed == 1440, "the day did not change");
            let means = target.passes("daily", round as u64, 9).await?.len();
            ensure!(means == usize::from(is_derived), "the mean did not follow");
        }
    }
    let [small, large] = times.map(|times| percentile(times, 50));
    let long = short((10_000_000 / setup.shrink) as f64);
    let what = match is_derived {
        true => "The same, until its daily mean is right too".to_owned(),
        false => format!("Changing one day of a series of 10,000 readings, and of {long}"),
    };
    println!("| {what} | {small:.1?}, {large:.1?} |");
    Ok(())
}

fn percentile(mut times: Vec<Duration>, percent: usize) -> Duration {
    times.sort();
    times[times.len() * percent / 100]
}
