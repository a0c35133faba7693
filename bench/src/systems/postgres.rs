//! Plain tables in PostgreSQL, with synchronous commit: prepared statements, a connection for each
//! publisher, and one statement for a batch.

use std::ops::Range;

use anyhow::Result;
use async_trait::async_trait;
use thalweg::{
    postgres::tokio_postgres::{self, Client, NoTls, Statement},
    wire::StreamEvent,
};
use thalweg_test_servers::{Postgres, find};

use super::{Publisher, System};
use crate::payload::payload;

pub(crate) struct Plain {
    client: Client,
    pub(crate) server: Postgres,
}

async fn connect(server: &Postgres) -> Result<Client> {
    let (client, wire) = tokio_postgres::connect(&server.url(), NoTls).await?;
    tokio::spawn(wire);
    Ok(client)
}

fn bytes_of(payloads: Range<usize>) -> Vec<&'static [u8]> {
    payloads.map(|n| payload(n).as_bytes()).collect()
}

impl Plain {
    pub(crate) async fn start() -> Result<Option<Self>> {
        if find("initdb").is_none() {
            return Ok(None);
        }
        let server = Postgres::start();
        Ok(Some(Self { client: connect(&server).await?, server }))
    }

    async fn count(&self, table: &str) -> Result<usize> {
        Ok(self
            .client
            .query_one(&format!("SELECT count(*) FROM {table}"), &[])
            .await?
            .get::<_, i64>(0) as usize)
    }
}

#[async_trait]
impl System for Plain {
    fn name(&self) -> String {
        "PostgreSQL".to_owned()
    }

    async fn clear(&self) -> Result<()> {
        let tables = "DROP TABLE IF EXISTS events, jobs;
            CREATE TABLE events (id bigserial PRIMARY KEY, stream text NOT NULL, payload bytea NOT NULL);
            CREATE TABLE jobs (id bigserial PRIMARY KEY, leased_until timestamptz, body bytea NOT NULL);
            CREATE INDEX ON jobs (id) WHERE leased_until IS NULL; CHECKPOINT";
        Ok(self.client.batch_execute(tables).await?)
    }

    async fn publisher(&self) -> Result<Box<dyn Publisher>> {
        let client = connect(&self.server).await?;
        let one = client.prepare("INSERT INTO events (stream, payload) VALUES ($1, $2)").await?;
        let many = client
            .prepare("INSERT INTO events (stream, payload) SELECT $1, unnest($2::bytea[])")
            .await?;
        Ok(Box::new(Inserter { client, one, many }))
    }

    async fn events(&self) -> Result<usize> {
        self.client.batch_execute("VACUUM ANALYZE events").await?;
        self.count("events").await
    }

    async fn replay(&self, visit: &mut (dyn FnMut(StreamEvent) + Send)) -> Result<()> {
        let mut rows = std::pin::pin!(
            self.client.query_raw("SELECT * FROM events ORDER BY id", [0_i64; 0]).await?
        );
        while let Some(row) = futures::TryStreamExt::try_next(&mut rows).await? {
            visit(StreamEvent::new(row.get(0), row.get::<_, &str>(1), row.get(2), 0));
        }
        Ok(())
    }

    async fn push(&self, payloads: Range<usize>) -> Result<()> {
        self.client
            .execute("INSERT INTO jobs (body) SELECT unnest($1::bytea[])", &[&bytes_of(payloads)])
            .await?;
        Ok(self.client.batch_execute("ANALYZE jobs").await?)
    }

    async fn work(&self, units: usize) -> Result<usize> {
        let claim = "UPDATE jobs SET leased_until = now() + '30 s' WHERE id = ANY(ARRAY(
            SELECT id FROM jobs WHERE leased_until IS NULL ORDER BY id LIMIT 100 FOR UPDATE SKIP LOCKED))
            RETURNING id, body";
        let (claim, mut bytes) = (self.client.prepare(claim).await?, 0);
        let finish = self.client.prepare("DELETE FROM jobs WHERE id = ANY($1)").await?;
        for _ in 0..units / 100 {
            let rows = self.client.query(&claim, &[]).await?;
            bytes += rows.iter().map(|row| row.get::<_, Vec<u8>>(1).len()).sum::<usize>();
            self.client
                .execute(&finish, &[&rows.iter().map(|row| row.get(0)).collect::<Vec<i64>>()])
                .await?;
        }
        Ok(bytes)
    }

    async fn backlog(&self) -> Result<usize> {
        self.count("jobs").await
    }
}

struct Inserter {
    client: Client,
    one: Statement,
    many: Statement,
}

#[async_trait]
impl Publisher for Inserter {
    async fn publish(&mut self, stream: &str, payloads: Range<usize>) -> Result<()> {
        match &bytes_of(payloads)[..] {
            [one] => self.client.execute(&self.one, &[&stream, one]).await?,
            many => self.client.execute(&self.many, &[&stream, &many]).await?,
        };
        Ok(())
    }
}
