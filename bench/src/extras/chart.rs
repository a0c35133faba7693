//! How long a server takes over the chart of a whole series.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use thalweg::{
    ingest::{Pass, Payload, Reading, Span},
    server::{Config, Server},
};

use super::{percentile, store_in};
use crate::{
    data::minute,
    race::{Setup, short},
};

pub(super) async fn report(setup: &Setup) -> Result<()> {
    let most = 10_000_000 / setup.shrink;
    let (small, large) = (first_reply(10_000, setup).await?, first_reply(most, setup).await?);
    println!(
        "| A server's first chart of 10,000 readings, and of {} | {small:.1?}, {large:.1?} |",
        short(most as f64)
    );
    Ok(())
}

/// Each run has a server of its own, on the store opened afresh.
async fn first_reply(readings: usize, setup: &Setup) -> Result<Duration> {
    let (folder, mut random) = (TempDir::new()?, fastrand::Rng::with_seed(3));
    let url = store_in(&folder).display().to_string();
    let mut payload = Payload::new("logger/s", None, Vec::new());
    payload.readings.extend(
        (0..readings).map(|n| Reading::new(minute(n), f64::from(random.u32(..50_000)) / 100.0)),
    );
    thalweg::open(&url)
        .await?
        .target()
        .submit(&Pass::whole("logger", Span::ALL).with(payload))
        .await?;
    let mut times = Vec::new();
    for _ in 0..setup.runs {
        let database = thalweg::open(&url).await?;
        let server = Server::start(
            database.store().context("it is no store")?,
            database.queue(),
            Config::default(),
        )
        .await?;
        let listener = server.bind("127.0.0.1:0").await?;
        let address = listener.address();
        let asking = tokio::task::spawn_blocking(move || ask(address, readings));
        let (answered, took) = futures::channel::oneshot::channel();
        listener.serve(async move { _ = answered.send(asking.await) }).await;
        times.push(took.await???);
    }
    Ok(percentile(times, 50))
}

fn ask(address: SocketAddr, readings: usize) -> Result<Duration> {
    let (began, mut server, mut reply) =
        (Instant::now(), TcpStream::connect(address)?, String::new());
    let request = format!("GET /v1/chart?series=logger/s HTTP/1.0\r\nHost: {address}\r\n\r\n");
    server.write_all(request.as_bytes())?;
    server.read_to_string(&mut reply)?;
    ensure!(reply.contains(&format!(r#""readings":{readings},"#)), "the chart lacks readings");
    Ok(began.elapsed())
}
