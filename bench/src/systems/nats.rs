//! JetStream on files. A batch is sent whole before its acknowledgements are awaited.

use std::ops::Range;

use anyhow::{Result, anyhow};
use async_nats::jetstream::{
    self, Context,
    consumer::pull,
    stream::{Config, RetentionPolicy},
};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use thalweg::wire::StreamEvent;
use thalweg_test_servers::{Nats, find};

use super::{Publisher, System};
use crate::{payload::payload, race::Role};

pub(super) struct JetStream {
    context: Context,
    is_synced: bool,
    _server: Nats,
}

impl JetStream {
    pub(super) async fn start() -> Result<Option<Self>> {
        if find("nats-server").is_none() {
            return Ok(None);
        }
        let mut server = Nats::start("");
        let is_synced = async_nats::connect(server.url()).await?.is_server_compatible(2, 10, 0);
        if is_synced {
            server.restart("jetstream { store_dir: data, sync_interval: always }");
        }
        let context = jetstream::new(async_nats::connect(server.url()).await?);
        Ok(Some(Self { context, is_synced, _server: server }))
    }

    async fn count(&self, stream: &str) -> Result<usize> {
        Ok(self.context.get_stream(stream).await?.cached_info().state.messages as usize)
    }
}

async fn send(context: &Context, subject: &str, payloads: Range<usize>) -> Result<()> {
    let mut acknowledgements = Vec::new();
    for n in payloads {
        acknowledgements
            .push(context.publish(subject.to_owned(), payload(n).into()).await?.into_future());
    }
    Ok(futures::future::try_join_all(acknowledgements).await.map(drop)?)
}

#[async_trait]
impl System for JetStream {
    fn name(&self) -> String {
        if self.is_synced { "JetStream" } else { "JetStream, not synced" }.to_owned()
    }

    fn role(&self) -> Role {
        if self.is_synced { Role::Peer } else { Role::Aside }
    }

    async fn clear(&self) -> Result<()> {
        for (name, retention) in
            [("gauges", RetentionPolicy::Limits), ("jobs", RetentionPolicy::WorkQueue)]
        {
            _ = self.context.delete_stream(name).await;
            let subjects = vec![name.into(), format!("{name}.*")];
            self.context
                .create_stream(Config {
                    name: name.into(),
                    subjects,
                    retention,
                    ..Config::default()
                })
                .await?;
        }
        Ok(())
    }

    async fn publisher(&self) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(self.context.clone()))
    }

    async fn events(&self) -> Result<usize> {
        self.count("gauges").await
    }

    async fn replay(&self, visit: &mut (dyn FnMut(StreamEvent) + Send)) -> Result<()> {
        let stream = self.context.get_stream("gauges").await?;
        let config = pull::Config {
            ack_policy: jetstream::consumer::AckPolicy::None,
            ..pull::Config::default()
        };
        let consumer = stream.create_consumer(config).await?;
        let messages = consumer.stream().max_messages_per_batch(5000).messages().await?;
        let (mut messages, mut offset) =
            (messages.take(stream.cached_info().state.messages as usize), 0);
        while let Some(message) = messages.try_next().await? {
            offset += 1;
            visit(StreamEvent::new(offset, message.subject.as_str(), message.payload.to_vec(), 0));
        }
        Ok(())
    }

    async fn push(&self, payloads: Range<usize>) -> Result<()> {
        send(&self.context, "jobs", payloads).await
    }

    async fn work(&self, units: usize) -> Result<usize> {
        let config =
            pull::Config { durable_name: Some("workers".into()), ..pull::Config::default() };
        let (consumer, mut bytes) =
            (self.context.create_consumer_on_stream(config, "jobs").await?, 0);
        for _ in 0..units / 100 {
            let batch: Vec<_> = consumer
                .fetch()
                .max_messages(100)
                .messages()
                .await?
                .try_collect()
                .await
                .map_err(|error| anyhow!(error))?;
            bytes += batch.iter().map(|message| message.payload.len()).sum::<usize>();
            futures::future::try_join_all(batch.iter().map(|message| message.double_ack()))
                .await
                .map_err(|error| anyhow!(error))?;
        }
        Ok(bytes)
    }

    async fn backlog(&self) -> Result<usize> {
        let info = self.context.get_stream("jobs").await?.consumer_info("workers").await?;
        Ok(info.num_pending as usize + info.num_ack_pending)
    }
}

#[async_trait]
impl Publisher for Context {
    async fn publish(&mut self, stream: &str, payloads: Range<usize>) -> Result<()> {
        send(self, &stream.replace('/', "."), payloads).await
    }
}
