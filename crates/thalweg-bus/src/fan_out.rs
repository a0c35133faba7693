//! The one task that follows the log, and offers each event to the inboxes.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_timer::Delay;
use thalweg_log::{Cursor, Error, Mark, Pattern, Read, StreamEvent};
use thalweg_routes::{Action, Route, RouteList};
use thalweg_tap::{Facts, Outcome, Trace};

use crate::{bus::Shared, origins::ByOffset, subscriber::Subscription};

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(250);
/// Nobody is in a hurry then, and waking this task for each event would cost publishers.
const PAUSE_WITHOUT_SUBSCRIBERS: Duration = Duration::from_millis(1);

/// The subscribers, and how far they have been offered events. Both change under one lock, so that
/// a subscriber can step from the log back into its inbox without a gap.
pub(crate) struct Audience {
    pub(crate) offered: Cursor,
    pub(crate) subscriptions: BTreeMap<u64, Subscription>,
    pub(crate) joined: u64,
}

impl Audience {
    pub(crate) fn at(offered: i64) -> Self {
        Self { offered: Cursor::new(offered, 0), subscriptions: BTreeMap::new(), joined: 0 }
    }

    fn offer(
        &mut self,
        event: &Arc<StreamEvent>,
        mark: Option<Mark>,
        trace: &mut Trace,
    ) -> Outcome {
        self.offered = self.offered.at(event.offset).marked(mark);
        let mut outcome = Outcome::Nobody;
        for subscription in
            self.subscriptions.values_mut().filter(|subscription| subscription.wants(event))
        {
            if subscription.offer(event, mark) {
                outcome = Outcome::Delivered;
                subscription.station.iter().for_each(|station| trace.reached(station));
            } else if outcome == Outcome::Nobody {
                outcome = Outcome::Unaccepted;
            }
        }
        outcome
    }
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let mut origins = ByOffset::default();
    let mut routes = RouteList::default();
    loop {
        let offered = shared.audience.lock().offered;
        let error = match next_page(&shared, offered, &mut origins, &mut routes).await {
            Ok(is_last) => {
                if is_last && shared.audience.lock().subscriptions.is_empty() {
                    Delay::new(PAUSE_WITHOUT_SUBSCRIBERS).await;
                }
                continue;
            }
            Err(error) => error,
        };
        // Each subscriber now reads for itself, and so meets the error only if it is its own too.
        let resume = match error {
            Error::Trimmed { floor, .. } => offered.at(floor),
            Error::PastHead { .. } | Error::HistoryChanged { .. } => {
                match shared.store.head().await {
                    Ok(head) => {
                        // Those offsets will be given out again, to other senders.
                        origins.collect(&shared.origins);
                        origins.forget_through(offered.offset.max(head));
                        Cursor::new(head, 0)
                    }
                    Err(_) => offered,
                }
            }
            _ => offered,
        };
        {
            let mut audience = shared.audience.lock();
            audience
                .subscriptions
                .values_mut()
                .for_each(|subscription| subscription.fall_behind(offered.offset, offered.mark));
            audience.offered = resume;
        }
        if resume == offered {
            Delay::new(PAUSE_AFTER_ERROR).await;
        }
    }
}

/// Returns whether it has caught up.
async fn next_page(
    shared: &Shared,
    offered: Cursor,
    origins: &mut ByOffset,
    routes: &mut RouteList,
) -> Result<bool, Error> {
    shared.store.wait_past(offered.offset).await?;
    if let Some(head) = skip_unwatched(shared).await? {
        origins.collect(&shared.origins);
        origins.forget_through(head);
        return Ok(true);
    }
    let page = shared.store.read(Read::new(Pattern::all()).start(offered)).await?;
    // A tap that opens later starts with the next page, where it can be told the truth.
    let is_tapped = shared.hook.is_live();
    if is_tapped {
        shared.origins.landed().await;
        routes.refresh(&*shared.store).await?;
    }
    origins.collect(&shared.origins);
    let is_last = page.is_last();

    for event in page.events.into_iter().map(Arc::new) {
        let (sender, trace) = origins.of(event.offset).unzip();
        let mut trace = trace.unwrap_or_else(|| shared.hook.begin());
        let outcome = shared.audience.lock().offer(&event, page.next.mark, &mut trace);
        if is_tapped {
            trace.hop("offered");
            let facts = facts(&event, outcome, &routes.routes);
            shared.hook.finish(trace, || sender.map_or(facts, |sender| sender.sent(facts)));
        }
    }
    Ok(is_last)
}

/// With no subscriber and no tap, the events need not be read at all. Returns the head if it skips
/// to there.
async fn skip_unwatched(shared: &Shared) -> Result<Option<i64>, Error> {
    let is_unwatched =
        |audience: &Audience| audience.subscriptions.is_empty() && !shared.hook.is_live();
    if !is_unwatched(&shared.audience.lock()) {
        return Ok(None);
    }
    let head = shared.store.head().await?;
    let mut audience = shared.audience.lock();
    if !is_unwatched(&audience) {
        return Ok(None);
    }
    audience.offered = Cursor::new(head, 0);
    Ok(Some(head))
}

fn facts<'a>(event: &'a StreamEvent, outcome: Outcome, routes: &'a [Route]) -> Facts<'a> {
    let (mut held, mut diverted) = (false, None);
    for rule in routes.iter().filter_map(|route| route.rule_for(event)) {
        match &rule.action {
            Action::Hold => held = true,
            Action::Divert(feed) => diverted = diverted.or(Some(feed.as_str())),
            _ => {}
        }
    }
    let facts = Facts::new(&event.stream, event.payload.len() as u64, outcome);
    facts.admitted(event.offset).parent(event.parent).ruled(held, diverted)
}
