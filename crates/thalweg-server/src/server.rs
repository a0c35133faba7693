use std::{fmt, sync::Arc};

use axum::Router;
use thalweg_api::Code;
use thalweg_feed::Queue;
use thalweg_routes::{Route, Routes};
use thalweg_store::Store;
use tokio_util::sync::DropGuard;

use crate::{Config, Error, Listener, Problem, api, app::App, background};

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
        for (route, start) in &app.config.routes {
            app.routes.add(route.clone(), *start).await.map_err(|error| explain(route, error))?;
        }
        background::start(&app);
        Ok(Self { _running: Arc::new(app.stopping.clone().drop_guard()), app })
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

fn explain(route: &Route, error: thalweg_routes::Error) -> Problem {
    let mut problem = Problem::from(error);
    if problem.code == Code::Trimmed {
        problem.detail = format!(
            "the new route {:?} would miss events that were trimmed; to begin at the oldest event \
             kept, give it `oldest = true`",
            route.name
        );
    }
    problem
}
