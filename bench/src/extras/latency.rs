//! From a publish to its follower, and what that follower costs while nothing comes.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use futures::TryStreamExt;
use tempfile::TempDir;
use thalweg::{
    log::{LogExt, Start},
    sqlite::SqliteStore,
};

use super::{percentile, store_in};
use crate::race::Setup;

/// Each payload is the time just before its publish, so the sync is included. `null` is the last.
async fn follow(store: &SqliteStore) -> Result<String> {
    let (mut events, mut delays) = (store.follow("pings".parse()?, Start::Oldest), Vec::new());
    while let Some(sent) =
        events.try_next().await?.context("it ended")?.payload_as::<Option<SystemTime>>()?
    {
        delays.push(sent.elapsed()?);
    }
    Ok(format!("{:.0?}, {:.0?}", percentile(delays.clone(), 50), percentile(delays, 99)))
}

pub(crate) async fn be_follower(path: &Path) -> Result<()> {
    let store = SqliteStore::open(path)?;
    println!("ready");
    println!("{}", follow(&store).await?);
    Ok(())
}

async fn ping(store: &SqliteStore, times: usize) -> Result<()> {
    for _ in 0..times {
        tokio::time::sleep(Duration::from_millis(2)).await;
        store.publish("pings", &SystemTime::now()).await?;
    }
    Ok(store.publish("pings", &()).await.map(drop)?)
}

pub(super) async fn report(setup: &Setup) -> Result<()> {
    let (near, far, times) = (TempDir::new()?, TempDir::new()?, 2000 / setup.shrink);
    let store = SqliteStore::open(store_in(&near))?;
    let (within, ()) = tokio::try_join!(follow(&store), ping(&store, times))?;
    println!("| From a publish to its follower, p50 and p99 | {within} |");

    let store = SqliteStore::open(store_in(&far))?;
    let mut child = Command::new(std::env::current_exe()?)
        .arg("--follow")
        .arg(store_in(&far))
        .stdout(Stdio::piped())
        .spawn()?;
    let mut said = BufReader::new(child.stdout.take().context("it is piped")?).lines();
    said.next();
    let quiet = Duration::from_secs(10) / setup.shrink as u32;
    tokio::time::sleep(quiet / 10).await;
    let before = cpu_time(child.id());
    tokio::time::sleep(quiet).await;
    let idle = before
        .zip(cpu_time(child.id()))
        .map(|(before, after)| after.saturating_sub(before).div_duration_f64(quiet));
    ping(&store, times).await?;
    println!("| The same across processes | {} |", said.next().context("the follower died")??);
    child.wait()?;
    println!(
        "| CPU of that process while idle | {} |",
        idle.map_or("not known".into(), |share| format!("{:.3}% of a core", 100.0 * share))
    );
    Ok(())
}

/// With that of threads that have ended.
#[cfg(target_os = "linux")]
pub(super) fn cpu_time(process: u32) -> Option<Duration> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(process as i32));
    Some(clock.ok()?.now().ok()?.into())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn cpu_time(_process: u32) -> Option<Duration> {
    None
}
