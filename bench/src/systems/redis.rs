//! Redis Streams with `appendfsync always`. A batch is one pipeline.

use std::ops::Range;

use anyhow::Result;
use async_trait::async_trait;
use redis::{aio::MultiplexedConnection, cmd, pipe};
use thalweg::wire::StreamEvent;
use thalweg_test_servers::{Folder, Process, find, free_port};

use super::{Publisher, System};
use crate::{payload::payload, race::Role};

/// Each entry's id, and its one field and value.
type Entries = Vec<(String, (Vec<u8>, Vec<u8>))>;

pub(crate) struct Streams {
    client: redis::Client,
    connection: MultiplexedConnection,
    /// Whether publishers share one connection, which then batches for them.
    is_shared: bool,
    _server: (Process, Folder),
}

impl Streams {
    pub(crate) async fn start(is_shared: bool) -> Result<Option<Self>> {
        let Some(program) = find("redis-server") else { return Ok(None) };
        let (folder, port) = (Folder::default(), free_port());
        let settings = "bind 127.0.0.1\nappendonly yes\nappendfsync always\nauto-aof-rewrite-percentage 0\nsave \"\"\n";
        folder.write("redis.conf", &format!("port {port}\n{settings}"));
        let process =
            Process::start(&folder, &program, "redis.conf", "Ready to accept connections", "KILL");
        let client = redis::Client::open(("127.0.0.1", port))?;
        Ok(Some(Self {
            connection: connect(&client).await?,
            client,
            is_shared,
            _server: (process, folder),
        }))
    }
}

async fn connect(client: &redis::Client) -> Result<MultiplexedConnection> {
    let patient = redis::AsyncConnectionConfig::new().set_response_timeout(None);
    Ok(client.get_multiplexed_async_connection_with_config(&patient).await?)
}

async fn add(
    connection: &mut MultiplexedConnection,
    stream: &str,
    payloads: Range<usize>,
) -> Result<()> {
    let mut batch = pipe();
    payloads.for_each(|n| _ = batch.cmd("XADD").arg(&[stream, "*", "p", payload(n)]).ignore());
    Ok(batch.exec_async(connection).await?)
}

#[async_trait]
impl System for Streams {
    fn name(&self) -> String {
        if self.is_shared { "Redis, all through one connection" } else { "Redis" }.to_owned()
    }

    fn role(&self) -> Role {
        if self.is_shared { Role::Aside } else { Role::Peer }
    }

    async fn clear(&self) -> Result<()> {
        let mut both = pipe();
        both.cmd("FLUSHALL").cmd("XGROUP").arg(&["CREATE", "jobs", "workers", "0", "MKSTREAM"]);
        Ok(both.exec_async(&mut self.connection.clone()).await?)
    }

    async fn publisher(&self) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(if self.is_shared {
            self.connection.clone()
        } else {
            connect(&self.client).await?
        }))
    }

    async fn events(&self) -> Result<usize> {
        let (mut connection, mut lengths) = (self.connection.clone(), pipe());
        let streams: Vec<String> = cmd("KEYS").arg("gauges/*").query_async(&mut connection).await?;
        streams.iter().for_each(|stream| _ = lengths.cmd("XLEN").arg(stream));
        Ok(lengths.query_async::<Vec<usize>>(&mut connection).await?.iter().sum())
    }

    async fn replay(&self, visit: &mut (dyn FnMut(StreamEvent) + Send)) -> Result<()> {
        let (mut connection, mut from, mut offsets) =
            (self.connection.clone(), "-".to_owned(), 1..);
        loop {
            let page: Entries = cmd("XRANGE")
                .arg(&["gauges/0", &from, "+", "COUNT", "5000"])
                .query_async(&mut connection)
                .await?;
            let Some((last, _)) = page.last() else { return Ok(()) };
            from = format!("({last}");
            page.into_iter().zip(&mut offsets).for_each(|((_, (_, json)), offset)| {
                visit(StreamEvent::new(offset, "gauges", json, 0))
            });
        }
    }

    async fn push(&self, payloads: Range<usize>) -> Result<()> {
        add(&mut self.connection.clone(), "jobs", payloads).await
    }

    async fn work(&self, units: usize) -> Result<usize> {
        let (mut connection, mut bytes) = (self.connection.clone(), 0);
        let mut receive = cmd("XREADGROUP");
        receive.arg(&["GROUP", "workers", "one", "COUNT", "100", "STREAMS", "jobs", ">"]);
        for _ in 0..units / 100 {
            let ((_, entries),): ((String, Entries),) =
                receive.query_async(&mut connection).await?;
            bytes += entries.iter().map(|(_, (_, body))| body.len()).sum::<usize>();
            let ids: Vec<_> = entries.iter().map(|(id, _)| id).collect();
            cmd("XACK").arg(&["jobs", "workers"]).arg(ids).exec_async(&mut connection).await?;
        }
        Ok(bytes)
    }

    async fn backlog(&self) -> Result<usize> {
        let groups: Vec<std::collections::HashMap<String, redis::Value>> =
            cmd("XINFO").arg(&["GROUPS", "jobs"]).query_async(&mut self.connection.clone()).await?;
        let count = |name: &str| redis::from_redis_value_ref::<usize>(&groups[0][name]);
        Ok(count("pending")? + count("lag")?)
    }
}

#[async_trait]
impl Publisher for MultiplexedConnection {
    async fn publish(&mut self, stream: &str, payloads: Range<usize>) -> Result<()> {
        add(self, stream, payloads).await
    }
}
