//! A pipeline on one feed, with the routes into that feed running beside it.

use std::{fmt, pin::pin, sync::Arc};

use futures::{
    FutureExt,
    channel::oneshot,
    future::{FusedFuture, join},
};
use thalweg_feed::{Pipeline, Queue, Summary};
use thalweg_log::Pattern;
use thalweg_wire::check_name;

use crate::{Error, Router, Routes, StoreRoutes};

/// Works off one feed, and sees that the routes into it are run. It needs the feature `tokio`.
pub struct Worker {
    routes: Arc<dyn Routes>,
    /// Absent if something else runs the routes.
    router: Option<Router>,
    queue: Arc<dyn Queue>,
    feed: String,
    until_empty: bool,
}

impl StoreRoutes {
    /// A worker that itself runs the routes that lead, or may divert, into `feed`.
    pub fn worker(&self, feed: &str) -> Result<Worker, Error> {
        let worker = Worker::new(Arc::new(self.clone()), self.queue.clone(), feed)?;
        Ok(Worker { router: Some(self.router(Pattern::exact(feed)?)), ..worker })
    }
}

impl Worker {
    /// A worker whose `routes` are run by something else, such as a server.
    pub fn new(routes: Arc<dyn Routes>, queue: Arc<dyn Queue>, feed: &str) -> Result<Self, Error> {
        check_name("feed name", feed)?;
        Ok(Self { routes, router: None, queue, feed: feed.to_owned(), until_empty: false })
    }

    /// Also stops once the feed has no unfinished unit, and the routes have nothing to copy into it.
    /// A pipeline that was told [the same](Pipeline::until_empty) has this effect too.
    #[must_use]
    pub fn until_empty(self) -> Self {
        Self { until_empty: true, ..self }
    }

    /// Runs `pipeline` until `stop` resolves. A route that fails is tried again, and `route_failed` is
    /// told. If one is failing when the feed is found empty, that is an error.
    pub async fn run<T: Send + 'static>(
        &self,
        mut pipeline: Pipeline<T>,
        stop: impl Future<Output = ()>,
        mut route_failed: impl FnMut(Error),
    ) -> Result<Summary, Error> {
        let until_empty = self.until_empty || pipeline.is_until_empty();
        if until_empty {
            pipeline = pipeline.until_empty();
        }
        let mut stop = pin!(stop.fuse());
        let mut total = Summary::default();
        loop {
            // It claims nothing yet. It comes first so that a wrong setting shows on an empty feed too.
            let pump = pipeline.pump(self.queue.clone(), &self.feed)?;
            // Asked after each run too, since handlers may publish what a route then copies.
            if until_empty && self.is_empty().await? {
                return Ok(total);
            }

            let (is_working, has_ended) = oneshot::channel::<()>();
            let working = pipeline.clone().run(pump, &mut stop).inspect(|_| drop(is_working));
            // The router is told to stop, since dropping it in mid-page would copy that page again.
            let routing = async {
                if let Some(router) = &self.router {
                    router.run(has_ended.map(drop), &mut route_failed).await;
                }
            };
            let summary = join(working, routing).await.0?;
            total.done += summary.done;
            total.failed += summary.failed;
            total.handed_back += summary.handed_back;
            total.lost += summary.lost;
            if !until_empty || stop.is_terminated() {
                return Ok(total);
            }
        }
    }

    /// Copies what the routes have for the feed, and tells whether it is empty even so.
    async fn is_empty(&self) -> Result<bool, Error> {
        let routed = self.routes.catch_up(&Pattern::exact(&self.feed)?).await;
        if self.queue.depth(&self.feed).await?.unfinished() > 0 {
            return Ok(false);
        }
        routed.map(|()| true)
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("feed", &self.feed).finish_non_exhaustive()
    }
}
