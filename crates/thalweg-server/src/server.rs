use std::{fmt, sync::Arc};

use axum::Router;
use thalweg_feed::Queue;
use thalweg_store::Store;
use tokio_util::sync::DropGuard;

use crate::{Config, Error, Listener, api, app::App, background, unattended};

/// A running server. Clones share it, and its work goes on until [`stop`](Self::stop), or until they
/// and its routers are dropped.
#[derive(Clone)]
pub struct Server {
    pub(crate) app: Arc<App>,
    _running: Arc<DropGuard>,
}

impl Server {
    /// Adds the routes that `config` declares, and starts the server's work on the current tokio
    /// runtime. Any number of servers may share a store.
    pub async fn start(
        store: impl Store + 'static,
        queue: impl Queue + 'static,
        config: Config,
    ) -> Result<Self, Error> {
        let app = Arc::new(App::new(Arc::new(store), Arc::new(queue), config).await?);
        unattended::install(&app.config(), &*app.store, &app.routes).await?;
        background::start(&app);
        Ok(Self { _running: Arc::new(app.stopping.clone().drop_guard()), app })
    }

    /// Goes on with another configuration, or with the old one if this fails. Returns the keys that have changed
    /// and take effect only at a start.
    pub async fn reload(&self, mut config: Config) -> Result<Vec<&'static str>, Error> {
        fn keep<T: Clone + PartialEq>(new: &mut T, old: &T) -> bool {
            std::mem::replace(new, old.clone()) != *old
        }
        let old = self.app.config();
        let fixed = [
            ("db", keep(&mut config.db, &old.db)),
            ("feed_url", keep(&mut config.feed_url, &old.feed_url)),
            ("listen", keep(&mut config.listen, &old.listen)),
            ("device", keep(&mut config.device, &old.device)),
            ("max_connections", keep(&mut config.max_connections, &old.max_connections)),
        ];
        unattended::install(&config, &*self.app.store, &self.app.routes).await?;
        self.app.config.send_replace(config.into());
        Ok(fixed.into_iter().filter(|(_, has_changed)| *has_changed).map(|(key, _)| key).collect())
    }

    /// The API and the console, to mount under any path with `nest_service`.
    ///
    /// Bounding connections is then the application's part. A caller without a token is served only
    /// if `ConnectInfo<SocketAddr>` shows it to be on loopback.
    pub fn router(&self) -> Router {
        api::router(self.clone())
    }

    /// Takes an address, such as `127.0.0.1:7878`. One beyond loopback needs a store with a token.
    pub async fn bind(&self, address: &str) -> Result<Listener, Error> {
        Listener::bind(self.clone(), address).await
    }

    /// Ends open streams and waits, and returns when the requests and passes under way are done.
    pub async fn stop(&self) {
        self.app.stopping.cancel();
        self.app.at_work.close();
        self.app.at_work.wait().await;
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").finish_non_exhaustive()
    }
}
