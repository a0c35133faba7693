use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
    vec,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use thalweg_log::{Cursor, Error, Mark, Pattern, Read, Start, StreamEvent, engine};

use crate::Bus;

/// How much may wait for one subscriber.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Inbox {
    /// 1,024 by default.
    pub max_events: usize,
    /// Of payloads. 4 MiB by default.
    pub max_bytes: usize,
}

impl Default for Inbox {
    fn default() -> Self {
        Self { max_events: 1024, max_bytes: 4 << 20 }
    }
}

impl Inbox {
    /// Bounds it in events.
    pub fn max_events(self, max_events: usize) -> Self {
        Self { max_events, ..self }
    }

    /// Bounds it in bytes.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }
}

/// The bus's side of a subscriber.
pub(crate) struct Subscription {
    /// What it wants, in pages no larger than its inbox.
    read: Read,
    pub(crate) station: Option<String>,
    /// Each event with the mark of the page that it came in.
    waiting: VecDeque<(Arc<StreamEvent>, Option<Mark>)>,
    bytes: usize,
    /// The subscriber has everything up to here from the log, or wants none of it.
    has_through: Cursor,
    /// Where it must go on from in the log. Until it has, the inbox takes nothing, or there would
    /// be a gap.
    behind: Option<Start>,
    waker: Option<Waker>,
}

impl Subscription {
    /// Whether the event is one that it subscribed to. The bus may still be offering events from
    /// before its start.
    pub(crate) fn wants(&self, event: &StreamEvent) -> bool {
        self.read.selects(&event.stream)
            && event.offset > engine::resolve(self.read.start, 0).offset
    }

    /// Returns whether the subscriber takes the event, or has read it from the log already.
    pub(crate) fn offer(&mut self, event: &Arc<StreamEvent>, mark: Option<Mark>) -> bool {
        if event.offset <= self.has_through.offset {
            return true;
        } else if self.waiting.len() >= self.read.max_events
            || self.bytes + event.payload.len() > self.read.max_bytes
        {
            self.fall_behind(event.offset - 1, mark);
        } else if self.behind.is_none() {
            self.waiting.push_back((event.clone(), mark));
            self.bytes += event.payload.len();
            self.waker.take().into_iter().for_each(Waker::wake);
        }
        self.behind.is_none()
    }

    fn take(&mut self) -> Option<(Arc<StreamEvent>, Option<Mark>)> {
        self.waiting.pop_front().inspect(|(event, _)| self.bytes -= event.payload.len())
    }

    /// The inbox has had everything up to `offset`, for which `mark` vouches, and will get no more.
    pub(crate) fn fall_behind(&mut self, offset: i64, mark: Option<Mark>) {
        let mut place = self.has_through;
        if offset >= place.offset {
            place = place.at(offset).marked(mark.or(place.mark));
        }
        self.behind.get_or_insert(place.into());
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    /// Empties the inbox, and has the subscriber read the log from its start.
    fn start_over(&mut self) {
        self.waiting.clear();
        self.bytes = 0;
        self.behind = Some(self.read.start);
    }

    /// The subscriber has read the log up to `cursor`, and the bus has offered up to `offered`.
    fn has_read(&mut self, cursor: Cursor, offered: i64) {
        self.has_through = cursor;
        self.behind = (cursor.offset < offered).then_some(cursor.into());
    }
}

type Check = Shared<BoxFuture<'static, Result<(), Error>>>;

/// Every event that matches a pattern, once each and in order. Dropping it unsubscribes.
#[derive(Debug)]
pub struct Subscriber {
    bus: Bus,
    subscription: u64,
    /// Whether its start is a place in this log, until that is known to be so.
    start_check: Option<Check>,
    /// Where its own reading ended. The bus checks only its own place, so after a failover it could offer
    /// the sequel of another history. This place is checked once the bus has offered something.
    unchecked: Option<Cursor>,
    history_check: Option<Check>,
    /// A page that it has read from the log itself, which is no larger than its inbox.
    page: vec::IntoIter<StreamEvent>,
    mark: Option<Mark>,
}

impl Subscriber {
    pub(crate) fn new(bus: Bus, station: Option<String>, read: Read) -> Self {
        let start = read.start;
        let store = bus.shared.store.clone();
        let first_event = read.clone().max_events(1);
        let start_check = async move { store.read(first_event).await.map(drop) }.boxed().shared();
        // Begun now, because by the first `next` the log may have grown past a start that lay beyond
        // its head, and the events between would be skipped.
        _ = start_check.clone().now_or_never();

        let mut subscription = Subscription {
            read,
            station,
            waiting: VecDeque::new(),
            bytes: 0,
            has_through: Cursor::new(0, 0),
            behind: Some(start),
            waker: None,
        };
        let mut audience = bus.shared.audience.lock();
        if start != Start::Oldest {
            subscription.has_read(engine::resolve(start, 0), audience.offered.offset);
        }
        audience.joined += 1;
        let number = audience.joined;
        audience.subscriptions.insert(number, subscription);
        drop(audience);
        Self {
            bus,
            subscription: number,
            start_check: Some(start_check),
            unchecked: start.mark().map(|_| engine::resolve(start, 0)),
            history_check: None,
            page: Vec::new().into_iter(),
            mark: start.mark(),
        }
    }

