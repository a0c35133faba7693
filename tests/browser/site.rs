//! A server in this process, and the calls that put things in it.

use std::{net::SocketAddr, sync::Once};

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;
use thalweg::{
    Database, Options,
    server::{Config, NewToken, Server},
};
use thalweg_test_servers::{Nats, Postgres};
use tokio::{net::TcpListener, runtime::Runtime, sync::oneshot, task::JoinHandle};

pub(crate) struct Site {
    pub(crate) runtime: Runtime,
    http: Client,
    pub(crate) database: Database,
    config: Config,
    address: String,
    prefix: &'static str,
    serving: Option<(Server, oneshot::Sender<()>, JoinHandle<()>)>,
    folder: TempDir,
}

#[allow(deprecated, reason = "reqwest wants a provider, though no call here uses TLS")]
pub(crate) fn http_client() -> Client {
    static PROVIDER: Once = Once::new();
    PROVIDER.call_once(|| rustls::crypto::ring::default_provider().install_default().unwrap());
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

impl Site {
    pub(crate) fn new() -> Self {
        Self::configured("")
    }

    pub(crate) fn configured(toml: &str) -> Self {
        let (runtime, folder) = (Runtime::new().unwrap(), TempDir::new().unwrap());
        let (url, options, prefix) = match std::env::var("CONSOLE_SITE").as_deref() {
            Ok("file") | Err(_) => {
                (folder.path().join("thalweg.db").display().to_string(), Options::new(), "")
            }
            Ok("servers") => {
                let options = Options::new().feed_url(Nats::shared().new_queue());
                (Postgres::shared().new_store(), options, "/data")
            }
            Ok(other) => panic!("CONSOLE_SITE is {other:?}, and not file or servers"),
        };
        let mut site = Self {
            database: runtime.block_on(options.open(&url)).unwrap(),
            prefix,
            config: Config::parse(toml, folder.path().join("thalweg.toml")).unwrap(),
            address: "127.0.0.1:0".to_owned(),
            http: http_client(),
            serving: None,
            runtime,
            folder,
        };
        site.start();
        site
    }

    /// After a [`stop`](Self::stop), it takes the address that it had.
    pub(crate) fn start(&mut self) {
        let (store, queue) = (self.database.store().unwrap(), self.database.queue());
        let server =
            self.runtime.block_on(Server::start(store, queue, self.config.clone())).unwrap();
        let (stop, stopped) = oneshot::channel();
        let stopped = async { _ = stopped.await };
        let task = if self.prefix.is_empty() {
            let listener = self.runtime.block_on(server.bind(&self.address)).unwrap();
            self.address = listener.address().to_string();
            self.runtime.spawn(listener.serve(stopped))
        } else {
            let listener = self.runtime.block_on(TcpListener::bind(&self.address)).unwrap();
            self.address = listener.local_addr().unwrap().to_string();
            let router = axum::Router::new().nest_service(self.prefix, server.router());
            let service = router.into_make_service_with_connect_info::<SocketAddr>();
            let serving = axum::serve(listener, service).with_graceful_shutdown(stopped);
            self.runtime.spawn(async { serving.await.unwrap() })
        };
        self.serving = Some((server, stop, task));
    }

    pub(crate) fn stop(&mut self) {
        let (server, stop, task) = self.serving.take().unwrap();
        drop(stop);
        self.runtime.block_on(server.stop());
        self.runtime.block_on(task).unwrap();
        self.http = http_client();
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{}/{path}", self.address, self.prefix)
    }

    /// Writes a file beside the store, and gives its path.
    pub(crate) fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    pub(crate) fn get(&self, path: &str, query: &[(&str, &str)]) -> Value {
        self.send(self.http.get(self.url(path)).query(query))
    }

    pub(crate) fn post(&self, path: &str, query: &[(&str, &str)], body: impl ToString) -> Value {
        let request = self.http.post(self.url(path)).header("content-type", "application/json");
        self.send(request.query(query).body(body.to_string()))
    }

    fn send(&self, request: RequestBuilder) -> Value {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            let (status, text) = (response.status(), response.text().await.unwrap());
            assert!(status.is_success(), "{text}");
            serde_json::from_str(&text).unwrap_or_default()
        })
    }

    /// Sends a file, and gives the status of its pass.
    pub(crate) fn ingest(&self, source: &str, file: &str) -> Value {
        let label = format!("{source}.csv");
        let query = [("source", source), ("label", &label), ("window", "all")];
        self.post("v1/files", &query, file)["status"].take()
    }

    pub(crate) fn publish(&self, stream: &str, events: usize) {
        let event = json!({ "stream": stream, "payload": "a payload" });
        self.post("v1/append", &[], json!({ "events": vec![event; events] }));
    }

    /// Makes a dead letter of each id and body.
    pub(crate) fn bury(&self, feed: &str, units: &[(&str, &str)], reason: &str) {
        let feed = [("feed", feed)];
        let pushes = units.iter().map(|(id, body)| json!({ "id": id, "body": body }));
        self.post("v1/feeds/push", &feed, Value::from_iter(pushes));
        let claimed = self.post("v1/feeds/claim", &feed, json!({ "max": units.len() }));
        let bury =
            |lease: &Value| json!({ "ticket": lease["ticket"], "verdict": { "bury": reason } });
        let verdicts = claimed["leases"].as_array().unwrap().iter().map(bury);
        self.post("v1/feeds/settle", &feed, Value::from_iter(verdicts));
    }

    /// Adds a route that holds all that is on `stream`, and names its rule and feed after itself.
    pub(crate) fn hold(&self, name: &str, stream: &str) {
        let rules = json!([{ "name": name, "action": "hold" }]);
        let route = json!({ "name": name, "pattern": stream, "feed": name, "rules": rules });
        self.post("v1/routes", &[], route);
        self.post("v1/routes/catch-up", &[], "");
    }

    pub(crate) fn token(&self, station: &str, grants: &[&str]) -> NewToken {
        let grants = grants.iter().map(|grant| grant.parse().unwrap()).collect();
        self.runtime.block_on(self.database.tokens().create(station, grants)).unwrap()
    }

    pub(crate) fn revoke(&self, id: &str) {
        self.runtime.block_on(self.database.tokens().revoke(id)).unwrap();
    }
}
