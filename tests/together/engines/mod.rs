//! The engines beyond one machine, on real servers. Tests that need one are ignored unless asked for.

mod copying;
mod failover;
mod nats;
mod nats_setups;
mod neighbours;
mod outages;
mod overtaking;
mod pooler;
mod postgres;
mod tls;

use thalweg::{
    client::Client,
    log::{Batch, Event, Log, LogExt, Pattern, Start},
    postgres::{
        Options, PostgresStore,
        tokio_postgres::{self, NoTls},
    },
    server::{Config, Server},
};
use thalweg_test_servers::{Nats, Postgres, Proxy};

/// A connection such as an application or a person would make.
async fn connect(server: &Postgres) -> tokio_postgres::Client {
    connect_to(&server.url()).await
}

async fn connect_to(url: &str) -> tokio_postgres::Client {
    let (client, wire) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(wire);
    client
}

async fn serve(url: &str) -> Client {
    let store = PostgresStore::open(url).await.unwrap();
    let server = Server::start(store.clone(), store, Config::default()).await.unwrap();
    let listener = server.bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(&format!("http://{}", listener.address())).unwrap();
    tokio::spawn(listener.serve(std::future::pending()));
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