    /// Waits for the next event. Dropping the future loses none.
    ///
    /// It fails if its start was past the log's head. After that it fails only if a read of the log does,
    /// which it makes to catch up and once more afterwards: as when what it missed was trimmed, or the log has lost events that it had.
    pub async fn next(&mut self) -> Result<Arc<StreamEvent>, Error> {
        if let Some(check) = &self.start_check {
            match check.clone().await {
                // Only a wrong start is final. Reading from the log meets any other fault anew.
                Err(error @ (Error::PastHead { .. } | Error::HistoryChanged { .. })) => {
                    return Err(error);
                }
                Err(_) => self.with_subscription(|subscription, _| subscription.start_over()),
                Ok(()) => {}
            }
            self.start_check = None;
        }
        loop {
            if let Some(event) = self.next_ready() {
                return Ok(event);
            }
            let must_read = poll_fn(|cx| {
                self.with_subscription(|subscription, _| match subscription.behind {
                    _ if !subscription.waiting.is_empty() => Poll::Ready(None),
                    Some(start) => Poll::Ready(Some(subscription.read.clone().start(start))),
                    None => {
                        subscription.waker = Some(cx.waker().clone());
                        Poll::Pending
                    }
                })
            });
            let must_read = must_read.await;
            let from = must_read.as_ref().map(|read| read.start);
            if let Some(place) = self.unchecked.filter(|&place| from != Some(place.into())) {
                let checked = self.check_history(place).await;
                self.history_check = None;
                checked?;
                self.unchecked = None;
            } else if let Some(read) = must_read {
                let page = self.bus.shared.store.read(read).await?;
                self.with_subscription(|subscription, offered| {
                    subscription.has_read(page.next, offered)
                });
                (self.mark, self.unchecked) = (page.next.mark, Some(page.next));
                self.page = page.events.into_iter();
            }
        }
    }

    /// The next event, if it is already at hand.
    pub fn next_ready(&mut self) -> Option<Arc<StreamEvent>> {
        if let Some(check) = &self.start_check {
            check.clone().now_or_never()?.ok()?;
            self.start_check = None;
        }
        if let Some(event) = self.page.next() {
            return Some(Arc::new(event));
        }
        if let Some(place) = self.unchecked {
            if self.with_subscription(|subscription, _| subscription.waiting.is_empty()) {
                return None;
            }
            self.check_history(place).now_or_never()?.ok()?;
            (self.unchecked, self.history_check) = (None, None);
        }
        let (event, mark) = self.with_subscription(|subscription, _| subscription.take())?;
        self.mark = mark;
        Some(event)
    }

    /// Whether the log still has the history in which it came to `place`.
    fn check_history(&mut self, place: Cursor) -> Check {
        let (store, read) = (self.bus.shared.store.clone(), Read::new(Pattern::all()).start(place));
        let check = async move {
            match store.read(read.max_events(1)).await {
                // The history is checked first, and the inbox has what a trim has taken.
                Ok(_) | Err(Error::Trimmed { .. }) => Ok(()),
                Err(error) => Err(error),
            }
        };
        self.history_check.get_or_insert_with(|| check.boxed().shared()).clone()
    }

    /// The mark for a [`Cursor`] at the last event that it returned.
    pub fn mark(&self) -> Option<Mark> {
        self.mark
    }

    fn with_subscription<T>(&self, work: impl FnOnce(&mut Subscription, i64) -> T) -> T {
        let audience = &mut *self.bus.shared.audience.lock();
        work(
            audience
                .subscriptions
                .get_mut(&self.subscription)
                .expect("a subscription lasts as long as its subscriber"),
            audience.offered.offset,
        )
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        // Dropped once unlocked, since its waker may own another subscriber.
        let subscription = self.bus.shared.audience.lock().subscriptions.remove(&self.subscription);
        drop(subscription);
    }
}
