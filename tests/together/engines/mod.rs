//! The engines beyond one machine, on real servers. Tests that need one are ignored unless asked for.

mod copying;
mod nats;
mod outages;
mod overtaking;
mod pooler;
mod postgres;
mod tls;

use thalweg::{
    log::{Batch, Event, Log, LogExt, Pattern, Start},
    postgres::{
        Options, PostgresStore,
        tokio_postgres::{self, NoTls},
    },
};
use thalweg_test_servers::{Nats, Postgres};

/// A connection such as an application or a person would make.
async fn connect(server: &Postgres) -> tokio_postgres::Client {
    let (client, wire) = tokio_postgres::connect(&server.url(), NoTls).await.unwrap();
    tokio::spawn(wire);
    client
}

fn schema_of(url: &str) -> &str {
    url.rsplit('=').next().unwrap()
}

fn one_event(stream: &str) -> Batch {
    let mut batch = Batch::new();
    batch.push(Event::new(stream, &0).unwrap()).unwrap();
    batch
}
