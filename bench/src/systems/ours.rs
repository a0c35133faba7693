//! Thalweg, through its public API and with its defaults.

use std::{ops::Range, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use tempfile::TempDir;
use thalweg::{
    Database,
    feed::{Claim, Depth, Unit, Verdict},
    log::{Batch, Event, Log, LogExt, Pattern, Start, StreamEvent},
};
use tokio::sync::Mutex;

use super::{Publisher, System};
use crate::{payload::payload, race::Role};

pub(crate) struct Ours<'a> {
    /// The URL of an empty store, given a folder that it may use.
    new_store: Box<dyn Fn(&TempDir) -> String + Send + Sync + 'a>,
    current: Mutex<Option<(Database, TempDir)>>,
}

impl<'a> Ours<'a> {
    pub(crate) fn on_a_file() -> Self {
        Self::on(|folder| folder.path().join("store.db").display().to_string())
    }

    pub(crate) fn on(new_store: impl Fn(&TempDir) -> String + Send + Sync + 'a) -> Self {
        Self { new_store: Box::new(new_store), current: Mutex::default() }
    }

    async fn database(&self) -> Result<Database> {
        Ok(self.current.lock().await.as_ref().context("no store is open")?.0.clone())
    }
}

#[async_trait]
impl System for Ours<'_> {
    fn name(&self) -> String {
        "Thalweg".to_owned()
    }

    fn role(&self) -> Role {
        Role::Ours
    }

    async fn clear(&self) -> Result<()> {
        let folder = TempDir::new()?;
        *self.current.lock().await =
            Some((thalweg::open(&(self.new_store)(&folder)).await?, folder));
        Ok(())
    }

    async fn publisher(&self) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(self.database().await?.log()))
    }

    async fn events(&self) -> Result<usize> {
        let streams = self.database().await?.log().streams(&Pattern::all()).await?;
        Ok(streams.iter().map(|stream| stream.events as usize).sum())
    }

    async fn replay(&self, visit: &mut (dyn FnMut(StreamEvent) + Send)) -> Result<()> {
        let log = self.database().await?.log();
        let mut events =
            log.follow("gauges/0".parse()?, Start::Oldest).take(log.head().await? as usize);
        while let Some(event) = events.try_next().await? {
            visit(event);
        }
        Ok(())
    }

    async fn push(&self, payloads: Range<usize>) -> Result<()> {
        let units = payloads.map(|n| Unit::new("unit", payload(n).into()).into()).collect();
        Ok(self.database().await?.queue().push("jobs", units).await.map(drop)?)
    }

    async fn work(&self, units: usize) -> Result<usize> {
        let (queue, mut bytes) = (self.database().await?.queue(), 0);
        for _ in 0..units / 100 {
            let leases =
                queue.claim("jobs", Claim::new(100, Duration::from_secs(30), 10)).await?.leases;
            bytes += leases.iter().map(|lease| lease.unit.body.len()).sum::<usize>();
            queue
                .settle("jobs", leases.iter().map(|lease| (lease.ticket, Verdict::Done)).collect())
                .await?;
        }
        Ok(bytes)
    }

    async fn backlog(&self) -> Result<usize> {
        let Depth { ready, delayed, in_flight, dead, .. } =
            self.database().await?.queue().depth("jobs").await?;
        Ok((ready + delayed + in_flight + dead) as usize)
    }
}

#[async_trait]
impl Publisher for Arc<dyn Log> {
    async fn publish(&mut self, stream: &str, payloads: Range<usize>) -> Result<()> {
        let mut batch = Batch::new();
        for n in payloads {
            batch.push(Event::from_json(stream, payload(n))?)?;
        }
        Ok(self.append(batch).await.map(drop)?)
    }
}
