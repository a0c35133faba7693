//! The server: through its router as any HTTP client would call it, and through ours.

mod access;
mod background;
mod blind;
mod bounds;
mod client;
mod following;
mod ingesting;
mod openapi;
mod shares;
mod table;

use std::net::SocketAddr;

use axum::{
    body::{Body, BodyDataStream},
    extract::ConnectInfo,
    http::{Request, request::Builder},
    response::Response,
};
use futures::TryStreamExt;
use serde_json::{Value, json};
use thalweg::{
    client::Client,
    feed::MemoryQueue,
    log::{Log, LogExt},
    server::{Config, Server, StoreTokens, Tokens},
    store::MemoryStore,
};
use tower_service::Service;

struct Node {
    server: Server,
    router: axum::Router,
    store: MemoryStore,
    queue: MemoryQueue,
}

impl Node {
    async fn new() -> Self {
        Self::on(MemoryStore::new(), MemoryQueue::new(), Config::default()).await
    }

    async fn on(store: MemoryStore, queue: MemoryQueue, config: Config) -> Self {
        let server = Server::start(store.clone(), queue.clone(), config).await.unwrap();
        Self { router: server.router(), server, store, queue }
    }

    async fn listen(&self) -> SocketAddr {
        let listener = self.server.bind("127.0.0.1:0").await.unwrap();
        let address = listener.address();
        tokio::spawn(listener.serve(std::future::pending()));
        address
    }

    /// Not through the server, as `thalweg token` in another process would.
    fn tokens(&self) -> StoreTokens {
        StoreTokens::new(self.store.clone())
    }

    /// The secret of a new token, whose grants are parted by spaces.
    async fn token(&self, grants: &str) -> String {
        self.tokens().create(grants, parse_grants(grants)).await.unwrap().secret
    }

    async fn regrant(&self, secret: &str, grants: &str) {
        self.tokens().set_grants(id_of(secret), parse_grants(grants)).await.unwrap();
    }

    async fn send(&self, request: Builder, body: impl Into<Body>) -> Response {
        self.router.clone().call(request.body(body.into()).unwrap()).await.unwrap()
    }

    /// `line` is a method, a path, and perhaps a body. An empty token is none.
    async fn open(&self, token: &str, line: &str) -> Response {
        let body = line.splitn(3, ' ').nth(2).unwrap_or_default().to_owned();
        self.send(request(token, line), body).await
    }

    async fn call(&self, token: &str, line: &str) -> (u16, Value) {
        answer(self.open(token, line).await).await
    }

    async fn ok(&self, token: &str, line: &str) -> Value {
        let (status, json) = self.call(token, line).await;
        assert!(status < 300, "{line}: {json}");
        json
    }

    /// The status and the code, as in `403 forbidden`.
    async fn fails(&self, token: &str, line: &str) -> String {
        code(self.open(token, line).await).await
    }
}

fn parse_grants(grants: &str) -> Vec<thalweg::server::Grant> {
    grants.split_whitespace().map(|grant| grant.parse().unwrap()).collect()
}

fn id_of(secret: &str) -> &str {
    secret.split('_').nth(1).unwrap()
}

fn client_of(address: SocketAddr) -> Client {
    Client::new(&format!("http://{address}")).unwrap()
}

/// A request from this machine.
fn request(token: &str, line: &str) -> Builder {
    let mut words = line.split(' ');
    let request = Request::builder().method(words.next().unwrap()).uri(words.next().unwrap());
    let peer = ConnectInfo(SocketAddr::from(([127, 0, 0, 1], 9)));
    let request = request.header("host", "localhost:7878").extension(peer);
    if token.is_empty() {
        request
    } else {
        request.header("authorization", format!("Bearer {token}"))
    }
}

async fn text(response: Response) -> String {
    String::from_utf8(axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap().into())
        .unwrap()
}

async fn answer(response: Response) -> (u16, Value) {
    (response.status().as_u16(), serde_json::from_str(&text(response).await).unwrap_or_default())
}

async fn code(response: Response) -> String {
    if response.status().is_success() {
        return "ok".to_owned();
    }
    assert_eq!(response.headers()["content-type"], "application/problem+json");
    let (status, problem) = answer(response).await;
    assert_eq!(problem["status"], status);
    format!("{status} {}", problem["code"].as_str().unwrap())
}

/// One key of each object in an array.
fn each(objects: &Value, key: &str) -> Value {
    objects.as_array().unwrap().iter().map(|object| object[key].clone()).collect()
}

/// An open stream of server-sent events.
struct Events(BodyDataStream, String);

impl Events {
    fn of(response: Response) -> Self {
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(response.into_body().into_data_stream(), String::new())
    }

    async fn block(&mut self) -> Option<String> {
        while !self.1.contains("\n\n") {
            self.1 += std::str::from_utf8(&self.0.try_next().await.unwrap()?).unwrap();
        }
        Some(self.1.drain(..self.1.find("\n\n")? + 2).collect())
    }

    /// The next event's other lines, without the mark that ends an id, and its data.
    async fn next(&mut self) -> (String, Value) {
        loop {
            if let Some((fields, data)) = self.block().await.unwrap().split_once("data: ") {
                let fields = fields.trim().split('@').next().unwrap();
                return (fields.to_owned(), serde_json::from_str(data).unwrap());
            }
        }
    }

    async fn ends_with(&mut self, code: &str) {
        let (fields, problem) = self.next().await;
        assert_eq!((&*fields, &problem["code"]), ("event: problem", &json!(code)));
        assert_eq!(self.block().await, None);
    }
}
