//! Each log and queue, used as well as we know how.

mod nats;
mod ours;
mod postgres;
mod redis;

use std::ops::Range;

use anyhow::Result;
use async_trait::async_trait;
use thalweg::wire::StreamEvent;

pub(crate) use self::{ours::Ours, postgres::Plain, redis::Streams};
use crate::race::{Role, Setup, note_missing};

#[async_trait]
pub(crate) trait System: Send + Sync {
    fn name(&self) -> String;

    fn role(&self) -> Role {
        Role::Peer
    }

    /// Begins again with an empty log and an empty queue.
    async fn clear(&self) -> Result<()>;

    async fn publisher(&self) -> Result<Box<dyn Publisher>>;

    /// How many events the log has.
    async fn events(&self) -> Result<usize>;

    /// Shows `visit` every event of the stream `gauges/0`, in order.
    async fn replay(&self, visit: &mut (dyn FnMut(StreamEvent) + Send)) -> Result<()>;

    /// Queues the payloads with these numbers.
    async fn push(&self, payloads: Range<usize>) -> Result<()>;

    /// Receives and acknowledges so many units, a hundred at a time, and returns the bytes of their
    /// bodies once the last acknowledgement is confirmed.
    async fn work(&self, units: usize) -> Result<usize>;

    /// How many units are not done.
    async fn backlog(&self) -> Result<usize>;
}

#[async_trait]
pub(crate) trait Publisher: Send {
    /// Returns once the payloads with these numbers are confirmed.
    async fn publish(&mut self, stream: &str, payloads: Range<usize>) -> Result<()>;
}

/// Thalweg on a file, and the peers that are installed, each newly started.
pub(crate) async fn all(setup: &Setup) -> Result<Vec<Box<dyn System>>> {
    let mut systems: Vec<Box<dyn System>> = vec![Box::new(Ours::on_a_file())];
    if setup.has_peers {
        let mut add = |system: Option<Box<dyn System>>, name, package| match system {
            Some(system) => systems.push(system),
            None => note_missing(name, &format!("on Debian, install {package}")),
        };
        add(Streams::start(false).await?.map(|peer| Box::new(peer) as _), "Redis", "redis-server");
        add(Plain::start().await?.map(|peer| Box::new(peer) as _), "PostgreSQL", "postgresql");
        add(nats::JetStream::start().await?.map(|peer| Box::new(peer) as _), "NATS", "nats-server");
    }
    Ok(systems)
}
