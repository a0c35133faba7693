//! Running routes.

use std::{collections::BTreeMap, pin::pin, time::Duration};

use futures::{
    FutureExt,
    future::{Either, FusedFuture, select},
};
use futures_timer::Delay;
use thalweg_log::Pattern;

use crate::{
    Error, StoreRoutes,
    agenda::Agenda,
    copying::{Copier, Left},
    ticks::Ticks,
};

/// How often a changed or reset route or a tick that has come is looked for, and a failed route tried again.
const TICK: Duration = Duration::from_secs(1);
/// How often a route that another router is copying is looked at.
const YIELD: Duration = Duration::from_millis(50);

/// Copies events along routes, from [`StoreRoutes::router`].
///
/// Any number may run, in any processes. They take turns by the page, and send each with
/// [`push_once`](thalweg_feed::Queue::push_once), in case one dies or stalls in its turn. An event costs
/// nothing for a route that it does not match.
#[derive(Clone, Debug)]
pub struct Router {
    copier: Copier,
    feeds: Pattern,
}

impl StoreRoutes {
    /// What runs the routes that lead, or may divert, into the matching feeds.
    pub fn router(&self, feeds: Pattern) -> Router {
        Router { copier: Copier::new(self.clone()), feeds }
    }
}

/// One run of a router.
struct Run<'a> {
    agenda: Agenda,
    copier: &'a Copier,
    ticks: Ticks,
    /// By route, why it failed when it was last tried.
    failures: BTreeMap<String, Error>,
}

impl Run<'_> {
    /// Publishes the ticks that have come. Their events then make their routes due.
    async fn publish_ticks(&mut self, mut failed: impl FnMut(Error)) {
        for route in self.agenda.scheduled() {
            if let Err(cause) = self.ticks.publish_if_due(&self.copier.routes, &route).await {
                self.fail(route.name, cause, &mut failed);
            }
        }
    }

    fn fail(&mut self, route: String, cause: Error, mut failed: impl FnMut(Error)) {
        if self.failures.insert(route.clone(), cause.clone()).as_ref() != Some(&cause) {
            failed(Error::Route { route, cause: cause.into() });
        }
    }

    /// Copies a page of each route that is due and has events up to `head`. `failed` is told of each
    /// that fails otherwise than it did before.
    async fn round(&mut self, head: i64, mut failed: impl FnMut(Error)) -> Left {
        let mut left = Left::Nothing;
        for route in self.agenda.take_due() {
            match self.copier.take_turn(&route, head).await {
                Ok(of_route) => {
                    if of_route != Left::Nothing {
                        self.agenda.make_due(&route.name);
                    }
                    if of_route != Left::AnothersTurn {
                        self.failures.remove(&route.name);
                    }
                    left = left.max(of_route);
                }
                Err(cause) => {
                    self.agenda.look_again_later(&route.name);
                    self.fail(route.name, cause, &mut failed);
                }
            }
        }
        left
    }
}

impl Router {
    fn begin(&self) -> Run<'_> {
        Run {
            agenda: Agenda::new(self.feeds.clone()),
            copier: &self.copier,
            ticks: Ticks::default(),
            failures: BTreeMap::new(),
        }
    }

    pub(crate) async fn catch_up(&self) -> Result<(), Error> {
        let store = &*self.copier.routes.store;
        let mut run = self.begin();
        let mut first_error = None;
        run.agenda.note_routes(store).await?;
        run.publish_ticks(|error| _ = first_error.get_or_insert(error)).await;
        let head = store.head().await?;
        loop {
            run.agenda.note_routes(store).await?;
            match run.round(head, |error| _ = first_error.get_or_insert(error)).await {
                Left::Nothing => return first_error.map_or(Ok(()), Err),
                Left::AnothersTurn => Delay::new(YIELD).await,
                Left::MorePages => {}
            }
        }
    }

    /// Copies each event as it comes. After an error it tries again, and tells `failed` unless the
    /// attempt before failed in the same way.
    ///
    /// Once `stop` resolves it ends between pages, which dropping it might not.
    pub async fn run(&self, stop: impl Future<Output = ()>, mut failed: impl FnMut(Error)) {
        let store = &*self.copier.routes.store;
        let mut stop = pin!(stop);
        let mut run = self.begin();
        let mut tick = Delay::new(TICK).fuse();
        let mut store_error = None;
        loop {
            let has_ticked = tick.is_terminated() || (&mut tick).now_or_never().is_some();
            if has_ticked {
                tick = Delay::new(TICK).fuse();
            }
            let noting = async {
                run.agenda.note_routes(store).await?;
                if has_ticked {
                    run.publish_ticks(&mut failed).await;
                    run.agenda.note_places(store).await?;
                }
                run.agenda.note_events(store).await
            };
            let (seen, left) = match noting.await {
                Ok(seen) => {
                    store_error = None;
                    (seen, run.round(i64::MAX, &mut failed).await)
                }
                Err(error) => {
                    if store_error.replace(error.clone()).as_ref() != Some(&error) {
                        failed(error.into());
                    }
                    // No event will pass this offset, so only the tick ends the wait.
                    (i64::MAX, Left::Nothing)
                }
            };
            let rest = pin!(async {
                match left {
                    Left::MorePages => {}
                    Left::AnothersTurn => Delay::new(YIELD).await,
                    Left::Nothing => {
                        if let Either::Left((Err(_), tick)) =
                            select(store.wait_past(seen), &mut tick).await
                        {
                            tick.await;
                        }
                    }
                }
            });
            if let Either::Left(_) = select(&mut stop, rest).await {
                return;
            }
        }
    }
}
